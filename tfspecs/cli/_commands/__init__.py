"""The commands. To add one, write a file here that defines `COMMAND`, and list it below.

A command imports NumPy and the rest of tfspecs inside its `run`, so that `--help` stays quick.
"""

from tfspecs.cli._commands import check, diff, show

COMMANDS = [show.COMMAND, diff.COMMAND, check.COMMAND]
