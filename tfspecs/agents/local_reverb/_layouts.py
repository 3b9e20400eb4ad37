"""How an item is put together from steps. An item itself is only a list of slots in pools."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tfspecs._storage.rows import grown
from tfspecs._types import Array
from tfspecs.agents.local_reverb._interning import interned
from tfspecs.agents.local_reverb._leaves import Leaf
from tfspecs.agents.local_reverb._pools import Pool, StepForm


class Piece(NamedTuple):
    """One leaf of the steps `item[start:stop]`, which all have `form`."""

    form: StepForm
    leaf: int
    start: int
    stop: int


class ItemColumn(NamedTuple):
    """The pieces that are joined along the time axis. A squeezed column has no such axis."""

    pieces: tuple[Piece, ...]
    is_squeezed: bool

    def leaf(self) -> Leaf:
        step, *others = dict.fromkeys(piece.form.leaves[piece.leaf] for piece in self.pieces)
        if others:
            raise ValueError(f"a column of an item cannot join steps of {step} and {others[0]}")
        length = sum(piece.stop - piece.start for piece in self.pieces)
        return step if self.is_squeezed else Leaf(step.dtype, (length, *step.shape))


class Layout:
    """What the items of one form have in common. `layout_for` gives one object for each form.

    Attributes:
        leaves: the dtype and shape of each column of an item.
        spans: (form, start, stop) for each part of an item's slots, in order.
    """

    def __init__(self, columns: tuple[ItemColumn, ...]) -> None:
        self.columns = columns
        self.leaves = [column.leaf() for column in columns]
        spans = {(p.form, p.start, p.stop) for column in columns for p in column.pieces}
        self.spans = sorted(spans, key=lambda span: span[1])
        self.width = self.spans[-1][2]
        if [span[1] for span in self.spans] != [0, *(span[2] for span in self.spans[:-1])]:
            raise ValueError("the pieces of a layout do not join up")

    def take(self, pools: Mapping[StepForm, Pool], items: Array) -> list[Array]:
        """Copies of the rows of each piece, for the items whose slots are the rows of `items`."""
        return [
            pools[form].columns[leaf].rows.take(items[:, start:stop], 0)
            for column in self.columns
            for form, leaf, start, stop in column.pieces
        ]

    def join(self, taken: list[Array]) -> list[Array]:
        """The items' columns, from what `take` gave. This needs no lock."""
        rows, arrays = iter(taken), []
        for pieces, is_squeezed in self.columns:
            parts = [
                form.column_classes[leaf].decode(form.leaves[leaf], next(rows))
                for form, leaf, _, _ in pieces
            ]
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


layout_for = interned(Layout)


class ItemGroup:
    """The items of one table that have one layout. Each is a row of `slots`."""

    def __init__(self, layout: Layout, slots: Array | None = None) -> None:
        self.layout = layout
        self.slots = np.zeros((1, layout.width), np.int64) if slots is None else slots
        self._free: list[int] = []
        self._end = 0 if slots is None else len(slots)

    def __len__(self) -> int:
        return self._end - len(self._free)

    def add(self, slots: Sequence[int]) -> int:
        """Gives the item's row."""
        if self._free:
            row = self._free.pop()
        else:
            row = self._end
            if row == len(self.slots):
                self.slots = grown(self.slots, 2 * row)
            self._end += 1
        self.slots[row] = slots
        return row

    def pop(self, row: int) -> list[int]:
        self._free.append(row)
        slots: list[int] = self.slots[row].tolist()
        return slots
