"""Seeded streams of random tensors and arrays. For one key, both give the same values."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfspecs._tensorflow import is_loaded, tensor_if_array, tf, to_tensor
from tfspecs._types import Array, Tensor
from tfspecs.specs._dtypes import INT64, DType
from tfspecs.specs._outer_axes import size_vector, sizes_of
from tfspecs.specs._philox import random_bits
from tfspecs.specs._uniform import NEAR_ZERO, DrawShape, Operation, UniformSampler
from tfspecs.specs._values import is_symbolic

_PHILOX = 1  # The one generator that gives the same bits with and without XLA.
_MIX = 0x9E3779B97F4A7C15  # A large odd factor, so that near pairs of seeds give distant keys.


class RandomStream(UniformSampler[Tensor]):
    """Independent draws of tensors from one 64-bit key. Each takes its own block of counters."""

    def __init__(self, key: Array | Tensor) -> None:
        self._key = tensor_if_array(key) if is_loaded() else key
        self._blocks = itertools.count()

    @classmethod
    def from_seed(cls, seed: Any) -> RandomStream:
        """A stream for the `seed` argument of `sample`. This imports no TensorFlow."""
        if seed is None:
            if is_loaded():
                return cls.from_state(None)
            return cls(np.random.randint(0, 2**64, 1, np.uint64))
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
        return cls(np.array([key % 2**64], np.uint64))

    @classmethod
    def from_state(cls, op_seed: int | None) -> RandomStream:
        """A stream whose key comes from TensorFlow's own generator, anew on each run."""
        seeds = dict(zip(("seed", "seed2"), tf.compat.v1.random.get_seed(op_seed)))
        unit = tf.raw_ops.RandomUniform(shape=size_vector([1]), dtype=tf.float64, **seeds)
        return cls(tf.raw_ops.Bitcast(input=unit, type=tf.uint64))

    @functools.cached_property
    def arrays(self) -> ArrayStream:
        """The same stream, giving arrays. A draw from either one advances both."""
        return ArrayStream(np.asarray(self._key).item(), self._blocks)

    def _bits(self, shape: DrawShape) -> Tensor:
        # TensorFlow's random floats would differ under XLA. Its random bits do not.
        return tf.raw_ops.StatelessRandomUniformFullIntV2(
            shape=size_vector(shape) if isinstance(shape, list) else shape,
            key=self._key,
            counter=to_tensor(np.array([0, next(self._blocks)], np.uint64)),
            alg=_PHILOX,
            dtype=tf.uint64,
        )

    def _apply(self, operation: Operation, x: Tensor, y: Tensor | Array | np.generic) -> Tensor:
        return getattr(tf.raw_ops, operation)(x=x, y=tensor_if_array(y))

    def _cast(self, values: Tensor, dtype: DType) -> Tensor:
        target = dtype.tensorflow
        return values if values.dtype is target else tf.raw_ops.Cast(x=values, DstT=target)

    def _where(self, condition: Array, x: Tensor, y: Tensor) -> Tensor:
        return tf.where(condition, x, y)

    def _complex(self, real: Tensor, imaginary: Tensor) -> Tensor:
        return tf.complex(real, imaginary)

    def _digits(self, numbers: Tensor) -> Tensor:
        return tf.as_string(numbers)

    def _texts(self, lengths: Tensor, longest: int, characters: str) -> Tensor:
        shape: DrawShape
        if lengths.shape.rank is None:
            shape = tf.concat([tf.shape(lengths, tf.int64), [longest]], 0)
        else:
            shape = [*sizes_of(lengths), longest]
        picked = tf.gather(list(characters), self.draw(shape, INT64, (0, len(characters) - 1)))
        return tf.strings.reduce_join(tf.where(tf.sequence_mask(lengths, longest), picked, ""), -1)


_UFUNCS: dict[Operation, np.ufunc] = {
    "AddV2": np.add,
    "FloorMod": np.remainder,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
}
_DECIMALS = np.array([b"%d" % number for number in range(11)], object)


class ArrayStream(UniformSampler[Array]):
    """Draws arrays with NumPy alone, and rounds as TensorFlow does on a CPU."""

    def __init__(self, key: int, blocks: Iterator[int]) -> None:
        self._key, self._blocks = key, blocks

    def _bits(self, shape: Any) -> Array:
        return random_bits(self._key, next(self._blocks), math.prod(shape)).reshape(shape)

    def _apply(self, operation: Operation, x: Array, y: Array | np.generic) -> Array:
        ufunc = _UFUNCS[operation]
        if x.dtype.kind == "u":
            return np.asarray(ufunc(x, y))
        with np.errstate(over="ignore", under="ignore"):
            if ((y != 0) & (np.abs(y) < NEAR_ZERO)).any():
                return _flushed(ufunc(x, _flushed(y)))
            return np.asarray(ufunc(x, y))

    def _cast(self, values: Array, dtype: DType) -> Array:
        with np.errstate(under="ignore"):
            if dtype.is_floating and dtype.size < 8:
                values = _flushed(values.astype(np.float32))  # TensorFlow rounds to this first.
            return values.astype(dtype.numpy, copy=False)

    def _where(self, condition: Array, x: Array, y: Array) -> Array:
        return np.where(condition, x, y)

    def _complex(self, real: Array, imaginary: Array) -> Array:
        values = real.astype(np.result_type(real.dtype, np.complex64))
        values.imag = imaginary
        return values

    def _digits(self, numbers: Array) -> Array:
        return _DECIMALS[numbers.reshape(-1)].reshape(numbers.shape)

    def _texts(self, lengths: Array, longest: int, characters: str) -> Array:
        picks = self.draw([lengths.size, longest], INT64, (0, len(characters) - 1))
        rows = np.array(list(characters), object)[picks].tolist()
        texts = ["".join(row[:length]) for row, length in zip(rows, lengths.flat)]
        return np.array(texts, object).reshape(lengths.shape)


def _flushed(values: Array | np.generic) -> Array:
    """The floats with 0 for each subnormal one, as TensorFlow's arithmetic has it."""
    array = np.asarray(values)
    is_subnormal = np.abs(array) < np.finfo(array.dtype).tiny
    return np.where(is_subnormal, np.copysign(np.zeros_like(array), array), array)
