"""The three ways to keep one leaf of many steps: as rows, as strings, or compressed.

A writer calls `encode` once for each value, and a sampler calls `decode`. Neither needs the lock.
"""

from __future__ import annotations

from typing import Any

import lz4.block
import numpy as np

from tfspecs._storage.rows import grown, zeros
from tfspecs._types import Array
from tfspecs.agents.local_reverb._leaves import Leaf

#: From this size on a value is a `bytes` of its own. The format of checkpoints depends on it.
_LARGE_BYTES = 4096
_MAX_LZ4_BYTES = 2**30


class Column:
    """Small values, whose bytes are the rows of one array. A column's size never changes."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        if not rows.dtype.hasobject:
            self._bytes, self._width = rows.reshape(-1).view(np.uint8).data, rows[:1].nbytes

    @classmethod
    def empty(cls, leaf: Leaf, count: int) -> Column:
        return cls(zeros((count, *leaf.shape), leaf.dtype))

    def grown(self, count: int) -> Column:
        return type(self)(grown(self.rows, count))

    def put(self, slot: int, encoded: Any) -> None:
        start = slot * self._width
        self._bytes[start : start + self._width] = encoded

    #: A copy of a value that nobody can change.
    encode: Any = staticmethod(np.ndarray.tobytes)

    @staticmethod
    def decode(leaf: Leaf, rows: Array) -> Array:
        """The values of rows that were taken from a column."""
        return rows


class TextColumn(Column):
    """Arrays of strings."""

    def put(self, slot: int, encoded: Any) -> None:
        self.rows[slot, ...] = encoded

    encode = staticmethod(np.ndarray.copy)


class LargeColumn(Column):
    """Each row is one `bytes`, which tables share. If shorter than the value, it is LZ4's."""

    @classmethod
    def empty(cls, leaf: Leaf, count: int) -> Column:
        return cls(zeros((count,), np.dtype(object)))

    def put(self, slot: int, encoded: Any) -> None:
        self.rows[slot] = encoded

    @staticmethod
    def encode(value: Array) -> bytes:
        data = value.tobytes()
        if len(data) > _MAX_LZ4_BYTES:
            return data
        compressed: bytes = lz4.block.compress(data, store_size=False)
        # A small saving is not worth the time that it would add to each sample.
        return compressed if 4 * len(compressed) <= 3 * len(data) else data

    @staticmethod
    def decode(leaf: Leaf, rows: Array) -> Array:
        size, values = leaf.nbytes, np.empty(rows.shape + leaf.shape, leaf.dtype)
        target = values.reshape(-1).view(np.uint8).data
        for start, data in zip(range(0, len(target), size), rows.flat):
            is_raw = len(data) == size
            target[start : start + size] = data if is_raw else lz4.block.decompress(data, size)
        return values


def column_class(leaf: Leaf) -> type[Column]:
    if leaf.dtype.hasobject:
        return TextColumn
    return LargeColumn if leaf.nbytes >= _LARGE_BYTES else Column
