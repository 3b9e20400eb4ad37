"""The one rule that gives each value of a discrete leaf an entry, in masks and one-hot vectors.

The entries of a leaf form one vector. Its elements follow each other in row-major order, and
each has one entry for every value from its minimum to its maximum. Gymnasium's `flatten` does
the same.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Sequence

import numpy as np

from tfspecs._types import Array, Bounds, Dense, Shape, Tensor
from tfspecs.specs import _dense_math as dense
from tfspecs.specs._dtypes import INT64, DType

_MOST_ENTRIES = 2**24


class Choices:
    """The values that the last dims of a leaf can have. Any dims before those count rows.

    Attributes:
        shape: those last dims, as they are when the values are not one-hot.
        dtype: the dtype of such values.
        bounds: the minimum and the maximum, as the spec has them.
        low, high, counts: for each element, its bounds and the number of its values.
        offsets: for each element, the place of its first entry.
        size: the number of entries.
        widest, is_even: the greatest of the counts, and whether all are the same.
        is_one_hot: whether the leaf holds one-hot vectors and not the values themselves.
        mask: None, or which entries the leaf's own spec allows: bools `[..., size]`.
    """

    is_one_hot = False
    mask: Array | None = None

    def __init__(self, shape: Sequence[int], dtype: DType, bounds: Bounds) -> None:
        self.shape, self.dtype = tuple(shape), dtype
        _limit(math.prod(self.shape))
        self.bounds: Bounds = dense.cast(bounds[0], dtype), dense.cast(bounds[1], dtype)
        self.low, self.high = (np.broadcast_to(bound, self.shape) for bound in self.bounds)
        if np.any(self.low > self.high):
            raise ValueError("a minimum is above its maximum")
        spans = np.subtract(self.high.astype(np.uint64), self.low.astype(np.uint64))
        size = spans.sum(dtype=np.float64) + spans.size
        _limit(size)
        self.size = int(size)
        self.counts = np.asarray(spans.astype(np.int64) + 1)
        self.offsets = np.asarray(np.cumsum(self.counts).reshape(self.shape) - self.counts)
        self.widest = int(self.counts.max(initial=0))
        self.is_even = self.widest * self.counts.size == self.size

    def __repr__(self) -> str:
        low, high = map(_in_one_line, self.bounds)
        parts = [f"one-hot of {list(self.shape)} in [{low}, {high}]"] if self.is_one_hot else []
        parts += [] if self.mask is None else [f"mask {_in_one_line(self.mask.astype(np.int8))}"]
        return f"<{', '.join(parts)}>"

    def changed(self, *, is_one_hot: bool, mask: Array | None) -> Choices:
        other = copy.copy(self)
        other.is_one_hot, other.mask = is_one_hot, None if mask is None else np.array(mask, bool)
        return other

    @property
    def leaf_rank(self) -> int:
        """How many of the leaf's last dims these choices describe."""
        return 1 if self.is_one_hot else len(self.shape)

    def fit(self, shape: Shape) -> bool:
        """Whether a leaf of `shape` can have these choices, and their mask."""
        split = len(shape) - self.leaf_rank
        if split < 0 or shape[split:] != ((self.size,) if self.is_one_hot else self.shape):
            return False
        *rows, size = (self.size,) if self.mask is None else self.mask.shape or (None,)
        pairs = zip(rows[::-1], shape[:split][::-1])
        return size == self.size and len(rows) <= split and all(a in (1, b) for a, b in pairs)

    @functools.cached_property
    def elements(self) -> Array:
        """For each entry, the number of its element."""
        return np.repeat(np.arange(self.counts.size, dtype=np.int64), self.counts.reshape(-1))

    @functools.cached_property
    def steps(self) -> Array:
        """For each entry, how far its value is above the minimum."""
        return np.arange(self.size, dtype=np.int64) - self.offsets.reshape(-1)[self.elements]

    def steps_of(self, values: Dense) -> Dense:
        """How far each value is above its minimum, as int64."""
        return dense.cast(values, INT64) - self.low.astype(np.int64)

    def values_at(self, steps: Array | Tensor) -> Dense:
        return dense.cast(steps + self.low.astype(np.int64), self.dtype)

    def sums(self, entries: Dense) -> Array | Tensor:
        """For each element, the sum of its entries, as int64."""
        numbers = dense.cast(entries, INT64)
        if self.is_even:
            return dense.sums(dense.with_last_dims(numbers, 1, [*self.shape, self.widest]))
        running = dense.running_sums(numbers)
        last = dense.take(running, self.offsets + self.counts - 1)
        return last - dense.take(running - numbers, self.offsets)

    def encode(self, values: Dense) -> Dense:
        """One-hot vectors of bools. An element that is out of bounds sets no entry."""
        steps = dense.with_last_dims(self.steps_of(values), len(self.shape), [self.counts.size])
        return dense.equal(dense.take(steps, self.elements), self.steps)

    def is_valid(self, vectors: Dense) -> Dense:
        """For each element, whether one of its entries is 1 and the others are 0."""
        one, zero = (dense.equal(vectors, number) for number in _one_and_zero(vectors))
        return dense.equal(self.sums(one), 1) & dense.equal(self.sums(zero), self.counts - 1)

    def decode(self, vectors: Dense) -> Dense:
        """The values for one-hot vectors. An element that is not one-hot gives `low - 1`."""
        steps = self.sums(dense.cast(vectors, INT64) * self.steps)
        return self.values_at(dense.where(self.is_valid(vectors), steps, np.int64(-1)))


def are_same_choices(first: Choices | None, second: Choices | None, shape: Shape | None) -> bool:
    """Whether two specs of this shape and of equal bounds are equal, given their choices.

    A one-hot spec also equals the plain spec of its vectors, which other libraries make of it.
    """
    if first and second and (first.is_one_hot or second.is_one_hot):
        layouts = [(x.is_one_hot, x.low.tolist(), x.counts.tolist()) for x in (first, second)]
        if layouts[0] != layouts[1]:
            return False
    return np.array_equal(_flat_mask(first, shape or ()), _flat_mask(second, shape or ()))


def _flat_mask(choices: Choices | None, shape: Shape) -> Array:
    """The mask of each row in one vector, which is empty if nothing is forbidden."""
    if choices is None or choices.mask is None or choices.mask.all():
        return np.zeros(0, bool)
    rows = [1 if size is None else size for size in shape[: len(shape) - choices.leaf_rank]]
    return (choices.mask & np.ones((*rows, 1), bool)).reshape(-1)


def _in_one_line(array: Array) -> str:
    return " ".join(np.array2string(array, threshold=20).split())


def _limit(entries: float) -> None:
    if entries > _MOST_ENTRIES:
        raise ValueError(
            f"a mask or a one-hot vector has at most {_MOST_ENTRIES:,} entries, and this needs"
            " more: narrow the bounds, or leave this leaf out"
        )


def _one_and_zero(array: Dense) -> tuple[object, object]:
    return (True, False) if array.dtype == np.bool_ else (1, 0)


def is_zero_or_one(array: Dense) -> Dense:
    one, zero = _one_and_zero(array)
    return dense.equal(array, one) | dense.equal(array, zero)
