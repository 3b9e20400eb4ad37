"""The command line: `tfspecs show`, `diff` and `check`.

TensorFlow takes seconds to load, so each command imports what it needs when it runs.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

__all__ = ["main"]

_MATCH, _DIFFERENCE, _BAD_INPUT = 0, 1, 2
_BOLD, _RED, _GREEN, _YELLOW = 1, 31, 32, 33
#: A program that copies its input to stderr, less TensorFlow's log lines that are not fatal.
_LOG_FILTER = r"""
import re, sys
log_line = re.compile(
    rb"[IWE]\d{4} [\d:. ]+ \S+:\d+\] |[\d-]+ [\d:.]+: [IWE] |WARNING:tensorflow:"
    rb"|WARNING: All log messages before|To enable the following instructions"
)
for line in sys.stdin.buffer:
    if not log_line.match(line):
        sys.stderr.buffer.write(line)
        sys.stderr.flush()
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfspecs",
        description="Look at spec files (JSON, pbtxt or a saved policy's directory).",
        epilog="Exit status: 0 for a match, 1 for a difference, 2 for bad input.",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print JSON, for scripts"
    )
    common.add_argument("--select", metavar="PATH", help="use only this part of the specs")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(run: Any, summary: str) -> argparse.ArgumentParser:
        name = run.__name__.lstrip("_")
        added = commands.add_parser(name, parents=[common], help=summary, description=summary)
        added.set_defaults(run=run)
        return added

    command(_show, "draw the specs as a tree").add_argument("file", metavar="FILE")
    diff = command(_diff, "list what changed from A to B, by path")
    diff.add_argument("before", metavar="A")
    diff.add_argument("after", metavar="B")
    check = command(_check, "explain the arrays of an .npz file, whose keys are paths")
    check.add_argument("file", metavar="SPEC")
    check.add_argument("data", metavar="DATA.npz")
    check.add_argument(
        "--outer-rank", type=int, metavar="N", help="outer dims (default: what most arrays have)"
    )
    check.add_argument("--allow-extra", action="store_true", help="ignore keys with no spec")
    check.add_argument("--no-bounds", action="store_true", help="do not check the elements")
    return parser


def _paint(text: str, colour: int) -> str:
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{colour}m{text}\x1b[0m" if text and is_wanted and sys.stdout.isatty() else text


def _load(file: str, options: argparse.Namespace) -> Any:
    from tfspecs.formats._files import read_specs
    from tfspecs.nest import get_in
    from tfspecs.nest._interface import record_class

    specs = read_specs(file, record_class)  # Look-alikes save importing TF-Agents.
    return specs if options.select is None else get_in(specs, options.select)


def _show(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.formats import _display

    specs = _load(options.file, options)
    if options.json:
        return _MATCH, json.dumps(_display.as_data(specs))
    lines = (f"{lead}{_paint(key, _BOLD)}{text}" for lead, key, text in _display.tree(specs))
    return _MATCH, "\n".join(lines)


def _diff(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.checks._interface import plain_path
    from tfspecs.formats import _display
    from tfspecs.nest._interface import show_path

    changes = list(_display.changes(_load(options.before, options), _load(options.after, options)))
    status = _DIFFERENCE if changes else _MATCH
    if options.json:
        rows = [{**change._asdict(), "path": plain_path(change.path)} for change in changes]
        return status, json.dumps({"ok": not changes, "changes": rows})
    lines = []
    for path, what, before, after in changes:
        sign, colour, text = {
            "added": ("+", _GREEN, after),
            "removed": ("-", _RED, before),
        }.get(what, ("~", _YELLOW, f"{before} -> {after}"))
        lines.append(f"{_paint(f'{sign} {show_path(path)}', colour)}  {what}  {text}")
    return status, "\n".join(lines) or "the specs are the same"


def _check(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.formats import _npz

    report = _npz.explain_file(
        options.data,
        _load(options.file, options),
        options.outer_rank,
        allow_extra=options.allow_extra,
        bounds=not options.no_bounds,
    )
    status, colour = (_MATCH, _GREEN) if report.ok else (_DIFFERENCE, _RED)
    if options.json:
        return status, json.dumps(report.to_dict())
    headline, *rows = str(report).replace("report.faults", "--json").split("\n")
    return status, "\n".join([_paint(headline, colour), *rows])


@contextlib.contextmanager
def _without_tensorflow_logs() -> Iterator[None]:
    """Keeps TensorFlow's log out of stderr, unless TF_CPP_MIN_LOG_LEVEL=0 asks for it.

    TensorFlow writes some lines before it reads that variable. The filter is a process of
    its own, so that the reason for an abort inside TensorFlow still reaches the user.
    """
    level = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if level == "0" or "tensorflow" in sys.modules or sys.stderr is None:
        yield
        return
    command = [sys.executable, "-I", "-S", "-c", _LOG_FILTER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as log_filter:
        assert log_filter.stdin is not None
        stderr = os.dup(2)
        os.dup2(log_filter.stdin.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            os.close(stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line, and returns its exit status."""
    options = _parser().parse_args(argv)
    try:
        with _without_tensorflow_logs():
            status, text = options.run(options)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        is_file = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if is_file else str(error)  # type: ignore[attr-defined]
        print(f"tfspecs: error: {cause or type(error).__name__}", file=sys.stderr)
        status, text = _BAD_INPUT, json.dumps({"ok": False, "error": cause}) * options.json
    try:
        encoding = sys.stdout.encoding or "utf-8"
        if text:
            print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # As under `head`. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status
