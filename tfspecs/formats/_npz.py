"""Arrays in an `.npz` file, whose keys are paths, against specs."""

from __future__ import annotations

import dataclasses
import zipfile
from typing import Any

import numpy as np

from tfspecs.checks import Report, explain
from tfspecs.nest import to_flat_dict
from tfspecs.nest._paths import join
from tfspecs.nest._structure import scan


def read_arrays(path: str) -> dict[str, Any]:
    """Never unpickles. Anything wrong with the contents is a ValueError that names the file."""
    arrays, place = {}, ""
    with open(path, "rb") as stream:
        if not zipfile.is_zipfile(stream):
            raise ValueError(f"{path}: not an .npz file, or cut short; write it with np.savez")
        stream.seek(0)
        try:
            with np.load(stream, allow_pickle=False) as archive:
                for key in archive.files:
                    place = f" {key!r:.80}:"
                    arrays[key] = archive[key]
                    if not isinstance(arrays[key], np.ndarray):
                        raise ValueError("this is not an array")
        except Exception as error:  # zipfile, zlib and NumPy each have their own kinds.
            is_pickle = "allow_pickle" in str(error)
            cause = "it holds pickled objects, which are never loaded" if is_pickle else error
            raise ValueError(f"{path}:{place} {cause}") from None
    return {key: a.astype(a.dtype.newbyteorder("="), copy=False) for key, a in arrays.items()}


def explain_arrays(arrays: dict[str, Any], specs: Any, outer_rank: Any, **options: Any) -> Report:
    found = scan(specs)[0]
    if found.paths == ((),) and len(arrays) == 1:
        return explain(next(iter(arrays.values())), specs, outer_rank, **options)
    paths = {join(path): path for path in found.paths}
    report = explain(arrays, to_flat_dict(specs), outer_rank, **options)
    faults = [
        dataclasses.replace(fault, path=paths.get(name, tuple(name.split("/"))))
        for fault in report.faults
        for name in fault.path
    ]
    return dataclasses.replace(report, faults=faults)
