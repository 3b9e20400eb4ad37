"""The storage of `PyUniformReplayBuffer`: a ring of items, added a batch at a time.

Items are numbered in the order of their arrival. A *run* is a stretch of batches of one
size. Within a run of size B, the step after item `i` of the same environment is item
`i + B`. Nothing links one run to the next.

All state lives in the arrays that TF-Agents' class puts in a checkpoint, and a restore
replaces those, so each call reads them anew. `item_count` is a scalar as in TF-Agents
until a batch has a size other than 1. From then on it is a vector: the count, followed
by the first item number and the batch size of each run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfspecs.nest._paths import Path, show

_COUNTERS = ("size", "cur_id", "item_count")
_SINGLES = np.array([[0, 1]])


class Ring:
    """Not thread-safe. A cell is an object whose `array` a checkpoint saves and restores."""

    def __init__(
        self,
        capacity: int,
        paths: Sequence[Path],
        specs: Sequence[Any],
        counters: Mapping[str, Any],
        cells: Sequence[Any],
    ) -> None:
        self._capacity, self._paths, self._specs, self._cells = capacity, paths, specs, cells
        self._size, self._head, self._history = (counters[name] for name in _COUNTERS)
        self._checked: list[Any] = [None] * len(cells)

    def _arrays(self) -> list[Any]:
        for index, cell in enumerate(self._cells):
            if cell.array is not self._checked[index]:
                self._checked[index] = cell.array = self._usable(index, cell.array)
        return self._checked

    def _usable(self, index: int, array: Any) -> Any:
        spec = self._specs[index]
        shape = (self._capacity, *spec.shape)
        if np.ndim(array) == 0:
            return np.zeros(shape, spec.dtype)
        is_text = array.dtype.kind == spec.dtype.kind and array.dtype.kind in "SU"
        if array.shape != shape or (array.dtype != spec.dtype and not is_text):
            raise ValueError(
                f"{show(self._paths[index])}: the restored data is {array.dtype}"
                f" {list(array.shape)}, but this buffer's spec and capacity need"
                f" {spec.dtype} {list(shape)}"
            )
        return array

    def _runs(self) -> tuple[int, Any]:
        history = self._history.array
        return (
            (int(history[0]), history[1:].reshape(-1, 2))
            if history.ndim
            else (int(history), _SINGLES)
        )

    def __len__(self) -> int:
        return int(self._size.array)

    def append(self, leaves: list[Any], rows: int) -> None:
        """Adds a batch of arrays that have the specs' shapes and dtypes."""
        arrays, capacity = self._arrays(), self._capacity
        for index, leaf in enumerate(leaves):
            if leaf.dtype.kind in "SU" and leaf.itemsize > arrays[index].itemsize:
                arrays[index] = self._cells[index].array = arrays[index].astype(leaf.dtype)
        head = int(self._head.array)
        places: Any = slice(head, head + rows)
        if head + rows > capacity:
            places = np.arange(head, head + rows)[-capacity:] % capacity
            leaves = [leaf[-capacity:] for leaf in leaves]
        for array, leaf in zip(arrays, leaves):
            array[places] = leaf
        self._head.array = np.int64((head + rows) % capacity)
        self._size.array = np.int64(min(len(self) + rows, capacity))
        self._count(rows)

    def _count(self, rows: int) -> None:
        count, runs = self._runs()
        if runs[-1, 1] != rows:
            oldest = count + rows - len(self)
            alive = runs[max(np.searchsorted(runs[:, 0], oldest, "right") - 1, 0) :]
            self._history.array = np.concatenate([[count + rows], alive.ravel(), [count, rows]])
        elif runs is _SINGLES:
            self._history.array = np.int64(count + rows)
        else:
            self._history.array[0] += rows

    def _stored_runs(self) -> tuple[Any, Any, Any]:
        """For each run: its first item that is still stored, its end, and its batch size."""
        count, runs = self._runs()
        edges = np.maximum(np.append(runs[:, 0], count), count - len(self))
        return edges[:-1], edges[1:], runs[:, 1]

    def _read(self, numbers: Any) -> list[Any]:
        places = (numbers + (int(self._head.array) - self._runs()[0])) % self._capacity
        return [array.take(places, 0) for array in self._arrays()]

    def _require_items(self) -> None:
        if not len(self):
            raise ValueError("PyUniformReplayBuffer is empty: add items before sampling it")

    def sample(self, count: int | None, steps: int | None) -> list[Any]:
        """Uniform draws, of items or of `steps` steps of one environment."""
        self._require_items()
        starts, ends, strides = self._stored_runs()
        windows = np.maximum(ends - starts - ((steps or 1) - 1) * strides, 0)
        totals = np.cumsum(windows)
        if not totals[-1]:
            raise ValueError(
                f"PyUniformReplayBuffer has {len(self)} items, but no {steps} steps in a row"
                " of one environment: add more, in batches of one size"
            )
        draws = np.asarray(np.random.randint(totals[-1], size=count))
        run = np.searchsorted(totals, draws, "right")
        numbers = draws + (starts + windows - totals)[run]
        if steps is not None:
            numbers = np.asarray(numbers)[..., None] + np.multiply.outer(
                strides[run], np.arange(steps)
            )
        return self._read(numbers)

    def everything(self) -> list[Any]:
        """The items, oldest first: [B, T] if they are whole batches of one size, else [1, N]."""
        starts, ends, strides = self._stored_runs()
        sizes = set(strides[ends > starts].tolist())
        width = sizes.pop() if len(sizes) == 1 else 1
        width = 1 if len(self) % width else width
        return self._read(np.arange(starts[0], ends[-1]).reshape(-1, width).T)
