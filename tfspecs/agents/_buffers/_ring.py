"""The items of `PyUniformReplayBuffer`, in the columns of `tfspecs.replay`.

The arrays and counters live where TF-Agents' class keeps them, since subclasses use them. They
have no spare slot, so a change that is interrupted is completed and cannot be dropped.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfspecs._types import Array, Nest
from tfspecs.agents._buffers._runs import Numbers, Runs
from tfspecs.agents._patching._stock import attributes
from tfspecs.replay._columns import Column

#: The methods through which a subclass sees each item.
ITEM_HOOKS = ("_encoded_data_spec", "_encode", "_decode", "_on_delete")
EMPTY_BUFFER = "PyUniformReplayBuffer is empty: add items before sampling it"
COUNTERS = ("size", "cur_id", "item_count")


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
    """`values` are written from the slot `first` on, or replace the arrays if that is None."""

    counters: Counters
    first: int | None
    values: Sequence[Array]


class _CellColumn(Column):
    """A column whose rows are in a cell. It holds texts and objects as TF-Agents does."""

    def __init__(self, cell: Cell, spec: LeafSpec, capacity: int) -> None:
        self._cell, self._spec, self._capacity = cell, spec, capacity
        self._kind = spec.dtype.kind

    @property
    def rows(self) -> Array:  # type: ignore[override]
        if not self._cell.array.ndim:
            self._cell.array = np.zeros((self._capacity, *self._spec.shape), self._spec.dtype)
        return self._cell.array

    def encode(self, values: Array) -> Array:
        if self._kind in "SU" and values.itemsize > self.rows.itemsize:
            self._cell.array = self.rows.astype(values.dtype)
        return self._unshared(values)

    def read(self, slots: Array) -> Array:
        return self._unshared(super().read(slots))

    def _unshared(self, values: Array) -> Array:
        """Copying an array of objects does not copy the objects, which may be mutable."""
        return copy.deepcopy(values) if self._kind == "O" else values


class Ring:
    """The storage of a buffer, which it does not keep alive. Hold the buffer's lock to use it.

    A change that is interrupted is completed before anything is read.

    Attributes:
        specs: the spec of each leaf.
        cells: the cell of each leaf.
        counter_cells: the cells of `COUNTERS`.
    """

    def __init__(self, buffer: Any) -> None:
        storage = buffer._storage
        self.capacity = int(buffer._capacity)
        self.specs: list[LeafSpec] = list(storage._flat_specs)
        self.cells: list[Cell] = [attributes(storage._np_state)[x] for x in storage._buf_names]
        self.counter_cells: list[Cell] = [attributes(buffer._np_state)[x] for x in COUNTERS]
        self._size, self._head, self._added = self.counter_cells
        self._holds_numbers = all(spec.dtype.kind in "biufc" for spec in self.specs)
        self._runs = Runs.of_single_items()
        self._unfinished: _Change | None = None
        self._columns = [_CellColumn(*pair, self.capacity) for pair in zip(self.cells, self.specs)]

    def counters(self) -> Counters:
        if self._unfinished is not None:
            self._finish(self._unfinished)
        size = int(self._size.array)
        added = max(int(self._added.array), size)  # A subclass that adds may not count.
        return Counters(size, int(self._head.array), added, self._runs)

    def counters_if_not_empty(self) -> Counters:
        counters = self.counters()
        if not counters.size:
            raise ValueError(EMPTY_BUFFER)
        return counters

    def _apply(self, change: _Change) -> None:
        try:
            self._unfinished = change
            self._finish(change)
        except BaseException:
            self._finish(change)  # It cannot wait, since the caller may reuse its arrays.
            raise

    def _finish(self, change: _Change) -> None:
        """Doing this twice has the same effect as doing it once."""
        (size, head, added, runs), first, values = change
        for cell, column, value in zip(self.cells, self._columns, values):
            if first is None:
                cell.array = value
            elif len(value) == 1 and cell.array.ndim:  # The usual case, at a third of the cost.
                cell.array[first : first + 1] = value
            else:
                column.write(first, value, (), 0)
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
        capacity, rows = self.capacity, len(leaves[0])
        skipped = max(rows - capacity, 0)
        if skipped or not self._holds_numbers:
            leaves = [column.encode(leaf[skipped:]) for column, leaf in zip(self._columns, leaves)]
        if batch_size is not None:
            runs = runs.followed_by(batch_size, range(added - size, added))
        counters = Counters(
            min(size + rows, capacity), (head + rows) % capacity, added + rows, runs
        )
        self._apply(_Change(counters, (head + skipped) % capacity, leaves))

    def places(self, numbers: Numbers | int) -> Numbers:
        counters = self.counters()
        return np.remainder(numbers + (counters.head - counters.added), self.capacity)

    def read(self, numbers: Numbers | int) -> list[Array]:
        """Copies of the items that have these numbers."""
        places = self.places(numbers)
        return [column.read(places) for column in self._columns]

    def sample(
        self,
        read: Callable[[Numbers], Nest],
        count: int | None,
        steps: int | None,
        time_stacked: bool,
    ) -> Nest:
        """What `get_next` returns. `read` gives the nest of the items that have some numbers.

        If the items were added one by one, this draws from `np.random` what TF-Agents draws.
        """
        counters = self.counters_if_not_empty()
        numbers = counters.runs.sample(counters.stored, count, steps)
        if steps is None or time_stacked:
            return read(numbers)
        return [read(numbers[..., step]) for step in range(steps)]
