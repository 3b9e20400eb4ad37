"""Where a store's arrays live. This module keeps them in memory, and `_directory` in files."""

from __future__ import annotations

import contextlib
import math
import mmap
import sys
from typing import Any

import numpy as np

from tfspecs._types import Array

#: Linux then grants more addresses than it has memory. Python has the name only from 3.13 on.
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)
_LARGE = 4 * 2**20


class Memory:
    """Gives arrays of zeros that take memory only as they are written."""

    is_persistent = False

    def array(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], *, may_grow: bool = False
    ) -> Array:
        """The array of this name. One that `may_grow` can have more rows than `shape` says."""
        size = math.prod(shape) * dtype.itemsize
        if size < _LARGE or sys.platform != "linux":
            return np.zeros(shape, dtype)
        try:
            pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
        except (OSError, OverflowError):
            raise MemoryError(
                f"cannot reserve {size / 2**30:,.0f} GiB: lower the capacity, or give a directory"
            ) from None
        with contextlib.suppress(OSError):  # A kernel may be built without large pages.
            pages.madvise(mmap.MADV_HUGEPAGE)  # They make random reads much faster.
        return np.frombuffer(pages, np.uint8).view(dtype).reshape(shape)

    def grown(self, name: str, array: Array, rows: int) -> Array:
        """`array` with more rows. The old one stays valid."""
        larger = self.array(name, (rows, *array.shape[1:]), array.dtype)
        larger[: len(array)] = array
        return larger

    def close(self) -> None:
        """Memory is freed with the last reference to its array."""

    def disown(self) -> None:
        """In a forked child, lets go of what the parent goes on using."""
