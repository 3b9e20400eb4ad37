"""The storage of a leaf that is a stack of frames, each of which is stored once."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from tfspecs._storage.rows import chunks, read_rows, spans
from tfspecs._types import Array
from tfspecs.replay._columns import Column, Parts, damaged, row_checksums
from tfspecs.replay._memory import Memory
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs._dtypes import as_dtype

#: Each search for free frames yields at least this share of the pool, by growing it if need be.
_SPARE = 1 / 64


class FrameColumn(Column):
    """A row lists the places of a step's frames in a pool.

    A new frame is compared, bit for bit, with the others of its own step and of the step before.
    So a stack may run in either direction, and one that continues nothing is stored whole.
    A place in the pool is free once the last step that uses it has left the store.
    """

    def __init__(self, name: str, leaf: LeafLayout, size: int, memory: Memory) -> None:
        assert leaf.frame_axis is not None
        self._axis, self._name, self._memory = leaf.frame_axis, f"{name}_frames", memory
        frame_shape = [size or 0 for size in leaf.shape]
        depth = frame_shape.pop(self._axis)
        rows = memory.array(f"{name}_rows", (size, depth), np.dtype(np.int64))
        super().__init__(rows, self._name, f"{name}_rows")
        # A file grows at no cost. Memory is copied to grow, and its spare part costs nothing.
        shape = (size + size // (16 if memory.is_persistent else 4) + depth, *frame_shape)
        self._pool = memory.array(self._name, shape, as_dtype(leaf.dtype).numpy, may_grow=True)
        #: For each place that has been handed out, the number of the last step that uses it.
        self._last_use = np.zeros(0, np.int64)
        self._free: list[int] = []

    def make_room(self, first: int, encoded: Array, oldest: int) -> None:
        """Only `write` finds out how many frames are new, so the pool itself does not grow here."""
        most = len(self._last_use) + len(encoded) * self.rows.shape[1]
        self._memory.reserve(self._name, min(most, len(self._pool)))

    def write(
        self, first: int, encoded: Array, previous: Sequence[int] | Array, oldest: int
    ) -> None:
        rows = self.rows
        for number, stack, before in zip(
            range(first, first + len(encoded)), np.moveaxis(encoded, self._axis + 1, 1), previous
        ):
            places = rows[before % len(rows)].tolist() if before >= oldest else []
            known = [self._pool[place, ...].tobytes() for place in places]
            own = []
            frames = np.ascontiguousarray(stack)
            for index in range(len(frames)):
                data = frames[index, ...].tobytes()
                if data not in known:
                    places.append(self._free_place(oldest))
                    known.append(data)
                    self._pool[places[-1]] = frames[index]
                own.append(places[known.index(data)])
                self._last_use[own[-1]] = number
            rows[number % len(rows)] = own

    def _free_place(self, oldest: int) -> int:
        if not self._free:
            used = len(self._last_use)
            lacking = int(used * _SPARE) + 8 - int(np.count_nonzero(self._last_use < oldest))
            if lacking > 0:
                self._reserve(used + lacking)
                self._last_use = np.concatenate([self._last_use, np.full(lacking, -1)])
            self._free = np.flatnonzero(self._last_use < oldest)[::-1].tolist()
        return self._free.pop()

    def _reserve(self, count: int) -> None:
        if count > len(self._pool):
            self._pool = self._memory.grown(self._name, self._pool, max(count, 2 * len(self._pool)))
        self._memory.reserve(self._name, count)

    def read(self, slots: Array) -> Array:
        places = self.rows.take(slots, 0)
        if self._axis == 0:
            return self._pool.take(places, 0)
        shape = list(self._pool.shape[1:])
        shape.insert(self._axis, places.shape[-1])
        stacks = np.empty((*slots.shape, *shape), self._pool.dtype)
        # One frame of every stack at a time: NumPy is slow at copying along a short last axis.
        for index, plane in enumerate(np.moveaxis(stacks, slots.ndim + self._axis, 0)):
            plane[...] = self._pool.take(places[..., index], 0)
        return stacks

    def checksums(self, numbers: range) -> list[int]:
        """They are of the frames' own checksums, so a frame that steps share is read once."""
        places = read_rows(self.rows, numbers).reshape(-1).tolist()
        frames = {
            place: zlib.crc32(self._pool[place : place + 1].tobytes())
            for place in sorted({*places})
        }
        return row_checksums(
            np.array([frames[place] for place in places], np.uint32).reshape(len(numbers), -1),
            numbers,
        )

    def attach(self, stored: range) -> None:
        views = [view for view in spans(self.rows, stored) if view.size]
        used = max((int(view.max()) + 1 for view in views), default=0)
        if used > len(self._pool) or any(view.min() < 0 for view in views):
            raise damaged(*self.files)
        last_use = np.full(used, -1, np.int64)
        for part in chunks(stored, self.rows[0].nbytes):
            np.maximum.at(
                last_use, read_rows(self.rows, part), np.arange(part.start, part.stop)[:, None]
            )
        self._last_use, self._free = last_use, []

    def saved_parts(self, stored: range) -> dict[str, Iterable[Array]]:
        """The frames that are in use, without the gaps between them."""
        is_used = np.zeros(len(self._last_use), bool)
        for view in spans(self.rows, stored):
            is_used[view] = True
        places, new_places = np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int64) - 1
        row_chunks = chunks(stored, self.rows[0].nbytes)
        frame_chunks = chunks(range(len(places)), self._pool[:1].nbytes)
        return {
            "rows": (new_places[read_rows(self.rows, part)] for part in row_chunks),
            "frames": (self._pool.take(places[part.start : part.stop], 0) for part in frame_chunks),
        }

    def load(self, stored: range, parts: Parts) -> None:
        super().load(stored, parts)
        frames = parts("frames")
        count = frames.size // self._pool[:1].nbytes
        self._reserve(count)
        frames.read_into([self._pool[:count]])
