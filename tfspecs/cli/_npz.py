"""Checking the arrays in an `.npz` file, whose keys are paths, for `tfspecs check`."""

from __future__ import annotations

import dataclasses
import zipfile

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, read_array

from tfspecs._types import Array, Nest
from tfspecs.checks import Fault, Report, explain
from tfspecs.cli._spec_files import step_specs
from tfspecs.nest import to_flat_dict
from tfspecs.nest._paths import join_path
from tfspecs.nest._structure import flatten_with_structure

_PICKLED = (
    "it holds pickled objects, which are never loaded: store numbers, or text as an array of"
    " dtype str or bytes"
)
_EXTRA = "the spec has no such key: add it there, or ignore it with --allow-extra"
#: Stands for an ignored array. Its key is kept, since it may be a misspelling of a missing one.
_UNREAD = np.empty(0)


def explain_file(
    path: str, specs: Nest, outer_rank: int | None, *, allow_extra: bool, bounds: bool
) -> Report:
    """`explain` for the arrays in a file. It never unpickles, and reads no ignored array.

    Anything wrong with the file's contents is a ValueError that names the file.
    """
    with _open(path) as archive:
        members = _members(archive)
        step = step_specs(specs)
        if step is not specs and not any(key.partition("/")[0] in specs for key in members):
            specs = step
        structure = flatten_with_structure(specs)[0]
        if structure.paths == ((),) and len(members) == 1:
            (array,) = (_read(archive, *entry) for entry in members.items())
            return explain(array, specs, outer_rank, allow_extra_fields=allow_extra, bounds=bounds)
        wanted = to_flat_dict(specs)
        arrays = {
            key: _UNREAD if allow_extra and key not in wanted else _read(archive, key, member)
            for key, member in members.items()
        }
    report = explain(arrays, wanted, outer_rank, allow_extra_fields=allow_extra, bounds=bounds)
    paths = {join_path(path): path for path in structure.paths}
    faults = [
        dataclasses.replace(fault, path=paths.get(name, tuple(name.split("/"))), hint=_hint(fault))
        for fault in report.faults
        for name in map(str, fault.path)
    ]
    return dataclasses.replace(report, faults=faults)


def _hint(fault: Fault) -> str:
    return _EXTRA if fault.kind == "extra" and "prune_extra_keys" in fault.hint else fault.hint


def _open(path: str) -> zipfile.ZipFile:
    # `np.load` is not used, since NumPy 1 searches a list of all the keys for each one.
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        raise ValueError(
            f"{path}: not an .npz file, or cut short; write it with np.savez"
        ) from None


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members: dict[str, zipfile.ZipInfo] = {}
    for member in archive.infolist():
        key = member.filename.removesuffix(".npy")
        if key in members:
            raise ValueError(f"{archive.filename}: the key {key!r:.80} is repeated")
        if not member.is_dir():  # Zip programs list folders too.
            members[key] = member
    return members


def _read(archive: zipfile.ZipFile, key: str, member: zipfile.ZipInfo) -> Array:
    try:
        with archive.open(member) as stream:
            if stream.read(len(MAGIC_PREFIX)) != MAGIC_PREFIX:
                raise ValueError("this is not an array")
            stream.seek(0)
            array = read_array(stream, allow_pickle=False)
    except Exception as error:  # zipfile, zlib and NumPy each have their own kinds.
        cause = _PICKLED if "Object arrays" in str(error) else error
        raise ValueError(f"{archive.filename}: {key!r:.80}: {cause}") from None
    return array.astype(array.dtype.newbyteorder("="), copy=False)
