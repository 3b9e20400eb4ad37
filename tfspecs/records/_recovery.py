"""The records just before the damage in a GZIP file, which TensorFlow's reader would drop.

That reader decompresses 256 KiB at a time, and gives none of them if it meets damage.
"""

from __future__ import annotations

import collections
import contextlib
import os
import zlib
from collections.abc import Sequence

from tfspecs.formats._gzip import gzip_pieces
from tfspecs.formats._tfrecord import FRAME_BYTES, DamageError, read_records
from tfspecs.records._file_end import GZIP_TRAILER, FileEnd
from tfspecs.records._shards import Recovered, Shard

_DROPPED_BYTES = 2**19
#: The most bytes of files that are searched for damage when nothing points to any.
_SEARCHED_BYTES = 2**26


def with_recovered(shards: Sequence[Shard]) -> list[Shard]:
    """The shards, with `recovered` for each that is found to be damaged."""
    found, left = [], _SEARCHED_BYTES
    for shard in shards:
        if shard.is_compressed:
            size = os.path.getsize(shard.path)
            if size <= left or _has_damaged_end(shard):
                left -= min(size, left)
                shard = shard._replace(recovered=None if _is_sound(shard) else _recover(shard))
        found.append(shard)
    return found


def _has_damaged_end(shard: Shard) -> bool:
    with open(shard.path, "rb") as file:
        return shard.note is not None and FileEnd.of_gzip_file(file) is None


def _is_sound(shard: Shard) -> bool:
    """Whether TensorFlow's reader gives all its whole records, as it does of a file that is cut."""
    with open(shard.path, "rb") as file:
        try:
            length = sum(map(len, gzip_pieces(file)))
        except EOFError:
            return True
        except zlib.error:
            return False
        # It takes zeros after the end for damage. They shift the length in the trailer.
        file.seek(-GZIP_TRAILER.size, os.SEEK_END)
        stored, length = GZIP_TRAILER.unpack(file.read(GZIP_TRAILER.size))[1], length % 2**32
        return stored == length or stored not in [length >> 8 * zeros for zeros in range(1, 5)]


def _recover(shard: Shard) -> Recovered:
    last: collections.deque[bytes] = collections.deque()
    earlier = size = 0
    is_whole = False
    with open(shard.path, "rb") as file, contextlib.suppress(DamageError):
        for record in read_records(file, shard.path):
            last.append(record)
            size += len(record) + FRAME_BYTES
            while size - len(last[0]) - FRAME_BYTES >= _DROPPED_BYTES:
                earlier, size = earlier + 1, size - len(last.popleft()) - FRAME_BYTES
        is_whole = True
    return Recovered(earlier, list(last), is_whole)
