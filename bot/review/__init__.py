"""Looking back: the log, statistics, the canary, replay and eval. Slack and the terminal share it."""
