"""Going on after the last whole record of a file."""

from __future__ import annotations

import collections
import itertools
import logging
import mmap
import os
import pathlib
import re
import sys
from typing import IO, Any

from tfspecs._storage.files import replacing
from tfspecs.checks import SpecError
from tfspecs.formats._files import read_specs
from tfspecs.formats._record_specs import RecordsNote, read_note, spec_file_of
from tfspecs.formats._tfrecord import (
    FRAME_BYTES,
    HEADER_BYTES,
    DamageError,
    framed,
    is_gzip,
    read_records,
    starts_with_record,
)
from tfspecs.nest._paths import show_path
from tfspecs.nest._records import record_class
from tfspecs.records._bounds import require_bounds
from tfspecs.records._features import Schema
from tfspecs.records._file_end import FileEnd
from tfspecs.records._opening import open_locked

#: A flush that was killed leaves at most the old ending, which is this short, after its bytes.
_TORN_GZIP_BYTES = 16
_PIECE_BYTES = 2**20
#: Where a record's length may be: it is not 0, and is less than 2**32.
_LENGTH = re.compile(rb"(?=(?!\0{4}).{4}\0{4})", re.DOTALL)


def open_to_add(file: IO[bytes], name: pathlib.Path, schema: Schema) -> tuple[IO[bytes], FileEnd]:
    """The locked file with only its whole records, and its end. A refusal changes nothing."""
    written = _require_same_spec(name, schema).count
    file, end = _resumed(file, pathlib.Path(os.path.realpath(name)))
    if written != end.records:
        cause = "its writer did not close it" if written is None else f"it had {written:,} records"
        logging.getLogger("tfspecs").warning(
            "%s: %s; going on after its %d whole records", name, cause, end.records
        )
    return file, end


def _require_same_spec(path: pathlib.Path, schema: Schema) -> RecordsNote:
    spec_file = spec_file_of(path)
    if not spec_file.exists():
        raise FileNotFoundError(f"{path}: cannot add to it, since its spec is missing: {spec_file}")
    stored = Schema.of(read_specs(spec_file, record_class, "arrays where possible"))
    if (note := read_note(spec_file)) is None:
        raise ValueError(f"{path}: another program wrote it: write a new file beside it")
    start = f"{path}: cannot add to it with another spec"
    old, new = ({leaf.path: str(leaf) for leaf in own.leaves} for own in (stored, schema))
    for at in {**old, **new}:
        if old.get(at) != new.get(at):
            raise SpecError(
                f"{start}: {show_path(at)} is {old.get(at, 'missing')} in the file, and"
                f" {new.get(at, 'missing')} in the spec"
            )
    order = [list(old).index(at) for at in new]
    require_bounds(stored, schema, order, start, "write a new file beside it", must_equal=True)
    return note


def _is_compressed(file: IO[bytes]) -> bool:
    file.seek(0)
    return is_gzip(file.read(HEADER_BYTES))


def _whole_records(file: IO[bytes], path: pathlib.Path) -> tuple[int, int, bool]:
    """Their number, their bytes without compression, and whether nothing else is in the file.

    A ValueError says that records may follow some damage, which would be lost.
    """
    count = length = 0
    has_more = _has_more_gzip if _is_compressed(file) else _has_more_plain
    with _buffered(file) as stream:
        try:
            for record in read_records(stream, path):
                count, length = count + 1, length + len(record) + FRAME_BYTES
        except DamageError as error:
            if has_more(stream, length, error):
                raise ValueError(
                    f"{error}. Adding to the file would drop what follows: write a new one"
                ) from None
            return count, length, False
    return count, length, True


def _buffered(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return open(file.fileno(), "rb", closefd=False)


def _has_more_gzip(file: IO[bytes], length: int, error: DamageError) -> bool:
    """Whether the damage is more than a killed flush leaves, or the zeros of a power cut."""
    if (end := FileEnd.of_gzip_file(file)) is not None:
        return end.length != length % 2**32
    if error.is_cut:
        return False
    file.seek(0)
    size = 0
    while piece := file.read(_PIECE_BYTES):
        if kept := len(piece.rstrip(b"\0")):
            size = file.tell() - len(piece) + kept
    with _mapped(file, max(size - _TORN_GZIP_BYTES, 1)) as start:
        try:
            collections.deque(read_records(start, ""), 0)
        except DamageError as earlier:
            return not earlier.is_cut
    return False


def _has_more_plain(file: IO[bytes], length: int, error: DamageError) -> bool:
    """Whether the start of a record follows the damaged one, or the file is of another kind."""
    with _mapped(file, 0) as data:
        if not length and not error.is_cut and any(data[:HEADER_BYTES]):
            return not starts_with_record(data[:HEADER_BYTES]) or _has_record(data, 1)
        return not error.is_cut and _has_record(data, length + 1)


def _has_record(data: mmap.mmap, start: int) -> bool:
    while found := _LENGTH.search(data, start):
        if starts_with_record(data[found.start() : found.start() + HEADER_BYTES]):
            return True
        start = found.start() + 1
    return False


def _mapped(file: IO[bytes], size: int) -> Any:
    return mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)


def _resumed(file: IO[bytes], path: pathlib.Path) -> tuple[IO[bytes], FileEnd]:
    count, length, is_whole = _whole_records(file, path)
    if not _is_compressed(file):
        file.truncate(length)
        return file, FileEnd(count, length)
    end = FileEnd.of_gzip_file(file, count)
    if is_whole and end is not None and end.length == length % 2**32:
        return file, end
    # A deflate stream cannot be cut at any record, so the records are compressed again.
    with file, replacing(path) as stream:
        end, piece, size = FileEnd.of_empty_file(True), [], 0
        for record in itertools.islice(read_records(_buffered(file), path), count):
            piece.append(framed(record))
            size += len(piece[-1])
            if size >= _PIECE_BYTES:
                end = end.with_records(piece)
                stream.write(end.unwritten)
                end, piece, size = end.written(), [], 0
        end = end.with_records(piece)
        stream.write(end.unwritten + end.ending)
        if sys.platform == "win32":
            file.close()
    file = open_locked(path, False)  # Another writer may have come first, so it is read again.
    return _resumed(file, path)
