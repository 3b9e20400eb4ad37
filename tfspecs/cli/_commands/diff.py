"""`tfspecs diff`."""

from __future__ import annotations

import argparse
import json

from tfspecs.cli._colour import GREEN, RED, YELLOW, paint
from tfspecs.cli._command import DIFFERENCE, MATCH, Command
from tfspecs.cli._spec_files import add_select_option, load_selected


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_select_option(parser)
    parser.add_argument("before", metavar="A")
    parser.add_argument("after", metavar="B")


def _run(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.checks._interface import plain_path
    from tfspecs.cli import _changes
    from tfspecs.nest._interface import show_path

    files = (options.before, options.after)
    changes = list(_changes.changes(*(load_selected(file, options) for file in files)))
    status = DIFFERENCE if changes else MATCH
    if options.json:
        rows = [{**change._asdict(), "path": plain_path(change.path)} for change in changes]
        return status, json.dumps({"ok": not changes, "changes": rows})
    lines = []
    for path, what, before, after in changes:
        sign, colour, text = {
            "added": ("+", GREEN, after),
            "removed": ("-", RED, before),
        }.get(what, ("~", YELLOW, f"{before} -> {after}"))
        lines.append(f"{paint(f'{sign} {show_path(path)}', colour)}  {what}  {text}")
    return status, "\n".join(lines) or "the specs are the same"


COMMAND = Command("diff", "list what changed from A to B, by path", _add_arguments, _run)
