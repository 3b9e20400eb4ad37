"""Reading GZIP up to the very byte that is damaged. Python's `gzip` drops what precedes it."""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

_CHUNK_BYTES = 2**14


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """It raises EOFError at a cut, and `zlib.error` at damage, where `file` then stands."""
    return io.BufferedReader(_Stream(gzip_pieces(file)))


def gzip_pieces(file: IO[bytes]) -> Iterator[bytes]:
    """The contents of each member in turn. Zeros may follow a member."""
    inflate = _new_inflate()
    data = b""
    while data or (data := file.read(_CHUNK_BYTES)):
        if inflate.eof:
            if not (data := data.lstrip(b"\0")):
                continue
            inflate = _new_inflate()
        before = inflate.copy()
        try:
            yield inflate.decompress(data)
        except zlib.error:
            file.seek(-len(data), io.SEEK_CUR)
            for _ in data:
                yield before.decompress(file.read(1))
            raise
        data = inflate.unused_data
    if not inflate.eof:
        raise EOFError


def _new_inflate() -> zlib._Decompress:
    return zlib.decompressobj(16 + zlib.MAX_WBITS)


class _Stream(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._rest = filter(None, parts), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._parts, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
