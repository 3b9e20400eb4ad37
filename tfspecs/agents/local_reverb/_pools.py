"""Where steps are stored: once each, in the columns of a pool, for as long as they are in use.

All of this needs `LOCK`, except `to_array` and `release_later`.
"""

from __future__ import annotations

import collections
import math
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from tfspecs._types import Array
from tfspecs.replay._interface import Column, Memory

#: Beyond this size a pool grows at once to what its tables can need. Unused rows take no memory.
_LARGE_BYTES = 2**24
_MAX_RESERVED_BYTES = 2**37
#: An empty pool keeps columns of up to this size.
_SPARE_BYTES = 2**16


class Leaf(NamedTuple):
    """The dtype and shape of a value. Strings are `bytes` in arrays of objects."""

    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{'string' if self.dtype.hasobject else self.dtype.name}{list(self.shape)}"


def to_array(value: object) -> Array:
    """`value` as an array that a tensor can hold. It may share memory with `value`."""
    array = np.asarray(value, object if isinstance(value, (bytes, str)) else None)
    kind = array.dtype.kind
    if kind in "SUOT":
        texts = [text.encode() if isinstance(text, str) else text for text in array.flat]
        if all(isinstance(text, bytes) for text in texts):
            return np.array([bytes(text) for text in texts], object).reshape(array.shape)
    elif (kind in "biufc" and array.dtype.char not in "gG") or array.dtype.name == "bfloat16":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    raise ValueError(f"a {type(value).__name__} of dtype {array.dtype} cannot be a tensor")


class Pool:
    """All steps that have these leaves. A step has a slot, which is free when nothing uses it.

    Attributes:
        expected_steps: the size of the largest table that uses this pool.
    """

    def __init__(self, leaves: tuple[Leaf, ...]) -> None:
        self.leaves = leaves
        self.expected_steps = 0
        self.step_bytes = max(1, sum(math.prod(x.shape) * x.dtype.itemsize for x in leaves))
        self._string_leaves = [i for i, leaf in enumerate(leaves) if leaf.dtype.hasobject]
        self._clear()

    def __len__(self) -> int:
        return len(self._uses) - len(self._free)

    def _clear(self) -> None:
        self.columns = [Column(_rows(leaf, 1)) for leaf in self.leaves]
        self.capacity = 1
        self._uses: list[int] = []
        self._free: list[int] = []

    def add(self, values: Sequence[Array]) -> int:
        """Copies a step in, and gives its slot, which has one use."""
        if _unreleased:
            release_dropped()
        if self._free:
            slot = self._free.pop()
        else:
            slot = len(self._uses)
            if slot == self.capacity:
                self._grow()
            self._uses.append(0)
        for column, value in zip(self.columns, values):
            column.rows[slot, ...] = value
        self._uses[slot] = 1
        return slot

    def _grow(self) -> None:
        capacity = 2 * self.capacity
        if capacity * self.step_bytes > _LARGE_BYTES:
            # An episode has more steps than items, and writers keep some steps too.
            wanted = min(2 * self.expected_steps, _MAX_RESERVED_BYTES // self.step_bytes)
            try:
                return self._resize(max(capacity, wanted))
            except MemoryError:  # This system does not grant addresses beyond its memory.
                pass
        return self._resize(capacity)

    def _resize(self, capacity: int) -> None:
        columns = [Column(_rows(leaf, capacity)) for leaf in self.leaves]
        for new, old in zip(columns, self.columns):
            new.rows[: self.capacity] = old.rows
        self.columns, self.capacity = columns, capacity

    def retain(self, slots: Iterable[int]) -> None:
        uses = self._uses
        for slot in slots:
            uses[slot] += 1

    def release(self, slots: Iterable[int]) -> None:
        uses = self._uses
        for slot in slots:
            uses[slot] -= 1
            if not uses[slot]:
                self._free.append(slot)
                for index in self._string_leaves:
                    self.columns[index].rows[slot, ...] = None
        if len(self._free) == len(uses) > 1 and self.capacity * self.step_bytes > _SPARE_BYTES:
            self._clear()


def _rows(leaf: Leaf, count: int) -> Array:
    if leaf.dtype.hasobject:
        return np.empty((count, *leaf.shape), object)
    return Memory().array("", (count, *leaf.shape), leaf.dtype)


_pools: weakref.WeakValueDictionary[tuple[Leaf, ...], Pool] = weakref.WeakValueDictionary()
_unreleased: collections.deque[tuple[weakref.ref[Pool], Iterable[int]]] = collections.deque()


def pool_for(leaves: tuple[Leaf, ...]) -> Pool:
    pool = _pools.get(leaves)
    if pool is None:
        pool = _pools[leaves] = Pool(leaves)
    return pool


_Owner = TypeVar("_Owner")


def unless_exiting(finalizer: Callable[[_Owner], None]) -> Callable[[_Owner], None]:
    """Marks a `__del__` that only frees room. At exit the modules that it uses may be empty."""
    is_finalizing = sys.is_finalizing
    return lambda owner: None if is_finalizing() else finalizer(owner)


def release_later(pool: Pool, slots: Iterable[int]) -> None:
    """`pool.release` for a `__del__`, which cannot take the lock."""
    _unreleased.append((weakref.ref(pool), slots))


def release_dropped() -> None:
    while _unreleased:
        reference, slots = _unreleased.popleft()
        if (pool := reference()) is not None:
            pool.release(slots)
