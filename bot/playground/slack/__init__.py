"""A strict Slack workspace on loopback, which an unmodified Bolt app can join."""
