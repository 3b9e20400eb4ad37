"""Arrays of rows, and rings, in which the row with the number `n` has the slot `n % len(ring)`."""

from __future__ import annotations

import contextlib
import math
import mmap
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfspecs._types import Array

#: Large arrays are copied and written in pieces of about this size.
CHUNK_BYTES = 2**20
#: Windows counts all of an array against its limit for memory, whether it is written or not.
UNWRITTEN_ROWS_ARE_FREE = sys.platform != "win32"
#: Linux then grants more addresses than it has memory. Python has the name only from 3.13 on.
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)
_LARGE = 4 * 2**20


def zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An array that takes memory only as it is written. It may raise a MemoryError."""
    size = math.prod(shape) * dtype.itemsize
    if size < _LARGE or sys.platform != "linux" or dtype.hasobject:
        return np.zeros(shape, dtype)
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    except (OSError, OverflowError):
        raise MemoryError(f"cannot reserve {size / 2**30:,.0f} GiB") from None
    with contextlib.suppress(OSError):  # A kernel may be built without large pages.
        pages.madvise(mmap.MADV_HUGEPAGE)  # They make random reads much faster.
    return np.frombuffer(pages, np.uint8).view(dtype).reshape(shape)


def grown(array: Array, rows: int) -> Array:
    """A copy of `array` with zeros after it, up to this many rows."""
    larger = zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def chunks(numbers: range, row_bytes: int) -> Iterator[range]:
    """`numbers` in parts whose rows have about `CHUNK_BYTES`."""
    step = max(CHUNK_BYTES // max(row_bytes, 1), 1)
    return (numbers[start : start + step] for start in range(0, len(numbers), step))


def spans(ring: Array, numbers: range) -> list[Array]:
    """The one or two views of `ring` that hold the rows with these numbers, in order."""
    slot, count = numbers.start % len(ring), len(numbers)
    wrapped = slot + count - len(ring)
    return [ring[slot:], ring[:wrapped]] if wrapped > 0 else [ring[slot : slot + count]]


def read_rows(ring: Array, numbers: range) -> Array:
    """The rows with these numbers. The result may be a view."""
    views = spans(ring, numbers)
    return views[0] if len(views) == 1 else np.concatenate(views)


def write_rows(ring: Array, first: int, rows: Array) -> None:
    """Writes at most `len(ring)` rows, the first of which has the number `first`."""
    slot = first % len(ring)
    room = len(ring) - slot
    if len(rows) <= room:
        ring[slot : slot + len(rows)] = rows
    else:
        ring[slot:], ring[: len(rows) - room] = rows[:room], rows[room:]
