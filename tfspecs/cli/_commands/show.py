"""`tfspecs show`."""

from __future__ import annotations

import argparse
import json

from tfspecs.cli._colour import BOLD, paint
from tfspecs.cli._command import MATCH, Command
from tfspecs.cli._spec_files import add_select_option, holds_records, load_selected


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_select_option(parser)
    parser.add_argument("file", metavar="FILE", help="specs, or a file or pattern of records")


def _run(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.cli import _display

    files = None
    if holds_records(options.file):
        from tfspecs.cli import _records

        files = _records.read_through([options.file])
        specs = _records.own_specs(files, options.select)
    else:
        specs = load_selected(options.file, options)
    if options.json:
        return MATCH, json.dumps({**_display.as_data(specs), **(files.as_data() if files else {})})
    lines = [f"{lead}{paint(key, BOLD)}{text}" for lead, key, text in _display.tree(specs)]
    return MATCH, "\n".join([*lines, str(files)] if files else lines)


COMMAND = Command("show", "draw the specs as a tree", _add_arguments, _run)
