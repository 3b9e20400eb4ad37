"""A writer's recent steps by column, and the parts of them that make up an item."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Path
from tfspecs.agents.local_reverb._errors import left_out
from tfspecs.agents.local_reverb._pools import Leaf, Pool
from tfspecs.agents.local_reverb._signatures import name_of
from tfspecs.agents.local_reverb._waiting import LOCK

#: The slot of a row that its writer no longer keeps.
EXPIRED = -1


class RowForm:
    """The columns that one call of `append` set. `leaf_of` gives each its leaf in the pool."""

    def __init__(self, pool: Pool, columns: Sequence[ColumnHistory]) -> None:
        self.pool = pool
        self.leaf_of = {column.identity: leaf for leaf, column in enumerate(columns)}


class Row:
    """What one call of `append` stored: a step, or a part of one."""

    __slots__ = ("episode", "form", "slot")

    def __init__(self, form: RowForm, slot: int, episode: int) -> None:
        self.form, self.slot, self.episode = form, slot, episode


class Cell(NamedTuple):
    """One column of one step."""

    row: Row
    column: ColumnHistory

    @property
    def expired(self) -> bool:
        return self.row.slot == EXPIRED

    def numpy(self) -> Array:
        form = self.row.form
        with LOCK:
            if self.expired:
                raise RuntimeError(f"this step of {self.column.name} is no longer kept")
            leaf = form.leaf_of[self.column.identity]
            return form.pool.columns[leaf].read(np.array([self.row.slot]))[0, ...]


@unconverted
class TrajectoryColumn:
    """Some steps of one column of a writer's history. A squeezed one has no time axis."""

    __slots__ = ("column", "is_squeezed", "rows")
    column: ColumnHistory
    rows: list[Row]

    def __init__(
        self, data_references: Sequence[Cell], *, squeeze: bool = False, path: Path | None = None
    ) -> None:
        if not data_references or any(cell is None for cell in data_references):
            raise ValueError("a TrajectoryColumn needs at least one reference, and takes no None")
        if squeeze and len(data_references) != 1:
            raise ValueError(f"a squeezed column has one step, got {len(data_references)}")
        if len({cell.column for cell in data_references}) > 1:
            raise left_out("TrajectoryColumn that mixes several columns of the history")
        self.column, self.is_squeezed = data_references[0].column, squeeze
        self.rows = [cell.row for cell in data_references]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Cell]:
        return (Cell(row, self.column) for row in self.rows)

    def __getitem__(self, index: int | slice | list[int]) -> TrajectoryColumn:
        if isinstance(index, slice):
            return _part(self.column, self.rows[index], False)
        if isinstance(index, list):
            return _part(self.column, [self.rows[i] for i in index], False)
        return _part(self.column, [self.rows[index]], True)

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self._leaf().shape
        return shape if self.is_squeezed else (len(self), *shape)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self._leaf().dtype

    def _leaf(self) -> Leaf:
        form = self.rows[0].form
        return form.pool.leaves[form.leaf_of[self.column.identity]]

    def numpy(self) -> Array:
        values = [cell.numpy() for cell in self]
        return values[0] if self.is_squeezed else np.stack(values)


def _part(column: ColumnHistory, rows: list[Row], is_squeezed: bool) -> TrajectoryColumn:
    part = object.__new__(TrajectoryColumn)
    part.column, part.rows, part.is_squeezed = column, rows, is_squeezed
    return part


@unconverted
class ColumnHistory:
    """One leaf of the steps since the history was cleared. Index it to get a `TrajectoryColumn`.

    Attributes:
        rows: for each step that is still kept, its row, or None if it lacks this column.
        dropped: how many steps came before those.
        leaf: the dtype and shape of the column's first value, which all others must have.
        identity: stands for the column in rows, which so do not refer back to it.
    """

    def __init__(self, path: Path, dropped: int, kept: int) -> None:
        self.name = name_of(path)
        self.rows: list[Row | None] = [None] * kept
        self.dropped = dropped
        self.leaf: Leaf | None = None
        self.identity = object()

    def __len__(self) -> int:
        return self.dropped + len(self.rows)

    def __iter__(self) -> Iterator[Cell | None]:
        for row in [None] * self.dropped + self.rows:
            yield None if row is None else Cell(row, self)

    def __getitem__(self, index: int | slice | list[int]) -> TrajectoryColumn:
        if isinstance(index, slice):
            rows, is_squeezed = self._slice(index), False
        elif isinstance(index, list):
            rows, is_squeezed = [self._row(step) for step in index], False
        else:
            rows, is_squeezed = [self._row(index)], True
        if None in rows:
            raise ValueError(
                f"{self.name} has no value for some of the steps {index}. Its history has "
                f"{len(self)} steps, of which num_keep_alive_refs keeps the last {len(self.rows)}, "
                f"and {self.rows.count(None)} of those were appended without it."
            )
        return _part(self, rows, is_squeezed)  # type: ignore[arg-type]

    def _row(self, step: int) -> Row | None:
        step = operator.index(step)
        if step >= len(self):
            raise IndexError(f"{self.name} has {len(self)} steps, so it has no step {step}")
        place = step + len(self.rows) if step < 0 else step - self.dropped
        return self.rows[place] if place >= 0 else None

    def _slice(self, steps: slice) -> list[Row | None]:
        start = steps.start
        if start is not None and start < 0:
            if start < -len(self.rows):  # Unlike a list, Reverb does not shorten such a slice.
                return [None]
            if steps.stop is None and steps.step is None:
                return self.rows[start:]
        if not self.dropped:
            return self.rows[steps]
        numbers = range(len(self))[steps]
        if numbers and min(numbers[0], numbers[-1]) < self.dropped:
            return [None]
        return [self.rows[number - self.dropped] for number in numbers]

    def __repr__(self) -> str:
        return f"ColumnHistory({self.name}, steps={len(self)})"
