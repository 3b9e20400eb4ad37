"""Small leaves of a store in memory, which lie side by side in one row for each step.

A sample of a large store mostly waits for memory: each array that it reads costs a miss of the
processor's caches for each step. With one array for all small leaves there are half as many.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tfspecs._storage.rows import chunks, read_rows, write_rows
from tfspecs._types import Array
from tfspecs.replay._columns import Column, Parts
from tfspecs.replay._memory import Memory
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs._dtypes import as_dtype

#: A packed leaf is copied twice in a sample. Above this size, that costs more than it saves.
_MAX_LEAF_BYTES = 256


class PackedColumn(Column):
    """Its rows are a view with gaps, of which `take` would first copy the whole."""

    def read(self, slots: Array) -> Array:
        return self.rows[slots]

    def saved_parts(self, stored: range) -> dict[str, Iterable[Array]]:
        parts = chunks(stored, self.rows[:1].nbytes)
        return {"rows": (np.ascontiguousarray(read_rows(self.rows, part)) for part in parts)}

    def load(self, stored: range, parts: Parts) -> None:
        def buffers() -> Iterator[Array]:
            for part in chunks(stored, self.rows[:1].nbytes):
                yield (rows := np.empty((len(part), *self.rows.shape[1:]), self.rows.dtype))
                write_rows(self.rows, part.start, rows)

        parts("rows").read_into(buffers())


class PackedColumns:
    """Takes those of the leaves that are small, if there are two or more.

    Attributes:
        columns: by the index of the leaf.
    """

    def __init__(self, leaves: Sequence[LeafLayout], size: int, memory: Memory) -> None:
        dtypes = {} if memory.is_persistent else _small_leaves(leaves)
        self.columns: dict[int, PackedColumn] = {}
        if len(dtypes) < 2:
            return
        # The widest elements come first, so that all are aligned.
        order = sorted(dtypes, key=lambda index: -dtypes[index].base.itemsize)
        used = sum(dtype.itemsize for dtype in dtypes.values())
        row = {
            "names": list(map(str, order)),
            # NumPy copies a field of raw bytes in one piece, and one of numbers element by element.
            "formats": [f"V{dtypes[i].itemsize}" if dtypes[i].shape else dtypes[i] for i in order],
            "itemsize": used + -used % dtypes[order[0]].base.itemsize,
        }
        self._rows = memory.array("", (size,), np.dtype(row))  # type: ignore[call-overload]
        self._fields = [(i, str(i), dtypes[i] if dtypes[i].shape else None) for i in order]
        for index in order:
            self.columns[index] = PackedColumn(self._rows[str(index)].view(dtypes[index]))

    def read_into(self, values: list[object], slots: Array) -> None:
        """Puts what each column's `read` would give at its index in `values`."""
        if self.columns:
            rows = self._rows.take(slots, 0, None, "clip")
            for index, name, dtype in self._fields:
                field = rows[name].copy()
                values[index] = field if dtype is None else field.view(dtype)


def _small_leaves(leaves: Sequence[LeafLayout]) -> dict[int, np.dtype[np.generic]]:
    """For each one, by its index, a dtype that includes its shape."""
    dtypes: dict[int, np.dtype[np.generic]] = {}
    for index, leaf in enumerate(leaves):
        if leaf.frame_axis is None and leaf.dtype != "string" and not leaf.takes_rows:
            shape, dtype = tuple(size or 0 for size in leaf.shape), as_dtype(leaf.dtype).numpy
            if 0 < math.prod(shape) * dtype.itemsize <= _MAX_LEAF_BYTES:
                dtypes[index] = np.dtype((dtype, shape))
    return dtypes
