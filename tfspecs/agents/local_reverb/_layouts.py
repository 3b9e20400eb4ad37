"""How an item is put together from steps. An item itself is only a list of slots in pools."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfspecs._types import Array
from tfspecs.agents.local_reverb._pools import Leaf, Pool, release_later


class Piece(NamedTuple):
    """One leaf of the steps `item[start:stop]`, which are all in `pool`."""

    pool: Pool
    leaf: int
    start: int
    stop: int


class ItemColumn(NamedTuple):
    """The pieces that are joined along the time axis. A squeezed column has no such axis."""

    pieces: tuple[Piece, ...]
    is_squeezed: bool

    def leaf(self) -> Leaf:
        step = self.pieces[0].pool.leaves[self.pieces[0].leaf]
        length = sum(piece.stop - piece.start for piece in self.pieces)
        return step if self.is_squeezed else Leaf(step.dtype, (length, *step.shape))


class Layout:
    """What the items of one form have in common. `layout_for` gives one object for each form.

    Attributes:
        leaves: the dtype and shape of each column of an item.
        spans: (pool, start, stop) for each part of an item's slots, in order.
    """

    def __init__(self, columns: tuple[ItemColumn, ...]) -> None:
        self.columns = columns
        self.leaves = [column.leaf() for column in columns]
        spans = {(p.pool, p.start, p.stop) for column in columns for p in column.pieces}
        self.spans = sorted(spans, key=lambda span: span[1])
        self.width = self.spans[-1][2]

    def retain(self, slots: Sequence[int]) -> None:
        for pool, start, stop in self.spans:
            pool.retain(slots[start:stop])

    def release(self, slots: Sequence[int]) -> None:
        for pool, start, stop in self.spans:
            pool.release(slots[start:stop])

    def release_later(self, items: Array) -> None:
        for pool, start, stop in self.spans:
            release_later(pool, items[:, start:stop].flat)

    def read(self, items: Array) -> list[Array]:
        """New arrays with the columns of these items, which are the rows of `items`."""
        arrays = []
        for pieces, is_squeezed in self.columns:
            parts = [pool.columns[leaf].read(items[:, a:b]) for pool, leaf, a, b in pieces]
            array = parts[0] if len(parts) == 1 else np.concatenate(parts, 1)
            arrays.append(array[:, 0] if is_squeezed else array)
        return arrays

    def step_leaves(self) -> list[Leaf]:
        """The leaves of one time step of an item."""
        lengths = {leaf.shape[:1] for leaf in self.leaves}
        if len(lengths) > 1 or any(column.is_squeezed for column in self.columns):
            raise ValueError(
                "an item cannot be split into time steps unless all its columns have a time axis "
                f"of one length, but this one has {', '.join(map(str, self.leaves))}"
            )
        return [Leaf(leaf.dtype, leaf.shape[1:]) for leaf in self.leaves]


_layouts: weakref.WeakValueDictionary[tuple[ItemColumn, ...], Layout]
_layouts = weakref.WeakValueDictionary()


def layout_for(columns: tuple[ItemColumn, ...]) -> Layout:
    layout = _layouts.get(columns)
    if layout is None:
        layout = _layouts[columns] = Layout(columns)
    return layout


def doubled(array: Array) -> Array:
    return np.concatenate([array, np.zeros_like(array)])


class ItemGroup:
    """The items of one table that have one layout. Each is a row of `slots`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.slots = np.zeros((1, layout.width), np.int64)
        self._free: list[int] = []
        self._end = 0

    def __len__(self) -> int:
        return self._end - len(self._free)

    def add(self, slots: Sequence[int]) -> int:
        """Gives the item's row. The group takes over one use of each step."""
        if self._free:
            row = self._free.pop()
        else:
            row = self._end
            if row == len(self.slots):
                self.slots = doubled(self.slots)
            self._end += 1
        self.slots[row] = slots
        return row

    def remove(self, row: int) -> None:
        self._free.append(row)
        self.layout.release(self.slots[row].tolist())

    def __del__(self) -> None:
        if len(self):
            self.layout.release_later(np.delete(self.slots[: self._end], self._free, 0))
