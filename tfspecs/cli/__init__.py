"""The command line. `_commands/` has one file for each command."""

from tfspecs.cli._main import main

__all__ = ["main"]
