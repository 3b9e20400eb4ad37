"""The array spec that is read from a space with bounds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from tfspecs.specs._dtypes import as_dtype

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class SpaceSpec:
    """A space's shape, dtype and bounds, from which the spec that was asked for is made.

    `BoundedArraySpec` cannot serve here, since it refuses some bounds that both Gym and
    TensorFlow allow, such as a minimum above the maximum.

    The bounds are scalars if all elements have the same ones. Otherwise both are arrays, since
    TF-Agents' samplers fail on a scalar bound beside an array.
    """

    name = None

    def __init__(
        self, shape: Iterable[int | None], dtype: object, low: ArrayLike, high: ArrayLike
    ) -> None:
        self.shape = tuple(None if size is None else int(size) for size in shape)
        self.dtype = as_dtype(dtype).numpy
        lows, highs = np.broadcast_arrays(low, high)
        if lows.size and np.all(lows == lows.flat[0]) and np.all(highs == highs.flat[0]):
            lows, highs = lows.flat[0], highs.flat[0]
        self.minimum, self.maximum = np.array(lows, self.dtype), np.array(highs, self.dtype)
