"""The end of a file of records, with or without GZIP, and the bytes that are to be written there.

A GZIP file gets its ending at each flush, and the next flush writes over that. A new GZIP member
for each flush would be simpler, but TensorFlow's reader can stop early at the end of a member.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Sequence
from typing import IO, NamedTuple

_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
#: How a deflate stream ends when it has been flushed, and an empty last block to follow that.
_FLUSHED, _LAST_BLOCK = b"\x00\x00\xff\xff", b"\x03\x00"
#: The checksum of the uncompressed bytes, and their number modulo 2**32.
GZIP_TRAILER = struct.Struct("<II")
_ENDING_BYTES = len(_LAST_BLOCK) + GZIP_TRAILER.size


class FileEnd(NamedTuple):
    """It never changes. The counts include `unwritten`."""

    records: int = 0
    position: int = 0  # Where `unwritten` goes.
    unwritten: bytes = b""
    old_ending: bytes = b""  # What the file has at that position.
    deflate: zlib._Compress | None = None
    checksum: int = 0
    length: int = 0

    @classmethod
    def of_empty_file(cls, is_compressed: bool) -> FileEnd:
        if not is_compressed:
            return cls()
        return cls(unwritten=_GZIP_HEADER, deflate=_new_deflate()).with_records([])

    @classmethod
    def of_gzip_file(cls, file: IO[bytes], records: int = 0) -> FileEnd | None:
        """None unless the file ends as a flush leaves it."""
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _ENDING_BYTES - len(_FLUSHED)))
        last = file.read(_ENDING_BYTES + len(_FLUSHED))
        if not last.startswith(_FLUSHED + _LAST_BLOCK):
            return None
        checksum, length = GZIP_TRAILER.unpack(last[-GZIP_TRAILER.size :])
        position, ending = size - _ENDING_BYTES, last[len(_FLUSHED) :]
        return cls(records, position, b"", ending, _new_deflate(), checksum, length)

    @property
    def ending(self) -> bytes:
        if self.deflate is None:
            return b""
        return _LAST_BLOCK + GZIP_TRAILER.pack(self.checksum, self.length % 2**32)

    def with_records(self, framed: Sequence[bytes]) -> FileEnd:
        data, new = b"".join(framed), self._replace(records=self.records + len(framed))
        if self.deflate is not None:
            deflate, checksum = self.deflate.copy(), zlib.crc32(data, self.checksum)
            new = new._replace(deflate=deflate, checksum=checksum, length=self.length + len(data))
            data = deflate.compress(data) + deflate.flush(zlib.Z_SYNC_FLUSH)
        return new._replace(unwritten=self.unwritten + data)

    def written(self) -> FileEnd:
        position = self.position + len(self.unwritten)
        return self._replace(position=position, unwritten=b"", old_ending=self.ending)


def _new_deflate() -> zlib._Compress:
    return zlib.compressobj(wbits=-zlib.MAX_WBITS)
