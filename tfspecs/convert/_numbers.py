"""Numbers in any form that a space contains, as an array of its dtype."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from tfspecs._types import Array


def as_numbers(value: object, dtype: np.dtype[Any], space: object) -> Array:
    """`value` in `dtype`, or a ValueError if that does more than round floats."""
    is_array = isinstance(value, (np.ndarray, np.generic)) or hasattr(value, "__array__")
    # A list is held as objects, so that one float in it does not round its large integers.
    given = np.asarray(value) if is_array else np.array(value, object)
    if given.dtype.kind == "O":
        if any(isinstance(element, (str, bytes)) for element in given.flat):
            return _numerals(value, dtype, space)
        if any(isinstance(element, complex) for element in given.flat):
            given = given.astype(complex)
    if given.dtype.kind == "c" and not given.imag.any():
        given = given.real
    if given.dtype.kind in "biufO" or np.can_cast(given.dtype, dtype):
        with np.errstate(all="ignore"):
            array = given.astype(dtype)
        is_kept = np.isfinite(array) if array.dtype.kind == "f" else False
        if np.all(is_kept) or np.all(is_kept | (array == given)):
            return array
    raise ValueError("the space's dtype cannot hold the value")


def _numerals(value: object, dtype: np.dtype[Any], space: object) -> Array:
    """Numbers that are written as text, which a `Box` contains."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A Box warns of every value that is not an array.
        contains = getattr(space, "contains", None)
        if dtype.kind == "b" or contains is None or not contains(value):
            raise ValueError("the space does not contain text")
    return np.array(value, dtype)
