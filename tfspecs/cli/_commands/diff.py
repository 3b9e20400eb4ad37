"""`tfspecs diff`."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

from tfspecs.cli._command import DIFFERENCE, MATCH, Command
from tfspecs.cli._spec_files import add_select_option, load_selected
from tfspecs.cli._terminal import GREEN, RED, YELLOW, paint

if TYPE_CHECKING:
    from tfspecs._types import Nest


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_select_option(parser)
    parser.add_argument("before", metavar="A")
    parser.add_argument("after", metavar="B")
    parser.add_argument("--select-a", metavar="PATH", help="use only this part of A")
    parser.add_argument("--select-b", metavar="PATH", help="use only this part of B")
    parser.add_argument(
        "--rename",
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="judge old data as if renames had this entry; it may be given many times",
    )


def _load(file: str, part: str | None, options: argparse.Namespace) -> Nest:
    """`part`, which is for this file alone, takes the place of `--select`."""
    select = options.select if part is None else part
    try:
        return load_selected(file, argparse.Namespace(**{**vars(options), "select": select}))
    except KeyError as error:
        advice = "; --select-a and --select-b take a part of one file only" * (part is None)
        raise ValueError(f"{file}: {error}{advice}") from None


def _renames(pairs: list[list[str]]) -> dict[object, object]:
    """The root is written as the output shows it."""
    from tfspecs.nest._paths import show_path

    renames: dict[object, object] = {}
    for pair in pairs:
        old, new = (() if word == show_path(()) else word for word in pair)
        if renames.setdefault(old, new) != new:
            raise ValueError(f"--rename gives {pair[0]} two new paths: keep one")
    return renames


def _run(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.checks._report import plain_path
    from tfspecs.cli import _changes, _old_data
    from tfspecs.nest._paths import show_path

    old = _load(options.before, options.select_a, options)
    new = _load(options.after, options.select_b, options)
    changes = list(_changes.changes(old, new))
    old_data = _old_data.old_data(old, new, _renames(options.rename))
    status = DIFFERENCE if changes else MATCH
    if options.json:
        rows = [{**change._asdict(), "path": plain_path(change.path)} for change in changes]
        return status, json.dumps(
            {"ok": not changes, "changes": rows, "old_data": old_data.to_dict()}
        )
    lines = []
    for path, what, before, after in changes:
        sign, colour, text = {
            "added": ("+", GREEN, after),
            "removed": ("-", RED, before),
        }.get(what, ("~", YELLOW, f"{before} -> {after}"))
        lines.append(f"{paint(f'{sign} {show_path(path)}', colour)}  {what}  {text}")
    if changes or options.rename:
        verdict, *reasons = old_data.lines()
        lines += [paint(verdict, RED if old_data.obstacles else GREEN), *reasons]
    return status, "\n".join(lines) or "the specs are the same"


COMMAND = Command(
    "diff", "list what changed from A to B, and whether data of A fits B", _add_arguments, _run
)
