"""The commands. To add one, write a file here that defines `COMMAND`, and list it below.

A command imports NumPy and the rest of tfspecs inside its `run`, so that `--help` stays quick.
`tfspecs run` is not listed: it hands the process over to a program, and prints no result.
"""

from tfspecs.cli._commands import check, diff, doctor, show

COMMANDS = [doctor.COMMAND, show.COMMAND, diff.COMMAND, check.COMMAND]
