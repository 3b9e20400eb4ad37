"""Turning random bits into values of any dtype that are uniform between inclusive bounds."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Generic, Literal, TypeVar, Union

import numpy as np

from tfspecs._types import Array, Bounds, Size, Tensor
from tfspecs.specs._array_spec import TextLimits
from tfspecs.specs._dtypes import FLOAT64, INT32, INT64, UINT64, DType, as_dtype

_Values = TypeVar("_Values", Array, Tensor)
#: The shape of a draw: a list of sizes, or a vector tensor.
DrawShape = Union[Sequence[Size], Tensor]
#: A minimum and a maximum, as numbers or arrays. None is the whole range of the dtype.
DrawBounds = Union[Sequence[object], None]
#: An elementwise operation, by the name of TensorFlow's raw op.
Operation = Literal["AddV2", "FloorMod", "Maximum", "Minimum", "Mul"]

_STEP = np.float64(2.0**-64)
#: Below this size, a float64 times `_STEP` may be subnormal.
NEAR_ZERO = 1e-280
_MOST_EXTRA_CHARACTERS = 32  # A text is at most this much longer than its least length.


class UniformSampler(abc.ABC, Generic[_Values]):
    """The rules for every dtype. A subclass does the arithmetic, in NumPy or in TensorFlow."""

    @abc.abstractmethod
    def _bits(self, shape: DrawShape) -> _Values:
        """Random uint64s, new ones on each call."""

    @abc.abstractmethod
    def _apply(self, operation: Operation, x: _Values, y: _Values | Array | np.generic) -> _Values:
        """An elementwise operation on operands of one dtype."""

    @abc.abstractmethod
    def _cast(self, values: _Values, dtype: DType) -> _Values:
        """The values in another dtype. Integers keep their low bits."""

    @abc.abstractmethod
    def _where(self, condition: Array, x: _Values, y: _Values) -> _Values:
        """`x` where `condition` holds, and `y` elsewhere."""

    @abc.abstractmethod
    def _complex(self, real: _Values, imaginary: _Values) -> _Values:
        """Complex numbers from their parts."""

    @abc.abstractmethod
    def _digits(self, numbers: _Values) -> _Values:
        """Integers as decimal strings."""

    @abc.abstractmethod
    def _texts(self, lengths: _Values, longest: int, characters: str) -> _Values:
        """Strings of these lengths, cut from one draw of `longest` characters for each."""

    def draw(self, shape: DrawShape, dtype: object, bounds: DrawBounds) -> _Values:
        """`bounds` is None, or a minimum and a maximum that broadcast to `shape`."""
        dtype = as_dtype(dtype)
        if dtype.is_complex:
            real = bounds and [np.asarray(bound).real for bound in bounds]
            imaginary = bounds and [np.asarray(bound).imag for bound in bounds]
            part = dtype.real_dtype
            return self._complex(self.draw(shape, part, real), self.draw(shape, part, imaginary))
        if dtype.is_string:
            return self._digits(self.draw(shape, INT32, (0, 10)))
        if not dtype.is_real:
            raise TypeError(f"cannot sample {dtype.name}")
        return self._draw_real(shape, dtype, bounds)

    def draw_below(self, shape: DrawShape, counts: _Values) -> _Values:
        """Int64s from 0 up to, but not including, `counts`, which broadcasts to `shape`."""
        remainders = self._apply("FloorMod", self._bits(shape), self._cast(counts, UINT64))
        return self._cast(remainders, INT64)

    def draw_text(self, shape: DrawShape, limits: TextLimits) -> _Values:
        longest = min(limits.max_length, limits.min_length + _MOST_EXTRA_CHARACTERS)
        lengths = self.draw(shape, INT64, (limits.min_length, longest))
        return self._texts(lengths, longest, limits.characters)

    def _draw_real(self, shape: DrawShape, dtype: DType, bounds: DrawBounds) -> _Values:
        low, high = inclusive_bounds(dtype, bounds)
        if not (low <= high).all():
            raise ValueError("cannot sample: a minimum is above its maximum, or is NaN")
        if not dtype.is_floating:
            return self._cast(self._integers(shape, low, high), dtype)
        low, high = _finite(low, high, dtype.limits[1])
        return self._cast(self._floats(shape, *_without_subnormals(low, high, dtype)), dtype)

    def _floats(self, shape: DrawShape, low: Array, high: Array) -> _Values:
        apply = self._apply
        steps = self._cast(self._bits(shape), FLOAT64)
        with np.errstate(over="ignore"):
            span = high - low
        if ((span == 0) | ((span > NEAR_ZERO) & (span < np.inf))).all():
            values = apply("Mul", steps, span * _STEP)
            values = apply("AddV2", values, low) if low.any() else values
            may_round_above = (low + span > high).any()
            return apply("Minimum", values, high) if may_round_above else values
        # The span overflows, or one step of it underflows. A weighted mean needs neither.
        weight = apply("Mul", steps, _STEP)
        rest = apply("AddV2", apply("Mul", weight, np.float64(-1)), np.float64(1))
        values = apply("AddV2", apply("Mul", rest, low), apply("Mul", weight, high))
        return apply("Maximum", apply("Minimum", values, high), low)

    def _integers(self, shape: DrawShape, low: Array, high: Array) -> _Values:
        """The result is uint64, whose overflow gives the right bits for negative numbers too."""
        bits = self._bits(shape)
        low, high = low.astype(np.uint64), high.astype(np.uint64)
        count = np.add(np.subtract(high, low), np.uint64(1))  # 0 stands for all 2**64.
        if not count.any():
            return bits
        offsets = self._apply("FloorMod", bits, np.maximum(count, np.uint64(1)))
        if not count.all():
            offsets = self._where(count == 0, bits, offsets)
        return self._apply("AddV2", offsets, low) if low.any() else offsets


def inclusive_bounds(dtype: object, bounds: DrawBounds) -> list[Array]:
    """The minimum and the maximum as arrays of `dtype`. Without bounds, the widest ones."""
    dtype = as_dtype(dtype)
    if bounds is None:
        bounds = (-np.inf, np.inf) if dtype.is_floating else dtype.limits
    return [np.asarray(bound, dtype.as_numpy_dtype) for bound in bounds]


def _without_subnormals(low: Array, high: Array, dtype: DType) -> Bounds:
    """Moves a subnormal bound inwards, since TensorFlow would make a subnormal value 0."""
    tiny = np.finfo(np.float64 if dtype.size == 8 else np.float32).tiny
    return (
        np.where((low > 0) & (high >= tiny), np.maximum(low, tiny), low),
        np.where((high < 0) & (low <= -tiny), np.minimum(high, -tiny), high),
    )


def _finite(low: Array, high: Array, largest: float) -> Bounds:
    """The bounds in float64, with something finite for each infinite one."""
    low, high = low.astype(np.float64), high.astype(np.float64)
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    if (has_low & has_high).all():
        return low, high
    if ((low == np.inf) | (high == -np.inf)).any():
        raise ValueError("cannot sample: no finite value lies within the bounds")
    if not (has_low | has_high).any():
        return np.full_like(low, -1), np.full_like(high, 1)
    anchor = np.where(has_low, low, np.where(has_high, high, 0.0))
    reach = np.maximum(1.0, np.abs(anchor))
    with np.errstate(over="ignore"):
        below, above = np.maximum(anchor - reach, -largest), np.minimum(anchor + reach, largest)
    return np.where(has_low, low, below), np.where(has_high, high, above)
