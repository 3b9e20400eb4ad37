"""The values of a step: which ones are taken, and their dtypes and shapes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tfspecs._types import Array

#: An array of one of these dtypes is stored as it is.
PLAIN_DTYPES = frozenset(map(np.dtype, "?bhilqBHILQefdFD"))


class Leaf(NamedTuple):
    """The dtype and shape of a value. Strings are `bytes` in arrays of objects."""

    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{'string' if self.dtype.hasobject else self.dtype.name}{list(self.shape)}"


def as_stored(value: object) -> Array:
    """`np.asarray`, but a Python int is an int64, also with NumPy 1 on Windows."""
    array = np.asarray(value)
    is_int = isinstance(value, int) and array.dtype.kind in "iu" and array.dtype.itemsize < 8
    return array.astype(np.int64) if is_int else array


def require_unmasked(value: object) -> None:
    if type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise ValueError("a masked array would lose its mask: store x.filled() and the mask")


def to_array(value: object) -> Array:
    """`value` as an array that a tensor can hold. It may share memory with `value`."""
    require_unmasked(value)
    array = np.asarray(value, object) if isinstance(value, (bytes, str)) else as_stored(value)
    kind = array.dtype.kind
    if kind in "SUOT":
        texts = [text.encode() if isinstance(text, str) else text for text in array.flat]
        if all(isinstance(text, bytes) for text in texts):
            return np.array([bytes(text) for text in texts], object).reshape(array.shape)
    elif (kind in "biufc" and array.dtype.char not in "gG") or array.dtype.name == "bfloat16":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    raise ValueError(f"a {type(value).__name__} of dtype {array.dtype} cannot be a tensor")
