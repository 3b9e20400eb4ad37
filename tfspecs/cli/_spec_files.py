"""Reading the spec file that a command is given, or the part of it that `--select` names."""

from __future__ import annotations

import argparse
import glob
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfspecs._types import Nest

#: The two entries of a saved policy's spec file.
POLICY_DATA, POLICY_STATE = "collect_data_spec", "policy_state_spec"


def add_select_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--select", metavar="PATH", help="use only this part of the specs")


def load_selected(file: str, options: argparse.Namespace) -> Nest:
    """The specs, without importing TF-Agents, or TensorFlow unless the file needs it."""
    from tfspecs.formats._files import read_specs
    from tfspecs.nest import get_in
    from tfspecs.nest._records import record_class

    specs = read_specs(file, record_class, "arrays where possible")
    return specs if options.select is None else get_in(specs, options.select)


def holds_records(name: str) -> bool:
    """Whether it is a file of records, a pattern, or a directory that has files of records."""
    from tfspecs.formats._record_specs import SPEC_SUFFIX, is_binary
    from tfspecs.formats._tfrecord import HEADER_BYTES

    if os.path.isdir(name):
        is_model = glob.glob(os.path.join(glob.escape(name), "*.pb*"))
        return not is_model and bool(glob.glob(os.path.join(glob.escape(name), f"*{SPEC_SUFFIX}")))
    if not os.path.isfile(name):
        return not os.path.exists(name) and glob.escape(name) != name
    if name.endswith(SPEC_SUFFIX):
        return False
    with open(name, "rb") as file:
        start = file.read(HEADER_BYTES)
    is_zip = start.startswith(b"PK")
    return os.path.isfile(name + SPEC_SUFFIX) or (is_binary(start) and not is_zip)


def step_specs(specs: Nest) -> Nest:
    """A saved policy's specs without those of its state. Other specs are returned as they are."""
    is_policy = isinstance(specs, dict) and set(specs) == {POLICY_DATA, POLICY_STATE}
    return specs[POLICY_DATA] if is_policy else specs
