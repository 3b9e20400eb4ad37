"""A zip file of JSON and raw arrays, each with a checksum, written and read in small pieces."""

from __future__ import annotations

import contextlib
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO

import numpy as np

from tfspecs._storage.rows import CHUNK_BYTES, zeros
from tfspecs._types import Array

#: TensorFlow makes a tensor on an array's own memory if that starts at a multiple of this.
_ALIGNMENT = 64
#: More than a member's headers take, with its name.
_MEMBER_BYTES = 1024
_MAX_JSON_BYTES = 256 * 2**20
#: For each compression that is read, how many bytes one byte of the file can stand for.
_MAX_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


def pieces(arrays: Iterable[Array]) -> Iterator[Array]:
    """The bytes of contiguous arrays, as views of a modest size."""
    for array in arrays:
        data = array.reshape(-1).view(np.uint8)
        yield from (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def write_archive(
    stream: IO[bytes], documents: Mapping[str, object], parts: Mapping[str, Iterable[Array]]
) -> None:
    """Writes each document as JSON, and each part as the bytes of its arrays, one after another."""
    archive = zipfile.ZipFile(stream, "w")
    try:
        # A ZipInfo has a fixed date, so equal contents give equal files.
        for name, document in documents.items():
            archive.writestr(zipfile.ZipInfo(name), json.dumps(document))
        for name, arrays in parts.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                for piece in pieces(arrays):
                    member.write(piece.data)
        archive.close()
    finally:
        # After an interrupt, `close` can raise an error of its own, which would hide that one.
        archive.fp = None


def archive_as_array(
    documents: Mapping[str, object], parts: Callable[[], Mapping[str, Iterable[Array]]]
) -> Array:
    """The bytes of an archive, in an array that is allocated once. `parts` is called twice."""
    sizes = [len(json.dumps(document)) for document in documents.values()]
    sizes += [sum(array.nbytes for array in arrays) for arrays in parts().values()]
    room = zeros((sum(sizes) + _MEMBER_BYTES * (len(sizes) + 1),), np.dtype(np.uint8))
    room = room[-room.ctypes.data % _ALIGNMENT :]
    stream = array_stream(room)
    write_archive(stream, documents, parts())
    return room[: stream.tell()]


class _ArrayStream(io.RawIOBase):
    def __init__(self, array: Array) -> None:
        self._data, self._position = array.data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, len(self._data))[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = bytes(self._data[self._position :][: None if size < 0 else size])
        self._position += len(data)
        return data

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._data[self._position : self._position + len(data)] = data
        self._position += len(data)
        return len(data)


def array_stream(array: Array) -> IO[bytes]:
    """A file whose contents are this uint8 vector. `io.BytesIO` would copy it."""
    return _ArrayStream(array)  # type: ignore[return-value]


class Archive:
    """An open archive. Every fault in the file is a ValueError.

    Args:
        stream: the file.
        kind: what it should be, such as "a saved store".
    """

    def __init__(self, stream: IO[bytes], kind: str) -> None:
        self._kind = kind
        with self.as_damage():
            size = stream.seek(0, io.SEEK_END)
            self.zip = zipfile.ZipFile(stream)
        # Memory is reserved by a part's size, before its checksum can be compared.
        for info in self.zip.infolist():
            if info.file_size > size * _MAX_RATIOS.get(info.compress_type, -1):
                raise ValueError(f"it is damaged: {info.filename} has a wrong size or compression")

    @contextlib.contextmanager
    def as_damage(self) -> Iterator[None]:
        """Reports the errors that wrong contents can cause in its block as a damaged file."""
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            struct.error,
            EOFError,
            LookupError,
            OSError,
            OverflowError,
            RuntimeError,
            TypeError,
            UnicodeError,
            json.JSONDecodeError,
        ) as error:
            raise ValueError(f"it is cut or damaged, or is not {self._kind} ({error})") from None

    def part(self, name: str) -> Part:
        return Part(self, name)

    def document(self, name: str) -> object:
        part = self.part(name)
        if part.size > _MAX_JSON_BYTES:
            raise ValueError(f"it is damaged: {name} is too large")
        data = np.empty(part.size, np.uint8)
        part.read_into([data])
        with self.as_damage():
            return json.loads(data.tobytes())

    def verify(self) -> None:
        """Compares all the checksums, for a caller that cannot undo what it reads."""
        with self.as_damage():
            if (name := self.zip.testzip()) is not None:
                raise zipfile.BadZipFile(f"{name} has a wrong checksum")


class Part:
    """One member of an archive.

    Attributes:
        size: its number of bytes.
    """

    def __init__(self, archive: Archive, name: str) -> None:
        with archive.as_damage():
            self._archive, self._info = archive, archive.zip.getinfo(name)
        self.size = self._info.file_size

    def read_into(self, arrays: Iterable[Array]) -> None:
        """Fills contiguous arrays that together have the part's size, and compares its checksum."""
        name = self._info.filename
        with self._archive.as_damage():
            member = self._archive.zip.open(self._info)
        with member:
            for piece in pieces(arrays):  # An error in making room for them is not the file's.
                with self._archive.as_damage():
                    data = member.read(len(piece))
                    if len(data) < len(piece):
                        raise EOFError(f"{name} is too short")
                piece[:] = np.frombuffer(data, np.uint8)
            with self._archive.as_damage():
                if member.read(1):
                    raise EOFError(f"{name} is too long")
