"""Finding the files of a dataset, and what each one is known to hold before it is read."""

from __future__ import annotations

import errno
import glob
import math
import os
import pathlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Union

from tfspecs._tensorflow import is_tensor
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
    starts_with_example,
)
from tfspecs.records._output import GZIP_TRAILER
from tfspecs.specs._interface import is_symbolic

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
    names = without_spec_files(_names(paths))
    if not names:
        raise ValueError("there is no file to read: the list of paths is empty")
    return [file for name in names for file in _matches(name)]


def _names(paths: Nest) -> list[str]:
    if isinstance(paths, (str, bytes, os.PathLike)):
        return [os.fsdecode(paths)]
    if is_symbolic(paths):
        raise TypeError(
            "a path cannot be a graph's tensor, since each file's spec is read first: pass all the"
            " paths, or make a dataset of each and mix them with sample_from_datasets"
        )
    if is_tensor(paths):
        return _names(paths.numpy())
    if not isinstance(paths, Iterable):
        raise TypeError(f"a path must be a str or a pathlib.Path, not {paths!r:.40}")
    return [name for part in paths for name in _names(part)]


def without_spec_files(names: Sequence[str]) -> list[str]:
    """Leaves out the spec files of the other names, which an expanded pattern has too."""
    spec_files = {name + SPEC_SUFFIX for name in names}
    return [name for name in names if name not in spec_files]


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
        if not is_directory or os.path.isfile(file + SPEC_SUFFIX) or _holds_examples(file)
    ]
    if not files:
        cause = "No such file" if glob.escape(name) == name else "No file of records matches"
        if is_directory:
            cause = "No file in this directory holds records"
        raise FileNotFoundError(errno.ENOENT, cause, name)
    return files


def _holds_examples(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return starts_with_example(file)
    except PermissionError:
        return False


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
