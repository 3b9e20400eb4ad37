"""Finding the files of a dataset, and what each one is known to hold before it is read."""

from __future__ import annotations

import errno
import glob
import math
import os
import pathlib
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Union

from tfspecs._tensorflow import is_tensor
from tfspecs._types import Nest
from tfspecs.formats._record_specs import SPEC_SUFFIX, RecordsNote, read_note, spec_file_of
from tfspecs.formats._tfrecord import (
    HEADER_BYTES,
    damage,
    is_gzip,
    read_records,
    starts_with_example,
)
from tfspecs.records._file_end import GZIP_TRAILER
from tfspecs.specs._values import is_symbolic

_Name = Union[str, "os.PathLike[str]"]
Paths = Union[_Name, Iterable[_Name]]

#: The usual names of files of records, with or without the numbers of shards.
_RECORDS_NAME = re.compile(r"\.tfrecords?(-\d+(-of-\d+)?)?(\.gz)?$", re.IGNORECASE)


class Recovered(NamedTuple):
    """The whole records of a damaged GZIP file."""

    earlier: int  # The number of those that TensorFlow reads.
    last: list[bytes]
    is_all: bool  # The damage is after the end of the compressed data.


class Shard(NamedTuple):
    """One file of records.

    Attributes:
        specs: those beside it, or None if it has none.
        note: None unless a `Writer` wrote it.
        length: its bytes; for GZIP, those that its trailer gives, which are modulo 2**32.
        first: its first record, or None if it is empty.
        recovered: None, unless it is a GZIP file that has been found to be damaged.
    """

    path: str
    specs: Nest
    note: RecordsNote | None
    is_compressed: bool
    length: int
    first: bytes | None
    recovered: Recovered | None = None

    @property
    def is_unclosed(self) -> bool:
        return self.note is not None and self.note.count is None

    @property
    def least_records(self) -> int:
        found = self.recovered.earlier + len(self.recovered.last) if self.recovered else 0
        return max((self.note and self.note.count) or 0, found)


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
    names = sorted(glob.glob(pattern, recursive=True))
    for spec_file in names:
        if spec_file.endswith(SPEC_SUFFIX):
            _require_records_of(spec_file)
    files = [
        file
        for file in names
        if os.path.isfile(file) and not file.endswith(SPEC_SUFFIX)
        if not is_directory or _holds_records(file)
    ]
    if is_directory and files:
        _warn_of_records_left_out(name)
    if not files:
        cause = "No such file" if glob.escape(name) == name else "No file of records matches"
        if is_directory:
            cause = "No file in this directory holds records"
        raise FileNotFoundError(errno.ENOENT, cause, name)
    return files


def _holds_records(path: str) -> bool:
    if os.path.isfile(path + SPEC_SUFFIX) or _RECORDS_NAME.search(path):
        return True
    with open(path, "rb") as file:
        return starts_with_example(file)


def _require_records_of(spec_file: str) -> None:
    path = spec_file.removesuffix(SPEC_SUFFIX)
    if os.path.exists(path) or not os.path.isfile(spec_file):
        return
    try:
        note = read_note(pathlib.Path(spec_file))
    except ValueError:  # Other programs use this extension too.
        return
    if note is not None and note.count != 0:
        raise FileNotFoundError(
            f"{path} is missing, and its spec says that it had records: copy that file too, or"
            f" delete {spec_file}"
        )


def _warn_of_records_left_out(directory: str) -> None:
    # macOS keeps a file's attributes in one whose name starts with "._".
    for pattern in (".[!_]*", os.path.join("*", "*")):
        if found := glob.glob(os.path.join(glob.escape(directory), pattern + SPEC_SUFFIX)):
            warnings.warn(
                f"{min(found).removesuffix(SPEC_SUFFIX)} is not read with {directory}, since it is"
                " hidden or in a folder of its own: name it too, or give a pattern",
                stacklevel=2,
            )


def unclosed_message(shards: Sequence[Shard]) -> str:
    """It is empty if each file's writer has closed it."""
    paths = [shard.path for shard in shards if shard.is_unclosed]
    more = f" and {len(paths) - 1:,} more" * (len(paths) > 1)
    return "".join(
        f"{path}{more}: the writer did not close the file. It is still writing, or it was killed"
        " and its last records may be missing"
        for path in paths[:1]
    )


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


def is_as_written(shard: Shard) -> bool:
    """Whether a `Writer` closed it, which writes the spec last, and it has not changed since."""
    if not (shard.note and shard.note.count):
        return False
    return os.stat(shard.path).st_mtime_ns <= os.stat(shard.path + SPEC_SUFFIX).st_mtime_ns


def missing_cause(shard: Shard) -> str:
    return f"is missing: the file is cut short, as {shard.least_records} records were written"


def require_all_records(shard: Shard, count: int) -> None:
    if count < shard.least_records:
        raise damage(shard.path, count, missing_cause(shard))


def usual_record_bytes(shard: Shard) -> int:
    average = math.ceil(shard.length / shard.least_records) if shard.least_records else 0
    return max(average, len(shard.first or b""), 1)
