"""Parsing the arguments, running a command, and printing its result or its error."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence

from tfspecs.cli._command import BAD_INPUT
from tfspecs.cli._commands import COMMANDS, run
from tfspecs.cli._log_filter import without_tensorflow_logs

_JSON_HELP = "print JSON, for scripts"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfspecs",
        description="Run a TF-Agents program, or look at spec files (JSON, pbtxt or a saved"
        " policy's directory).",
        epilog="Exit status: 0 for a match, 1 for a difference or a problem, 2 for bad input."
        " That of `run` is the program's.",
    )
    parser.add_argument("--json", action="store_true", help=_JSON_HELP)
    subparsers = parser.add_subparsers(dest="command", required=True)
    run.add_arguments(
        subparsers.add_parser(run.NAME, help=run.SUMMARY, description=run.SUMMARY, usage=run.USAGE)
    )
    for command in COMMANDS:
        own = subparsers.add_parser(command.name, help=command.summary, description=command.summary)
        # A default here would override a `--json` that comes before the command's name.
        own.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help=_JSON_HELP)
        command.add_arguments(own)
        own.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line, and returns its exit status.

    Args:
        argv: the arguments after the program's name. The default is `sys.argv[1:]`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tfspecs.save(tfspecs.ArraySpec([2], np.float32), f"{folder}/spec.json")
    ...     main(["diff", f"{folder}/spec.json", f"{folder}/spec.json"])
    the specs are the same
    0
    """
    own_arguments, program_arguments = run.split_arguments(sys.argv[1:] if argv is None else argv)
    parser = _parser()
    options = parser.parse_args(own_arguments)
    if options.command == run.NAME:
        if options.json:
            parser.error("--json does not apply to run, whose output is the program's")
        return run.run(options, program_arguments)
    try:
        with without_tensorflow_logs():
            status, text = options.run(options)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        print(f"tfspecs: error: {cause or type(error).__name__}", file=sys.stderr)
        status, text = BAD_INPUT, json.dumps({"ok": False, "error": cause}) if options.json else ""
    try:
        encoding = sys.stdout.encoding or "utf-8"
        if text:
            print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # The reader has gone, as `head` does. Without this, Python would report it at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status
