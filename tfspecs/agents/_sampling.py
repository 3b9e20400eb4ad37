"""Sampling that repeats TF-Agents' random numbers wherever those are right.

Seeded programs, and some of TF-Agents' tests, depend on the very values. So a leaf with
one pair of bounds gets the one stateful draw that it always got, with the same op seed.
The core samples the rest.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._tensorflow import is_tensor, tf
from tfspecs.specs._interface import (
    RandomStream,
    as_dtype,
    bounds_of,
    clipped,
    dtype_of,
    inclusive_bounds,
    size_vector,
)

#: The dtypes that TF-Agents samples, and the dtype that it draws each in.
_HALVES = (tf.float16, tf.bfloat16)
_DRAWN_AS = {dtype: dtype for dtype in (*_HALVES, tf.float32, tf.float64, tf.int32, tf.int64)}
_DRAWN_AS.update({tf.uint8: tf.int32, tf.bool: tf.int32})


class _OpSeedStream(RandomStream):
    def __init__(self, next_seed: Callable[[], int | None]) -> None:
        self._next_seed = next_seed

    def _draw_real(self, shape: Any, dtype: Any, bounds: Any) -> Any:
        seed, drawn_as = self._next_seed(), _DRAWN_AS.get(dtype)
        pair = [_single(bound) for bound in inclusive_bounds(dtype, bounds)]
        if (
            drawn_as is None
            or None in pair
            or not -np.inf < pair[0] <= pair[1] < drawn_as.limits[1]
        ):
            return RandomStream.from_state(seed).draw(shape, dtype, bounds)
        low, high = pair[0] + 0, pair[1] + drawn_as.is_integer
        shape = size_vector(shape) if isinstance(shape, list) else shape
        values = tf.random.uniform(shape, low, high, drawn_as, seed)
        return values if drawn_as is dtype else tf.cast(values, dtype)


def _single(bound: Any) -> Any:
    """The one number in `bound`, or None if it has several."""
    is_single = bound.size == 1 or (bound.size and (bound == bound.flat[0]).all())
    return bound.item(0) if is_single else None


def stream_for(seed: Any, salt: str | None = None) -> RandomStream:
    """With a `salt`, each draw gets an op seed of its own. A tensor is a stateless seed."""
    if is_tensor(seed):
        return RandomStream.from_seed(seed)
    if seed is None or salt is None:
        return _OpSeedStream(lambda: seed)
    tfp = _imports.require("tensorflow_probability", "It comes with tf-agents.")
    return _OpSeedStream(tfp.util.SeedStream(seed, salt))


def narrowed(spec: Any, minimum: Any = None, maximum: Any = None) -> Any:
    """The bounds to sample in. As in TF-Agents, floats keep within an eighth of their range."""
    dtype, bounds = dtype_of(spec.dtype), bounds_of(spec)
    if not (dtype.is_floating or dtype.is_integer):
        return bounds
    if isinstance(spec, tf.SparseTensorSpec) and spec.shape.rank and spec.shape[-1]:
        return 0, clipped(spec.shape[-1] - 1, dtype)  # As in TF-Agents: they can serve as ids.
    least, most = (np.asarray(limit, dtype.as_numpy_dtype) for limit in as_dtype(dtype).limits)
    low, high = bounds or (least, most)
    if minimum is not None:
        low = np.maximum(low, clipped(minimum, dtype))
    if maximum is not None:
        high = np.minimum(high, clipped(maximum, dtype))
    # TF-Agents leaves the bounds of 16-bit floats alone, which is right if their span is finite.
    is_kept = dtype in _HALVES and np.all(
        np.float64(high) - np.float64(low) <= as_dtype(dtype).limits[1]
    )
    if dtype.is_floating and not is_kept:
        edge = np.asarray(as_dtype(dtype).limits[1] / 8, most.dtype)
        low, high = (
            np.where(high > -edge, np.maximum(low, -edge), low),
            np.where(low < edge, np.minimum(high, edge), high),
        )
    return low, high
