"""`tfspecs check`."""

from __future__ import annotations

import argparse
import json

from tfspecs.cli._colour import GREEN, RED, paint
from tfspecs.cli._command import DIFFERENCE, MATCH, Command
from tfspecs.cli._spec_files import add_select_option, load_selected


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_select_option(parser)
    parser.add_argument("file", metavar="SPEC")
    parser.add_argument("data", metavar="DATA.npz")
    parser.add_argument(
        "--outer-rank", type=int, metavar="N", help="outer dims (default: what most arrays have)"
    )
    parser.add_argument("--allow-extra", action="store_true", help="ignore keys with no spec")
    parser.add_argument("--no-bounds", action="store_true", help="do not check the elements")


def _run(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.cli import _npz

    report = _npz.explain_file(
        options.data,
        load_selected(options.file, options),
        options.outer_rank,
        allow_extra=options.allow_extra,
        bounds=not options.no_bounds,
    )
    status, colour = (MATCH, GREEN) if report.ok else (DIFFERENCE, RED)
    if options.json:
        return status, json.dumps(report.to_dict())
    headline, *rows = str(report).replace("report.faults", "--json").split("\n")
    return status, "\n".join([paint(headline, colour), *rows])


COMMAND = Command(
    "check", "explain the arrays of an .npz file, whose keys are paths", _add_arguments, _run
)
