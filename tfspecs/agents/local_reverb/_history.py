"""A writer's recent steps by column, and the parts of them that make up an item."""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Path
from tfspecs.agents.local_reverb._leaves import Leaf
from tfspecs.agents.local_reverb._pools import Step, StepForm
from tfspecs.agents.local_reverb._signatures import name_of


class RowForm:
    """The columns that one call of `append` set. `leaf_of` gives each its leaf in the step."""

    def __init__(self, form: StepForm, columns: Sequence[ColumnHistory]) -> None:
        self.form = form
        self.leaf_of = {column.identity: leaf for leaf, column in enumerate(columns)}


class Row(Step):
    """What one call of `append` stored: a step, or a part of one. It has the writer's counts.

    Attributes:
        earlier: the step's previous part, if it has one.
        begun: the serial number of the step's first part.
        length: how many steps the history has, with this one.
        episode_steps: how many steps of the episode are finished, after this call.
    """

    __slots__ = ("begun", "columns", "earlier", "episode_steps", "is_partial", "length")
    columns: RowForm
    earlier: Row | None
    begun: int
    length: int
    episode_steps: int
    is_partial: bool


class Window:
    """The last part of each step that a writer keeps."""

    def __init__(self, keep: int) -> None:
        self.rows: collections.deque[Row] = collections.deque(maxlen=keep)

    def last(self, count: int) -> list[Row]:
        rows = list(itertools.islice(reversed(self.rows), count))
        rows.reverse()
        return rows

    def has_dropped(self, row: Row) -> bool:
        return not self.rows or row.begun < self.rows[0].begun


class Cell(NamedTuple):
    """One column of one step."""

    row: Row
    column: ColumnHistory

    @property
    def leaf(self) -> int:
        return self.row.columns.leaf_of[self.column.identity]

    @property
    def expired(self) -> bool:
        return self.column.window.has_dropped(self.row)

    @property
    def shape(self) -> list[int]:
        return list(self.row.form.leaves[self.leaf].shape)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self.row.form.leaves[self.leaf].dtype

    def numpy(self) -> Array:
        if self.expired:
            raise RuntimeError(f"this step of {self.column.name} is no longer kept")
        return self.row.value(self.leaf)


@unconverted
class TrajectoryColumn:
    """Some steps of a writer's history. A squeezed column has no time axis.

    Attributes:
        source: the column of the history that all rows are read in, or a tuple with one for each.
    """

    __slots__ = ("is_squeezed", "rows", "source")
    source: ColumnHistory | tuple[ColumnHistory, ...]
    rows: list[Row]

    def __init__(
        self, data_references: Sequence[Cell], *, squeeze: bool = False, path: Path | None = None
    ) -> None:
        cells = list(data_references)
        if any(cell is None for cell in cells):
            raise ValueError("a TrajectoryColumn takes no None as a reference")
        if squeeze and len(cells) != 1:
            raise ValueError(f"a squeezed column has one step, got {len(cells)}")
        sources = tuple(cell.column for cell in cells)
        self.source = sources[0] if len(set(sources)) == 1 else sources
        self.rows, self.is_squeezed = [cell.row for cell in cells], squeeze

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Cell]:
        return map(self.cell, range(len(self)))

    def __getitem__(self, index: int | slice | list[int]) -> TrajectoryColumn:
        if isinstance(index, slice):
            index = list(range(len(self))[index])
        if isinstance(index, list):
            return TrajectoryColumn(list(map(self.cell, index)))
        return TrajectoryColumn([self.cell(index)], squeeze=True)

    def cell(self, index: int) -> Cell:
        source = self.source
        return Cell(self.rows[index], source[index] if isinstance(source, tuple) else source)

    def has_expired(self) -> bool:
        if isinstance(self.source, tuple):
            return any(cell.expired for cell in self)
        return any(map(self.source.window.has_dropped, self.rows))

    @property
    def shape(self) -> tuple[int, ...]:
        shape = tuple(self.cell(0).shape)
        return shape if self.is_squeezed else (len(self), *shape)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self.cell(0).dtype

    def numpy(self) -> Array:
        values = [cell.numpy() for cell in self]
        return values[0] if self.is_squeezed else np.stack(values)


@unconverted
class ColumnHistory:
    """One leaf of the steps since the history was cleared. Index it to get a `TrajectoryColumn`.

    Attributes:
        leaf: the dtype and shape of the column's first value, which all others must have.
        identity: stands for the column in rows, which so do not refer back to it.
    """

    def __init__(self, path: Path, window: Window) -> None:
        self._path, self.name, self.window = path, name_of(path), window
        self.leaf: Leaf | None = None
        self.identity = object()

    def path(self) -> Path:
        return self._path

    def part_of(self, row: Row | None) -> Row | None:
        """The part of a step that has this column, if any."""
        while row is not None and self.identity not in row.columns.leaf_of:
            row = row.earlier
        return row

    def __len__(self) -> int:
        rows = self.window.rows
        return rows[-1].length if rows else 0

    def __iter__(self) -> Iterator[Cell | None]:
        rows = list(self.window.rows)
        yield from itertools.repeat(None, len(self) - len(rows))
        for row in map(self.part_of, rows):
            yield None if row is None else Cell(row, self)

    def __getitem__(self, index: int | slice | list[int]) -> TrajectoryColumn:
        if isinstance(index, slice):
            steps, is_squeezed = self._slice(index), False
        elif isinstance(index, list):
            steps, is_squeezed = [self._step(step) for step in index], False
        else:
            steps, is_squeezed = [self._step(index)], True
        identity = self.identity
        rows = [
            row if row and identity in row.columns.leaf_of else self.part_of(row) for row in steps
        ]
        if None in rows:
            kept = list(map(self.part_of, self.window.rows))
            raise ValueError(
                f"{self.name} has no value for some of the steps {index}. Its history has "
                f"{len(self)} steps, of which num_keep_alive_refs keeps the last {len(kept)}, "
                f"and {kept.count(None)} of those were appended without it."
            )
        part = object.__new__(TrajectoryColumn)
        part.source, part.rows, part.is_squeezed = self, rows, is_squeezed  # type: ignore[assignment]
        return part

    def _step(self, step: int) -> Row | None:
        step, rows = operator.index(step), self.window.rows
        if step >= 0:
            if step >= len(self):
                raise IndexError(f"{self.name} has {len(self)} steps, so it has no step {step}")
            step -= len(self)
        return rows[step] if -step <= len(rows) else None

    def _slice(self, steps: slice) -> Sequence[Row | None]:
        start, kept = steps.start, len(self.window.rows)
        if start is not None and start < 0:
            if start < -kept:  # Unlike a list, Reverb does not shorten such a slice.
                return [None]
            if steps.stop is None and steps.step is None:
                return self.window.last(-start)
        numbers = range(-len(self), 0)[steps]
        oldest = min(numbers[0], numbers[-1]) if numbers else 0
        if oldest < -kept:
            return [None]
        rows = self.window.last(-oldest)
        return [rows[number] for number in numbers]

    def __repr__(self) -> str:
        return f"ColumnHistory({self.name}, steps={len(self)})"
