"""The storage of a leaf whose size differs from step to step: strings, or a None dim."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tfspecs._storage.rows import chunks, read_rows, spans, write_rows
from tfspecs._types import Array
from tfspecs.replay._columns import Column, Parts, damaged
from tfspecs.replay._memory import Memory
from tfspecs.replay._ragged import Ragged, even_lengths, joined, open_axes
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs._dtypes import as_dtype

INT64, _FIRST_HEAP_SIZE = np.dtype(np.int64), 4096
#: A row has the offsets of the start and the end of a step's bytes, and then its None dims.
_START, _END, _SIZES = 0, 1, 2


class VariableColumn(Column):
    """Each step's bytes follow those of the step before, in a ring that doubles when it is full.

    Offsets only grow. The byte at offset `n` is at `n % len(heap)`.
    """

    def __init__(self, name: str, leaf: LeafLayout, size: int, memory: Memory) -> None:
        self._shape, self._dtype = leaf.shape, as_dtype(leaf.dtype)
        self._open_axes = open_axes(leaf.shape)
        #: A string takes at least the bytes that hold its length.
        self._element_bytes = (INT64 if self._dtype.is_string else self._dtype.numpy).itemsize
        rows = memory.array(f"{name}_rows", (size, _SIZES + len(self._open_axes)), INT64)
        super().__init__(rows, f"{name}_bytes", f"{name}_heap_size", f"{name}_rows")
        self._leaf_name, self._name, self._memory = name, f"{name}_bytes", memory
        self._bytes = memory.array(
            self._name, (_FIRST_HEAP_SIZE,), np.dtype(np.uint8), may_grow=True
        )
        #: How much of `_bytes` the ring uses. It changes only when the larger ring is complete.
        self._heap_size = memory.array(f"{name}_heap_size", (1,), INT64)

    def _heap(self) -> Array:
        return self._bytes[: int(self._heap_size[0]) or _FIRST_HEAP_SIZE]

    def encode(self, values: Array | list[Array]) -> Array:
        """For each step, a pair of its bytes and its sizes. Steps in a list may differ in size."""
        encoded = np.empty(len(values), object)
        for index in range(len(values)):
            value = values[index] if isinstance(values, list) else values[index, ...]
            encoded[index] = self._encode_step(value)
        return encoded

    def _encode_step(self, value: Array) -> tuple[bytes, list[int]]:
        return self._to_bytes(value), [value.shape[axis] for axis in self._open_axes]

    def _to_bytes(self, value: Array) -> bytes:
        return _join_strings(value) if self._dtype.is_string else value.tobytes()

    def _from_bytes(self, data: Array, shape: list[int]) -> Array:
        if self._dtype.is_string:
            return _split_strings(data.tobytes(), shape)
        return np.frombuffer(data.tobytes(), self._dtype.numpy).reshape(shape)

    def make_room(self, first: int, encoded: Array, oldest: int) -> None:
        live = self._offsets(range(oldest, first))
        self._reserve(True, len(live) + sum(len(part) for part, _ in encoded))

    def write(
        self, first: int, encoded: Array, previous: Sequence[int] | Array, oldest: int
    ) -> None:
        live = self._offsets(range(oldest, first))
        data = np.frombuffer(b"".join(part for part, _ in encoded), np.uint8)
        write_rows(self._heap(), live.stop, data)
        rows, start = [], live.stop
        for part, sizes in encoded:
            rows.append([start, start + len(part), *sizes])
            start += len(part)
        write_rows(self.rows, first, np.array(rows, np.int64))

    def _offsets(self, stored: range) -> range:
        if not stored:
            return range(0)
        first, last = (self.rows[number % len(self.rows)] for number in (stored[0], stored[-1]))
        return range(int(first[_START]), int(last[_END]))

    def _reserve(self, keeps_bytes: bool, count: int) -> None:
        """In a ring of twice the size, a byte is at its old place or in the new half."""
        self._memory.reserve(f"{self._leaf_name}_heap_size", 1)
        self._memory.reserve(self._name, len(self._heap()))
        while (size := len(self._heap())) < count:
            if len(self._bytes) < 2 * size:
                self._bytes = self._memory.grown(self._name, self._bytes, 2 * size)
            self._memory.reserve(self._name, 2 * size)
            if keeps_bytes:
                self._bytes[size : 2 * size] = self._bytes[:size]
            self._heap_size[0] = 2 * size

    def _steps(self, slots: Array) -> tuple[Iterator[Array], Array]:
        """The bytes of each of these steps, and a matrix of their sizes."""
        rows, heap = self.rows.take(slots.reshape(-1), 0), self._heap()
        offsets = rows[:, :_SIZES].tolist()
        return (read_rows(heap, range(start, end)) for start, end in offsets), rows[:, _SIZES:]

    def read(self, slots: Array) -> Array:
        steps, sizes = self._steps(slots)
        longest = self._shape_with(sizes.max(0, initial=0).tolist())
        values = np.zeros((len(sizes), *longest), self._dtype.numpy)
        if self._dtype.is_string:
            values[...] = b""
        for index, (data, shape) in enumerate(zip(steps, map(self._shape_with, sizes.tolist()))):
            value = self._from_bytes(data, shape)
            if self._dtype.is_string and value.size and isinstance(value.flat[0], str):
                values[index] = ""
            corner = tuple(slice(size) for size in shape)
            values[index, ...][corner] = value if shape else value[()]
        return values.reshape(*slots.shape, *longest)

    def read_ragged(self, slots: Array) -> Ragged:
        steps, sizes = self._steps(slots)
        shapes = list(map(self._shape_with, sizes.tolist()))
        elements = [self._from_bytes(data, shape).ravel() for data, shape in zip(steps, shapes)]
        lengths = zip(*(even_lengths(shape, self._shape) for shape in shapes))
        return Ragged(joined(elements, self._dtype.numpy), [joined(dim, INT64) for dim in lengths])

    def _shape_with(self, sizes: list[int]) -> list[int]:
        given = iter(sizes)
        return [next(given) if size is None else size for size in self._shape]

    def lengths(self, slots: Array) -> Array | tuple[Array, ...] | None:
        if not self._open_axes:
            return None
        sizes = self.rows.take(slots, 0)[..., _SIZES:]
        return (sizes[..., 0] if len(self._open_axes) == 1 else sizes).copy()

    def _least_bytes(self, sizes: Array) -> Array:
        """What steps of these sizes take, without the text of their strings."""
        fixed_count = math.prod(self._shape_with([1] * len(self._open_axes)))
        return sizes.prod(1, float) * fixed_count * self._element_bytes

    def checksums(self, numbers: range) -> list[int]:
        heap, offsets = self._heap(), read_rows(self.rows, numbers)[:, :_SIZES].tolist()
        return [
            zlib.crc32(read_rows(heap, range(start, min(end, start + len(heap)))).data, of_row)
            for (start, end), of_row in zip(offsets, super().checksums(numbers))
        ]

    def attach(self, stored: range) -> None:
        live, size = self._offsets(stored), int(self._heap_size[0]) or _FIRST_HEAP_SIZE
        offset, is_string = live.start, self._dtype.is_string
        for part in chunks(stored, self.rows[0].nbytes):
            rows = read_rows(self.rows, part)
            starts, ends = rows[:, _START], rows[:, _END]
            due = self._least_bytes(rows[:, _SIZES:])
            fits = ends - starts >= due if is_string else ends - starts == due
            follows = starts[0] == offset and (starts[1:] == ends[:-1]).all()
            if rows.min() < 0 or not (follows and fits.all()):
                raise damaged(f"{self._leaf_name}_rows")
            offset = ends[-1]
        is_doubled = size >= _FIRST_HEAP_SIZE and not size & (size - 1)
        if not (is_doubled and len(live) <= size <= len(self._bytes)):
            raise damaged(*self.files)

    def saved_parts(self, stored: range) -> dict[str, Iterable[Array]]:
        """The offsets are counted from the oldest step's."""
        live, shift = self._offsets(stored), np.zeros(self.rows.shape[1], np.int64)
        shift[:_SIZES] = live.start
        rows = (read_rows(self.rows, part) - shift for part in chunks(stored, shift.nbytes))
        return {"rows": rows, "bytes": spans(self._heap(), live)}

    def load(self, stored: range, parts: Parts) -> None:
        super().load(stored, parts)
        data = parts("bytes")
        self._reserve(False, data.size)
        data.read_into([self._heap()[: data.size]])


def _join_strings(strings: Array) -> bytes:
    """An int64 for each string, twice its length plus 1 for a `str`, and then their bytes."""
    codes, parts = [], []
    for string in strings.ravel().tolist():
        if not isinstance(string, (str, bytes)):
            raise TypeError(f"a string leaf holds str or bytes, not {type(string).__name__}")
        parts.append(string.encode("utf-8", "surrogatepass") if isinstance(string, str) else string)
        codes.append(2 * len(parts[-1]) + isinstance(string, str))
    return b"".join([np.array(codes, np.int64).tobytes(), *parts])


def _split_strings(data: bytes, shape: list[int]) -> Array:
    strings = np.empty(shape, object)
    flat, start = strings.reshape(-1), INT64.itemsize * strings.size
    for index, code in enumerate(np.frombuffer(data, np.int64, strings.size).tolist()):
        part = data[start : start + code // 2]
        flat[index] = part.decode("utf-8", "surrogatepass") if code % 2 else part
        start += len(part)
    return strings
