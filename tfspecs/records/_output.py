"""A file of records that is whole after each write to it, with or without GZIP."""

from __future__ import annotations

import os
import pathlib
import struct
import zlib

#: Records wait in memory until they have this many bytes.
_BUFFER_BYTES = 2**18
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
#: An empty last block, which ends a deflate stream that has been flushed.
_LAST_BLOCK = b"\x03\x00"
#: The checksum of the uncompressed bytes, and their number modulo 2**32.
GZIP_TRAILER = struct.Struct("<II")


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
        self._deflate = zlib.compressobj(wbits=-zlib.MAX_WBITS) if is_compressed else None
        self._checksum = self._length = 0
        self._records: list[bytes] = []
        self._waiting = 0
        #: Bytes for the file that a failed write has left over, and the place where they belong.
        self._unwritten, self._position = _GZIP_HEADER * is_compressed, 0
        self._ending = b""
        self.flush()

    def add(self, record: bytes) -> None:
        """If this raises, the record was not added."""
        if self._waiting >= _BUFFER_BYTES:
            self.flush()
        self._records.append(record)
        self._waiting += len(record)

    def flush(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError(f"{self._file.name}: another process opened this writer")
        if not (self._records or self._unwritten):
            return
        data, ending = b"".join(self._records), b""
        if self._deflate is not None:
            self._checksum = zlib.crc32(data, self._checksum)
            self._length += len(data)
            data = self._deflate.compress(data) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
        self._unwritten, self._records = self._unwritten + data, []
        if self._deflate is not None:
            ending = _LAST_BLOCK + GZIP_TRAILER.pack(self._checksum, self._length % 2**32)
        try:
            self._write_at_position(self._unwritten + ending)
        except OSError as error:
            self._write_at_position(self._ending)
            self._file.truncate()
            raise OSError(error.errno, error.strerror, str(self._file.name)) from None
        self._position += len(self._unwritten)
        self._unwritten, self._ending, self._waiting = b"", ending, 0

    def _write_at_position(self, data: bytes) -> None:
        self._file.seek(self._position)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]

    def close(self) -> bool:
        """Whether the file is still its own: not after a fork, or if it has been replaced."""
        with self._file:
            if os.getpid() != self._process:
                return False
            self.flush()
            os.fsync(self._file.fileno())
            own = os.fstat(self._file.fileno())
            return self._path.exists() and os.path.samestat(own, self._path.stat())
