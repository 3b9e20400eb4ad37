"""The storage of `PyUniformReplayBuffer`: a ring of items that is never left half written.

The arrays and counters live where TF-Agents' class keeps them, since subclasses use them.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfspecs._types import Array
from tfspecs.agents._runs import Numbers, Runs


class Cell(Protocol):
    """Holds a counter, or a leaf's array. An array is a scalar until it is first used."""

    array: Any


class LeafSpec(Protocol):
    """An array spec whose shape is fully known."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Counters(NamedTuple):
    """How many items are stored, where the next goes, and how many were ever added."""

    size: int
    head: int
    added: int
    runs: Runs

    @property
    def stored(self) -> range:
        """The numbers of the stored items."""
        return range(self.added - self.size, self.added)


class _Change(NamedTuple):
    """`values` go to `places` in the arrays, or replace the arrays if `places` is None."""

    counters: Counters
    places: slice | Numbers | None
    values: Sequence[Array]


class Ring:
    """Not thread-safe. A change that is interrupted is completed before anything is read.

    Args:
        capacity: how many items it keeps.
        specs: the spec of each leaf.
        counters: the cells of the size, the head and the number of items ever added.
        cells: the cell of each leaf.
    """

    def __init__(
        self,
        capacity: int,
        specs: Sequence[LeafSpec],
        counters: Sequence[Cell],
        cells: Sequence[Cell],
    ) -> None:
        self.capacity, self.specs, self.cells = capacity, specs, cells
        self._size, self._head, self._added = counters
        self._runs = Runs.of_single_items()
        self._unfinished: _Change | None = None
        self._texts = [index for index, spec in enumerate(specs) if spec.dtype.kind in "SU"]
        self._objects = [index for index, spec in enumerate(specs) if spec.dtype.kind == "O"]

    def counters(self) -> Counters:
        if self._unfinished is not None:
            self._finish(self._unfinished)
        size = int(self._size.array)
        added = max(int(self._added.array), size)  # A subclass that adds may not count.
        return Counters(size, int(self._head.array), added, self._runs)

    def _arrays(self) -> list[Array]:
        for cell, spec in zip(self.cells, self.specs):
            if not cell.array.ndim:
                cell.array = np.zeros((self.capacity, *spec.shape), spec.dtype)
        return [cell.array for cell in self.cells]

    def _apply(self, change: _Change) -> None:
        try:
            self._unfinished = change
            self._finish(change)
        except BaseException:
            self._finish(change)  # It cannot wait, since the caller may reuse its arrays.
            raise

    def _finish(self, change: _Change) -> None:
        """Doing this twice has the same effect as doing it once."""
        (size, head, added, runs), places, values = change
        for cell, value in zip(self.cells, values):
            if places is None:
                cell.array = value
            else:
                cell.array[places] = value
        self._size.array, self._head.array = np.int64(size), np.int64(head)
        self._added.array, self._runs = np.int64(added), runs
        self._unfinished = None

    def replace(self, counters: Counters, arrays: Sequence[Array]) -> None:
        self._apply(_Change(counters, None, arrays))

    def clear(self) -> None:
        self.replace(self.counters()._replace(size=0, head=0), [])

    def append(self, leaves: list[Array], batch_size: int | None) -> None:
        """Adds rows of the specs' shapes and dtypes.

        They begin a batch of `batch_size`, or with None, they continue the last batch.
        """
        size, head, added, runs = self.counters()
        arrays, capacity, rows = self._arrays(), self.capacity, len(leaves[0])
        for index in self._texts:
            if leaves[index].itemsize > arrays[index].itemsize:
                self.cells[index].array = arrays[index].astype(leaves[index].dtype)
        leaves = self._unshared(leaves)
        places: slice | Numbers = slice(head, head + rows)
        if head + rows > capacity:
            places = np.arange(head, head + rows)[-capacity:] % capacity
            leaves = [leaf[-capacity:] for leaf in leaves]
        if batch_size is not None:
            runs = runs.followed_by(batch_size, range(added - size, added))
        counters = Counters(
            min(size + rows, capacity), (head + rows) % capacity, added + rows, runs
        )
        self._apply(_Change(counters, places, leaves))

    def places(self, numbers: Numbers | int) -> Numbers:
        counters = self.counters()
        return np.remainder(numbers + (counters.head - counters.added), self.capacity)

    def read(self, numbers: Numbers | int) -> list[Array]:
        """Copies of the items that have these numbers."""
        places = self.places(numbers)
        return self._unshared([array.take(places, 0) for array in self._arrays()])

    def _unshared(self, leaves: list[Array]) -> list[Array]:
        """Copying an array of objects does not copy the objects, which may be mutable."""
        if not self._objects:
            return leaves
        return [
            copy.deepcopy(leaf) if index in self._objects else leaf
            for index, leaf in enumerate(leaves)
        ]
