"""A file of records that is whole after each write to it, with or without GZIP."""

from __future__ import annotations

import os
import pathlib
import struct
import zlib
from typing import NamedTuple

#: Records wait in memory until they have this many bytes.
_BUFFER_BYTES = 2**18
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
#: An empty last block, which ends a deflate stream that has been flushed.
_LAST_BLOCK = b"\x03\x00"
#: The checksum of the uncompressed bytes, and their number modulo 2**32.
GZIP_TRAILER = struct.Struct("<II")


class _State(NamedTuple):
    """What the file holds, and the records that wait.

    A flush replaces it in one assignment, so one that fails or is interrupted can be repeated.
    """

    records: list[bytes]
    deflate: zlib._Compress | None
    flushed: int = 0
    position: int = 0
    ending: bytes = b""
    checksum: int = 0
    length: int = 0


class Output:
    """A GZIP file gets its ending at each flush, and the next flush writes over that.

    A new GZIP member for each flush would be simpler, but TensorFlow's reader can stop early at
    the end of a member.
    """

    def __init__(self, path: pathlib.Path, is_compressed: bool) -> None:
        self._path = pathlib.Path(os.path.realpath(path))
        if self._path.is_file() and os.access(self._path, os.W_OK):
            self._path.unlink()  # A reader or a writer that still has it open keeps the old one.
        self._file = path.open("wb", buffering=0)
        self._process = os.getpid()
        deflate = zlib.compressobj(wbits=-zlib.MAX_WBITS) if is_compressed else None
        self._state, self._waiting = _State([], deflate), 0
        self._flush(_GZIP_HEADER * is_compressed)

    @property
    def flushed(self) -> int:
        """The number of records in the file."""
        return self._state.flushed

    def add(self, record: bytes) -> None:
        """After an OSError, the record was not added."""
        self._require_own_process()
        if self._waiting >= _BUFFER_BYTES:
            self.flush()
        self._state.records.append(record)
        self._waiting += len(record)

    def flush(self) -> None:
        self._require_own_process()
        if self._state.records:
            self._flush(b"")

    def _require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError(
                f"{self._file.name}: another process opened this writer: give each process its"
                " own writer and file"
            )

    def _flush(self, header: bytes) -> None:
        old = self._state
        data, new = b"".join(old.records), old._replace(records=[])
        if old.deflate is not None:
            checksum, length = zlib.crc32(data, old.checksum), old.length + len(data)
            ending = _LAST_BLOCK + GZIP_TRAILER.pack(checksum, length % 2**32)
            deflate = old.deflate.copy()
            data = header + deflate.compress(data) + deflate.flush(zlib.Z_SYNC_FLUSH)
            new = new._replace(deflate=deflate, ending=ending, checksum=checksum, length=length)
        try:
            self._end_with(data + new.ending, old.position)
        except OSError as error:
            self._end_with(old.ending, old.position)
            raise OSError(error.errno, error.strerror, str(self._file.name)) from None
        flushed, position = old.flushed + len(old.records), old.position + len(data)
        self._state, self._waiting = new._replace(flushed=flushed, position=position), 0

    def _end_with(self, data: bytes, position: int) -> None:
        self._file.seek(position)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._file.truncate(position + len(data))

    def close(self) -> bool:
        """Whether the file is still its own: not after a fork, or if it has been replaced."""
        with self._file:
            if os.getpid() != self._process:
                return False
            self.flush()
            os.fsync(self._file.fileno())
            own = os.fstat(self._file.fileno())
            return self._path.exists() and os.path.samestat(own, self._path.stat())
