"""Sampling that repeats TF-Agents' random numbers wherever those are right.

Seeded programs, and some of TF-Agents' tests, depend on the exact values. They depend on the
number of draws too: a network is built from a sample, and its weights get the seeds that follow.
So a leaf is drawn by the same stateful ops as in TF-Agents, with the same op seed. Where those
would be wrong, it is drawn as in `tfspecs.sample`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._tensorflow import executing_eagerly, is_tensor, tf
from tfspecs._types import Array, Bounds, Size, Spec, Tensor
from tfspecs.specs._algebra import clipped
from tfspecs.specs._any_spec import bounds_of
from tfspecs.specs._dtypes import DType, as_dtype
from tfspecs.specs._outer_axes import size_vector
from tfspecs.specs._random import RandomStream
from tfspecs.specs._uniform import inclusive_bounds

_16_BIT_FLOATS = (as_dtype(tf.float16), as_dtype(tf.bfloat16))
#: The dtypes that TF-Agents samples, and the dtype that it draws each in.
_DRAWN_AS = {
    **{dtype: dtype for dtype in _16_BIT_FLOATS},
    **{dtype: dtype for dtype in map(as_dtype, ("float32", "float64", "int32", "int64"))},
    **dict.fromkeys(map(as_dtype, ("uint8", "bool")), as_dtype("int32")),
}


class _OpSeedStream(RandomStream):
    """Draws with `tf.random.uniform` and an op seed, wherever that op can give the range."""

    def __init__(self, next_seed: Callable[[], int | None]) -> None:
        self._next_seed = next_seed

    def _draw_real(
        self, shape: Sequence[Size] | Tensor, dtype: DType, bounds: Sequence[object] | None
    ) -> Tensor:
        seed = self._next_seed()
        low, high = np.broadcast_arrays(*inclusive_bounds(dtype, bounds))
        if low.size and _is_constant(low, low.flat[0]) and _is_constant(high, high.flat[0]):
            return _draw_between(shape, dtype, low.item(0), high.item(0), seed)
        # In a graph, ops with one op seed would draw the same numbers for every element.
        if not (_has_a_draw_for_each(shape, low, high) and (seed is None or executing_eagerly())):
            return RandomStream.from_state(seed).draw(shape, dtype, bounds)
        sizes = _as_vector(shape)
        outer = sizes[: -low.ndim]
        pairs = zip(low.ravel().tolist(), high.ravel().tolist())
        elements = [_draw_between(outer, dtype, least, most, seed) for least, most in pairs]
        stacked = tf.stack(elements, -1)
        values = tf.reshape(stacked, sizes)
        return tf.ensure_shape(values, stacked.shape[:-1].concatenate(low.shape))


def _draw_between(
    shape: Sequence[Size] | Tensor, dtype: DType, low: float, high: float, seed: int | None
) -> Tensor:
    """One draw, which takes one seed from TensorFlow's generator whichever way it goes."""
    drawn_as = _DRAWN_AS.get(dtype)
    if drawn_as is None or not -np.inf < low <= high < drawn_as.limits[1]:
        return RandomStream.from_state(seed).draw(shape, dtype, (low, high))
    # The sums turn bools into integers. For integers, the op's upper limit is exclusive.
    low, high = low + 0, high + drawn_as.is_integer
    values = tf.random.uniform(_as_vector(shape), low, high, drawn_as.tensorflow, seed)
    return values if drawn_as is dtype else tf.cast(values, dtype.tensorflow)


def _as_vector(shape: Any) -> Tensor:
    return size_vector(shape) if isinstance(shape, list) else shape


def _is_constant(bound: Array, first: object) -> bool:
    return bound.size == 1 or bool((bound == first).all())


def _has_a_draw_for_each(shape: Sequence[Size] | Tensor, low: Array, high: Array) -> bool:
    """Whether TF-Agents draws element by element: if the bounds differ along their first dim."""
    if not low.size or (_is_constant(low, low[0]) and _is_constant(high, high[0])):
        return False
    if not isinstance(shape, list):
        return 1 not in low.shape
    last = zip(shape[-low.ndim :], low.shape)
    return all(own > 1 or (not is_tensor(size) and size == 1) for size, own in last)


def stream_for(seed: Any, salt: str | None = None) -> RandomStream:
    """With a `salt`, each draw gets an op seed of its own. A tensor is a stateless seed."""
    if is_tensor(seed):
        return RandomStream.from_seed(seed)
    if seed is None or salt is None:
        return _OpSeedStream(lambda: seed)
    tfp = _imports.require("tensorflow_probability", "It comes with tf-agents.")
    return _OpSeedStream(tfp.util.SeedStream(seed, salt))


def sampling_bounds(
    spec: Spec, minimum: float | Array | None = None, maximum: float | Array | None = None
) -> Bounds | None:
    """The bounds to sample in. As in TF-Agents, floats keep within an eighth of their range."""
    dtype, bounds = as_dtype(spec.dtype), bounds_of(spec)
    if not (dtype.is_floating or dtype.is_integer):
        return bounds
    if isinstance(spec, tf.SparseTensorSpec) and spec.shape.rank and spec.shape[-1]:
        # As in TF-Agents, the values can serve as indexes into the last dim.
        return clipped(0, dtype), clipped(spec.shape[-1] - 1, dtype)
    least, most = (np.asarray(limit, dtype.as_numpy_dtype) for limit in dtype.limits)
    low, high = bounds or (least, most)
    if minimum is not None:
        low = np.maximum(low, clipped(minimum, dtype))
    if maximum is not None:
        high = np.minimum(high, clipped(maximum, dtype))
    # TF-Agents leaves the bounds of 16-bit floats alone, which is right if their span is finite.
    is_kept = dtype in _16_BIT_FLOATS and np.all(
        np.float64(high) - np.float64(low) <= dtype.limits[1]
    )
    if dtype.is_floating and not is_kept:
        edge = np.asarray(dtype.limits[1] / 8, most.dtype)
        low, high = (
            np.where(high > -edge, np.maximum(low, -edge), low),
            np.where(low < edge, np.minimum(high, edge), high),
        )
    return low, high
