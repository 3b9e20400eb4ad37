"""Finding the files of a dataset, and what each one is known to hold before it is read."""

from __future__ import annotations

import errno
import glob
import math
import os
import pathlib
from collections.abc import Callable, Iterable
from typing import NamedTuple, Union

from tfspecs._types import Nest
from tfspecs.formats._interface import (
    HEADER_BYTES,
    SPEC_SUFFIX,
    RecordsNote,
    damage,
    is_gzip,
    read_note,
    read_records,
    spec_file_of,
)
from tfspecs.records._output import GZIP_TRAILER

_Name = Union[str, "os.PathLike[str]"]
Paths = Union[_Name, Iterable[_Name]]


class Shard(NamedTuple):
    """One file of records.

    Attributes:
        specs: those beside it, or None if it has none.
        note: None unless a `Writer` wrote it.
        length: its bytes; for GZIP, those that its trailer gives, which are modulo 2**32.
        first: its first record, or None if it is empty.
    """

    path: str
    specs: Nest
    note: RecordsNote | None
    is_compressed: bool
    length: int
    first: bytes | None

    @property
    def least_records(self) -> int:
        return (self.note and self.note.count) or 0


def find_files(paths: Paths) -> list[str]:
    """The files in the order given. Those of one pattern or directory are sorted by name."""
    names = [paths] if isinstance(paths, (str, bytes, os.PathLike)) else list(paths)
    if not names:
        raise ValueError("there is no file to read: the list of paths is empty")
    return [file for name in names for file in _matches(os.fsdecode(name))]


def _matches(name: str) -> list[str]:
    if os.path.isfile(name):
        return [name]
    if "://" in name:
        raise ValueError(f"{name}: only local files are read: copy or mount them")
    is_directory = os.path.isdir(name)
    pattern = os.path.join(glob.escape(name), "*") if is_directory else name
    files = [
        file
        for file in sorted(glob.glob(pattern, recursive=True))
        if os.path.isfile(file) and not file.endswith(SPEC_SUFFIX)
        if not is_directory or os.path.isfile(file + SPEC_SUFFIX)
    ]
    if not files:
        cause = "No such file" if glob.escape(name) == name else "No file of records matches"
        if is_directory:
            cause = f"No file in this directory has a {SPEC_SUFFIX} file beside it"
        raise FileNotFoundError(errno.ENOENT, cause, name)
    return files


def open_shard(path: str, load: Callable[[pathlib.Path], Nest]) -> Shard:
    if path.endswith(SPEC_SUFFIX):
        raise ValueError(f"{path} holds a spec: give {path.removesuffix(SPEC_SUFFIX)}")
    spec_file = spec_file_of(pathlib.Path(path))
    specs, note = (load(spec_file), read_note(spec_file)) if spec_file.exists() else (None, None)
    with open(path, "rb") as file:
        first = next(read_records(file, path), None)
        file.seek(0)
        is_compressed = is_gzip(file.read(HEADER_BYTES))
        length = file.seek(0, os.SEEK_END)
        if is_compressed:
            file.seek(-GZIP_TRAILER.size, os.SEEK_END)
            length = GZIP_TRAILER.unpack(file.read(GZIP_TRAILER.size))[1]
    shard = Shard(path, specs, note, is_compressed, length, first)
    if first is None:
        require_all_records(shard, 0)
    return shard


def missing_cause(shard: Shard) -> str:
    return f"is missing: the file is cut short, as {shard.least_records} records were written"


def require_all_records(shard: Shard, count: int) -> None:
    if count < shard.least_records:
        raise damage(shard.path, count, missing_cause(shard))


def usual_record_bytes(shard: Shard) -> int:
    average = math.ceil(shard.length / shard.least_records) if shard.least_records else 0
    return max(average, len(shard.first or b""), 1)
