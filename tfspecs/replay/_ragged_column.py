"""The storage of a ragged leaf, whose rows differ in length inside one step."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfspecs._types import Array
from tfspecs.replay._columns import damaged
from tfspecs.replay._ragged import Ragged, even_lengths, joined, padded, padded_lengths
from tfspecs.replay._variable_column import INT64, VariableColumn


class RaggedColumn(VariableColumn):
    """A step's bytes are the lengths of its rows along each None dim, and then its elements.

    The size that is stored for a None dim is the sum of those lengths.
    """

    def _encode_step(self, value: Array | Ragged) -> tuple[bytes, list[int]]:
        if not isinstance(value, Ragged):
            value = Ragged(value, even_lengths(value.shape, self._shape))
        parts = [lengths.tobytes() for lengths in value.lengths]
        totals = [int(lengths.sum()) for lengths in value.lengths]
        return b"".join([*parts, self._to_bytes(value.elements)]), totals

    def _counts(self, totals: Array) -> tuple[list[Array], Array]:
        """For each step, the number of rows along each None dim, and the number of elements."""
        rows, count, given = [], np.ones(len(totals), totals.dtype), iter(totals.T)
        for size in self._shape:
            if size is None:
                rows.append(count)
            count = next(given) if size is None else count * size
        return rows, count

    def _least_bytes(self, sizes: Array) -> Array:
        rows, elements = self._counts(sizes.astype(float))
        return sum(rows) * INT64.itemsize + elements * self._element_bytes

    def _decoded(self, slots: Array) -> Iterator[tuple[list[Array], Array, int]]:
        """For each step: the lengths of its rows, its elements' bytes, and their number."""
        steps, sizes = self._steps(slots)
        rows, elements = self._counts(sizes)
        ends = np.cumsum(rows, 0).T.tolist()
        for data, own, totals, count in zip(steps, ends, sizes.tolist(), elements.tolist()):
            start = own[-1] * INT64.itemsize
            numbers = np.frombuffer(data[:start].tobytes(), INT64)
            lengths = [numbers[low:high] for low, high in zip([0, *own], own)]
            listed = [part.tolist() for part in lengths]
            if list(map(sum, listed)) != totals or numbers.min(initial=0) < 0:
                raise damaged(self._name)
            yield lengths, data[start:], count

    def _joined_lengths(self, steps: list[list[Array]]) -> list[Array]:
        dims = range(len(self._open_axes))
        return [joined([lengths[dim] for lengths in steps], INT64) for dim in dims]

    def read_ragged(self, slots: Array) -> Ragged:
        steps = list(self._decoded(slots))
        elements = [self._from_bytes(data, [count]) for _, data, count in steps]
        lengths = self._joined_lengths([lengths for lengths, _, _ in steps])
        return Ragged(joined(elements, self._dtype.numpy), lengths)

    def read(self, slots: Array) -> Array:
        return padded(self.read_ragged(slots), slots.shape, self._shape)

    def lengths(self, slots: Array) -> Array | tuple[Array, ...]:
        lengths = self._joined_lengths([lengths for lengths, _, _ in self._decoded(slots)])
        arrays = padded_lengths(lengths, slots.shape, self._shape)
        return arrays[0] if len(arrays) == 1 else tuple(arrays)
