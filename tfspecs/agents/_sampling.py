"""Sampling that repeats TF-Agents' random numbers wherever those are right.

Seeded programs, and some of TF-Agents' tests, depend on the exact values. So a leaf with
one pair of bounds is drawn by the same stateful op as in TF-Agents, with the same op seed.
Other leaves are drawn as in `tfspecs.sample`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Array, Bounds, Size, Spec, Tensor
from tfspecs.specs._interface import (
    DType,
    RandomStream,
    as_dtype,
    bounds_of,
    clipped,
    inclusive_bounds,
    size_vector,
)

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
        seed, drawn_as = self._next_seed(), _DRAWN_AS.get(dtype)
        low, high = map(_only_number, inclusive_bounds(dtype, bounds))
        if (
            drawn_as is None
            or low is None
            or high is None
            or not -np.inf < low <= high < drawn_as.limits[1]
        ):
            return RandomStream.from_state(seed).draw(shape, dtype, bounds)
        # The sums turn bools into integers. For integers, the op's upper limit is exclusive.
        low, high = low + 0, high + drawn_as.is_integer
        shape = size_vector(shape) if isinstance(shape, list) else shape
        values = tf.random.uniform(shape, low, high, drawn_as.tensorflow, seed)
        return values if drawn_as is dtype else tf.cast(values, dtype.tensorflow)


def _only_number(bound: Array) -> float | None:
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
