"""`tfspecs check`."""

from __future__ import annotations

import argparse
import json

from tfspecs.cli._command import DIFFERENCE, MATCH, Command
from tfspecs.cli._spec_files import add_select_option, holds_records, load_selected, step_specs
from tfspecs.cli._terminal import GREEN, RED, paint


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_select_option(parser)
    parser.add_argument("file", metavar="SPEC", help="records may come without it")
    parser.add_argument("data", metavar="DATA", nargs="*", help="an .npz file, or TFRecord files")
    parser.add_argument(
        "--outer-rank", type=int, metavar="N", help="outer dims (default: what most arrays have)"
    )
    parser.add_argument("--allow-extra", action="store_true", help="ignore keys with no spec")
    parser.add_argument("--no-bounds", action="store_true", help="do not check the elements")


def _run(options: argparse.Namespace) -> tuple[int, str]:
    from tfspecs.cli import _npz, _records
    from tfspecs.records._shards import without_spec_files

    flags = {"allow_extra": options.allow_extra, "bounds": not options.no_bounds}
    names = without_spec_files([options.file, *options.data])
    files, select, data = None, None, [name for name in options.data if name in names]
    if holds_records(options.file) and all(map(holds_records, data)):
        # A shell has expanded any pattern, so the first file is data too.
        files, select = _records.read_through([options.file, *data]), options.select
        specs = _records.own_specs(files, select)
    elif not data:
        load_selected(options.file, options)
        raise ValueError(f"{options.file} holds only specs: give the data after it")
    else:
        specs = load_selected(options.file, options)
        if len(data) > 1 or holds_records(data[0]):
            files = _records.read_through(data)
            specs = step_specs(specs)
    if files is None:
        report = _npz.explain_file(data[0], specs, options.outer_rank, **flags)
    else:
        report = _records.explain_files(files, specs, options.outer_rank, select=select, **flags)
    status, colour = (MATCH, GREEN) if report.ok else (DIFFERENCE, RED)
    if options.json:
        return status, json.dumps({**report.to_dict(), **(files.as_data() if files else {})})
    headline, *rows = str(report).replace("report.faults", "--json").split("\n")
    return status, "\n".join([paint(headline, colour), *rows, *([str(files)] if files else [])])


COMMAND = Command(
    "check", "explain TFRecord files, or an .npz file whose keys are paths", _add_arguments, _run
)
