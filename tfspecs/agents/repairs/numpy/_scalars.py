"""The dtypes that NumPy 1 gave to scalars."""

from __future__ import annotations

import numpy as np

from tfspecs._tensorflow import unconverted


def is_numpy2() -> bool:
    return int(np.__version__.partition(".")[0]) >= 2


@unconverted
def widen(value: object) -> object:
    """A NumPy scalar or 0-d array in the dtype that NumPy 1 gave its sum with a Python number.

    NumPy 1 took the Python number for an int64 or a float64. NumPy 2 keeps the scalar's dtype.
    Arrays with dims keep their dtype in both, so they are returned as they are.
    """
    if (
        isinstance(value, (np.generic, np.ndarray))
        and value.ndim == 0
        and value.dtype.kind in "iuf"
    ):
        return value.astype(np.promote_types(value.dtype, np.int64))
    return value
