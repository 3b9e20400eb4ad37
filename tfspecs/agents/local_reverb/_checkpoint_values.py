"""The strings and large values of a checkpoint. Each is saved once, whoever shares it.

They are joined into blocks, and a block is deflated if that pays. So the file also gains from what
neighbouring steps have in common.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from tfspecs._storage.archive import Archive
from tfspecs._storage.rows import CHUNK_BYTES
from tfspecs._types import Array

#: Deflating is slow, so the start of a block is tried first.
_TRIAL_BYTES = 2**16


def read_array(archive: Archive, name: str, dtype: type[np.generic]) -> Array:
    part = archive.part(name)
    array = np.empty(part.size // np.dtype(dtype).itemsize, dtype)
    part.read_into([array])
    return array


class ValueWriter:
    """Its `parts` must be written after the last call of `numbers`."""

    def __init__(self) -> None:
        self._values: list[bytes] = []
        self._numbers: dict[int, int] = {}
        self._blocks: list[tuple[int, int]] = []

    def numbers(self, values: Array) -> Array:
        """The number in the file of each of these `bytes`."""
        numbers = []
        for value in values.flat:
            numbers.append(self._numbers.setdefault(id(value), len(self._values)))
            if numbers[-1] == len(self._values):
                self._values.append(value)
        return np.array(numbers, np.int64)

    def parts(self) -> dict[str, Iterable[Array]]:
        return {"value_sizes": self._sizes(), "values": self._data(), "blocks": self._index()}

    def _sizes(self) -> Iterator[Array]:
        yield np.fromiter(map(len, self._values), np.int64)

    def _data(self) -> Iterator[Array]:
        start = size = 0
        for stop, value in enumerate(self._values, 1):
            size += len(value)
            if size >= CHUNK_BYTES or stop == len(self._values):
                block = _deflated(b"".join(self._values[start:stop]))
                self._blocks.append((stop - start, len(block)))
                start, size = stop, 0
                yield np.frombuffer(block, np.uint8)

    def _index(self) -> Iterator[Array]:
        yield np.array(self._blocks, np.int64)


def _deflated(block: bytes) -> bytes:
    trial = block[:_TRIAL_BYTES]
    if 2 * len(zlib.compress(trial, 1)) > len(trial):
        return block
    return min(block, zlib.compress(block, 1), key=len)


def read_values(archive: Archive) -> Array:
    """An array of all the `bytes`."""
    sizes = read_array(archive, "value_sizes", np.int64)
    blocks = read_array(archive, "blocks", np.int64).reshape(-1, 2)
    values, part = np.empty(len(sizes), object), archive.part("values")
    if blocks.sum(0).tolist() != [len(sizes), part.size] or (blocks < 0).any():
        raise ValueError("its blocks do not agree with its values")

    def buffers() -> Iterator[Array]:
        start = 0
        for count, size in blocks.tolist():
            buffer = np.empty(size, np.uint8)
            yield buffer
            ends = [0, *itertools.accumulate(sizes[start : start + count].tolist())]
            block = buffer.tobytes()
            if size < ends[-1]:
                block = zlib.decompressobj().decompress(block, ends[-1])
            if len(block) != ends[-1]:
                raise ValueError("a block of its values has a wrong size")
            for place, (begin, end) in enumerate(zip(ends, ends[1:]), start):
                values[place] = block[begin:end]
            start += count

    part.read_into(buffers())
    return values
