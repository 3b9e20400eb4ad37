"""Uniform draws of any dtype between inclusive bounds."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, to_tensor
from tfspecs.specs._dtypes import as_dtype
from tfspecs.specs._outer_axes import size_vector
from tfspecs.specs._values import is_symbolic

_PHILOX = 1  # The one generator that gives the same bits with and without XLA.
_STEP = 2.0**-64
_MIX = 0x9E3779B97F4A7C15  # Odd, so that folding a pair into one key spreads it out.


class RandomStream:
    """Independent draws from one 64-bit key. Each takes its own block of counters."""

    def __init__(self, key: Any) -> None:
        self._key = key
        self._blocks = itertools.count()

    @classmethod
    def from_seed(cls, seed: Any) -> RandomStream:
        if seed is None:
            return cls.from_state(None)
        if isinstance(seed, (list, tuple)) and any(map(is_symbolic, seed)):
            seed = tf.stack([tf.cast(part, tf.int64) for part in seed])
        if is_symbolic(seed):
            words = tf.cast(tf.reshape(seed, [-1]), tf.uint64)
            if not seed.dtype.is_integer or words.shape[0] not in (1, 2):
                raise TypeError(f"seed must be an integer or a pair of them, not {seed}")
            mix = tf.constant(_MIX, tf.uint64)
            return cls(words if words.shape[0] == 1 else words[:1] * mix + words[1:])
        numbers = np.asarray(seed).reshape(-1).tolist()
        if len(numbers) not in (1, 2) or not all(isinstance(n, int) for n in numbers):
            raise TypeError(f"seed must be an integer or a pair of them, not {seed!r:.60}")
        key = numbers[0] if len(numbers) == 1 else numbers[0] * _MIX + numbers[1]
        return cls(to_tensor(np.array([key % 2**64], np.uint64)))

    @classmethod
    def from_state(cls, op_seed: int | None) -> RandomStream:
        """A stream whose key comes from TensorFlow's own generator, anew on each run."""
        seeds = dict(zip(("seed", "seed2"), tf.compat.v1.random.get_seed(op_seed)))
        unit = tf.raw_ops.RandomUniform(shape=size_vector([1]), dtype=tf.float64, **seeds)
        return cls(tf.raw_ops.Bitcast(input=unit, type=tf.uint64))

    def draw(self, shape: Any, dtype: Any, bounds: Any) -> Any:
        """`bounds` is None, or a minimum and a maximum that broadcast to `shape`."""
        dtype = as_dtype(dtype)
        if dtype.is_complex:
            parts = (bounds and [part(bound) for bound in bounds] for part in (np.real, np.imag))
            return tf.complex(*(self.draw(shape, dtype.real_dtype, part) for part in parts))
        if dtype == tf.string:
            return tf.as_string(self.draw(shape, tf.int32, (0, 10)))
        if not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
            raise TypeError(f"cannot sample {dtype.name}")
        return self._draw_real(shape, dtype, bounds)

    def _draw_real(self, shape: Any, dtype: Any, bounds: Any) -> Any:
        low, high = inclusive_bounds(dtype, bounds)
        if not (low <= high).all():
            raise ValueError("cannot sample: a minimum is above its maximum, or is NaN")
        if isinstance(shape, list):
            shape = size_vector(shape)
        if dtype.is_floating:
            low, high = _finite(low, high, dtype.limits[1])
            values = self._floats(shape, *_normal(low, high, dtype))
        else:
            values = self._integers(shape, low, high)
        return values if values.dtype == dtype else tf.raw_ops.Cast(x=values, DstT=dtype.tensorflow)

    def _bits(self, shape: Any) -> Any:
        """Random uint64s. TensorFlow's random floats would be other ones under XLA."""
        counter = to_tensor(np.array([0, next(self._blocks)], np.uint64))
        return tf.raw_ops.StatelessRandomUniformFullIntV2(
            shape=shape, key=self._key, counter=counter, alg=_PHILOX, dtype=tf.uint64
        )

    def _floats(self, shape: Any, low: Any, high: Any) -> Any:
        steps = tf.raw_ops.Cast(x=self._bits(shape), DstT=tf.float64)
        with np.errstate(over="ignore"):
            span = high - low
        if ((span == 0) | ((span > 1e-280) & (span < np.inf))).all():
            values = _apply(tf.raw_ops.Mul, steps, span * _STEP)
            values = _apply(tf.raw_ops.AddV2, values, low) if low.any() else values
            can_pass = (low + span > high).any()  # By rounding.
            return _apply(tf.raw_ops.Minimum, values, high) if can_pass else values
        unit = steps * _STEP  # The span overflows, or a step of it underflows.
        return tf.clip_by_value((1 - unit) * low + unit * high, low, high)

    def _integers(self, shape: Any, low: Any, high: Any) -> Any:
        """In uint64, where sums wrap round to the right two's complement bits."""
        bits = self._bits(shape)
        low, high = low.astype(np.uint64), high.astype(np.uint64)
        count = np.add(np.subtract(high, low), np.uint64(1))  # 0 stands for all 2**64.
        if not count.any():
            return bits
        offsets = _apply(tf.raw_ops.FloorMod, bits, np.maximum(count, np.uint64(1)))
        if not count.all():
            offsets = tf.where(count == 0, bits, offsets)
        return _apply(tf.raw_ops.AddV2, offsets, low) if low.any() else offsets


def inclusive_bounds(dtype: Any, bounds: Any) -> list[Any]:
    dtype = as_dtype(dtype)
    if bounds is None:
        bounds = (-np.inf, np.inf) if dtype.is_floating else dtype.limits
    return [np.asarray(bound, dtype.as_numpy_dtype) for bound in bounds]


def _apply(op: Any, tensor: Any, constant: Any) -> Any:
    return op(x=tensor, y=to_tensor(np.asarray(constant)))


def _normal(low: Any, high: Any, dtype: Any) -> tuple[Any, Any]:
    """The bounds less any subnormal end, which TensorFlow would flush to 0."""
    tiny = np.finfo(np.float64 if dtype.size == 8 else np.float32).tiny
    return (
        np.where((low > 0) & (high >= tiny), np.maximum(low, tiny), low),
        np.where((high < 0) & (low <= -tiny), np.minimum(high, -tiny), high),
    )


def _finite(low: Any, high: Any, largest: float) -> tuple[Any, Any]:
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
