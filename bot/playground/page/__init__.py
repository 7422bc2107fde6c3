"""The local Slack as a web page."""
