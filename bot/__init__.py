"""Errand: a Slack bot that does real work through tools."""
