"""The `fabcore` command: options and printing."""

from fabcore.cli.group import main

__all__ = ["main"]
