"""The framing of a TFRecord file, without TensorFlow.

A record is its length, a checksum of the length, its bytes, and a checksum of those.
"""

from __future__ import annotations

import functools
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from tfspecs import _imports
from tfspecs._tensorflow import pass_through
from tfspecs.formats._gzip import decompressed

HEADER_BYTES = 12
#: The bytes that a file spends on each record besides its contents.
FRAME_BYTES = HEADER_BYTES + 4
#: Protobuf's limit on a message.
MAX_RECORD_BYTES = 2**31 - 1
#: The first byte of a `tf.train.Example`. No spec of TF-Agents starts with it.
EXAMPLE_START = b"\n"
_GZIP_MAGIC = b"\x1f\x8b\x08"
_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")


@functools.cache
def _crc32c() -> Callable[[bytes], int]:
    return _imports.require("google_crc32c", "Run: pip install google-crc32c").value


def _checksum(data: bytes) -> bytes:
    crc = _crc32c()(data)
    return _CHECKSUM.pack((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


@functools.lru_cache(maxsize=256)
def _header(length: int) -> bytes:
    return _LENGTH.pack(length) + _checksum(_LENGTH.pack(length))


def framed(record: bytes) -> bytes:
    return b"".join((_header(len(record)), record, _checksum(record)))


def _has_length(data: bytes) -> bool:
    return len(data) >= HEADER_BYTES and data[4:8] == bytes(4)


def starts_with_record(data: bytes) -> bool:
    """No text does: the last bytes of a record's length are zero, and its checksum must agree."""
    return _has_length(data) and data[:HEADER_BYTES] == _header(_LENGTH.unpack_from(data)[0])


def is_gzip(start: bytes) -> bool:
    """Whether a file that starts with these bytes is compressed. A length can look like GZIP."""
    return start.startswith(_GZIP_MAGIC) and not starts_with_record(start)


@pass_through
class DamageError(ValueError):
    """`is_cut` says that the file ends inside the record."""

    is_cut = False


def damage(name: object, index: int, cause: str) -> DamageError:
    return DamageError(f"{name}: record {index} {cause}")


def _decompressed(file: IO[bytes]) -> IO[bytes]:
    start = file.read(HEADER_BYTES)
    file.seek(0)
    return decompressed(file) if is_gzip(start) else file


def starts_with_example(file: IO[bytes]) -> bool:
    """TensorBoard's files are records too, but start with another field.

    No checksum is looked at, so that a cut or damaged file of examples counts. So does a GZIP file
    that is too damaged to tell.
    """
    try:
        start = _decompressed(file).read(HEADER_BYTES + 1)
    except (EOFError, zlib.error):
        return True
    return _has_length(start) and start[HEADER_BYTES:] == EXAMPLE_START


def read_records(file: IO[bytes], name: object) -> Iterator[bytes]:
    """The records of a plain or GZIP file. A ValueError names the first that is not whole."""
    stream = _decompressed(file)
    index = 0
    try:
        while header := stream.read(HEADER_BYTES):
            if len(header) < HEADER_BYTES:
                raise EOFError
            if not starts_with_record(header):
                raise damage(name, index, _no_header(header) if index == 0 else "is damaged")
            record = _read_exactly(stream, _LENGTH.unpack_from(header)[0])
            if _read_exactly(stream, _CHECKSUM.size) != _checksum(record):
                raise damage(name, index, "is damaged: its checksum is wrong")
            yield record
            index += 1
    except EOFError:
        cut = damage(name, index, "is cut short")
        cut.is_cut = True
        raise cut from None
    except zlib.error as error:
        raise damage(name, index, f"is damaged: {error}") from None


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _no_header(start: bytes) -> str:
    if is_gzip(start):
        return "cannot be read: the file is compressed twice, so decompress it once"
    if start[0] == 0x78 and int.from_bytes(start[:2], "big") % 31 == 0:
        return "cannot be read: the file looks like ZLIB, and only GZIP or no compression is read"
    return "is damaged, or this is not a TFRecord file"
