"""Checking the arguments of an update of priorities."""

from __future__ import annotations

import numpy as np

from tfspecs._types import Array
from tfspecs.replay._eager import as_plain_array
from tfspecs.specs._describe import show_shape

#: Above this, the sum of all the priorities could overflow.
_MAX_WEIGHT = 1e290


def as_update(keys: object, priorities: object, alpha: float | None) -> tuple[Array, Array]:
    """The keys as an int64 vector, and their priorities to the power of `alpha`."""
    if alpha is None:
        raise ValueError("this store has no priorities: make it with alpha, such as alpha=0.6")
    numbers, given = as_plain_array(keys), as_plain_array(priorities)
    if numbers.size and numbers.dtype.kind not in "iu":
        raise TypeError(f"keys must be a sample's keys, which are integers, not {numbers.dtype}")
    if given.dtype.kind in "cOSUTmM":
        raise TypeError(f"priorities must be real numbers, not {given.dtype}")
    if given.shape != numbers.shape:
        if given.ndim:
            raise ValueError(
                f"keys of shape {show_shape(numbers.shape)} need one priority each, and priorities"
                f" has shape {show_shape(given.shape)}"
            )
        given = np.broadcast_to(given, numbers.shape)
    numbers, values = numbers.astype(np.int64).reshape(-1), given.astype(np.float64).reshape(-1)
    limit = _MAX_WEIGHT ** (1 / max(alpha, 1))
    # `argmin` and `argmax` find a NaN too, and for short arrays are faster than `min` and `max`.
    if values.size and not (values[values.argmin()] >= 0 and values[values.argmax()] <= limit):
        index = int(np.argmin((values >= 0) & (values <= limit)))
        raise ValueError(
            f"priorities[{index}] is {values[index]}, and a priority must be a finite number from 0"
            f" to {limit:.0e}. No priority has changed"
        )
    return numbers, values**alpha if alpha else np.sign(values)  # 0 stays 0 at any alpha.
