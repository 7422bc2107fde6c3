"""A model endpoint that says what it is told to, and refuses what providers refuse."""
