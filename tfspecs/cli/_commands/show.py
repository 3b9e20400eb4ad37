"""`tfspecs show`."""

from __future__ import annotations

import argparse
import json

from tfspecs.cli._command import MATCH, Command
from tfspecs.cli._spec_files import add_select_option, holds_records, load_selected
from tfspecs.cli._terminal import BOLD, paint


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_select_option(parser)
    parser.add_argument("file", metavar="FILE", help="specs, or a file or pattern of records")
    parser.add_argument("more", metavar="RECORDS", nargs="*", help="more files of records")


def _run(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.cli import _display

    files, others = None, []
    if holds_records(options.file):
        from tfspecs.cli import _records

        files = _records.read_through([options.file, *options.more])
        specs = _records.own_specs(files, options.select)
        others = _records.with_other_specs(files)
    elif options.more:
        raise ValueError(f"{options.file} holds no records: give one file of specs at a time")
    else:
        specs = load_selected(options.file, options)
    if options.json:
        counts = {**files.as_data(), "other_specs": others} if files else {}
        return MATCH, json.dumps({**_display.as_data(specs), **counts})
    lines = [f"{lead}{paint(key, BOLD)}{text}" for lead, key, text in _display.tree(specs)]
    if files:
        lines.append(str(files))
    if others:
        lines.append(f"this is not the spec of {len(others):,} of them, such as {others[0]}")
    return MATCH, "\n".join(lines)


COMMAND = Command("show", "draw the specs as a tree", _add_arguments, _run)
