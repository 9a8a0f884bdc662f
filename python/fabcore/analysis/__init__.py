"""A module or folder per command. Each takes a `Replay` and returns data."""
