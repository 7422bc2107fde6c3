"""The loop, the call life cycle, context and summaries. It knows no Slack and no wire format."""
