"""Questions about one value: which library's it is, and whether its elements are known."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from tfspecs._tensorflow import classes, is_loaded, is_tensor, tf
from tfspecs._types import Array

_T = TypeVar("_T")

NUMPY = (np.ndarray, np.generic)
SCALARS = (bool, int, float, complex, str, bytes)
MASKED = "a masked array would lose its mask: pass x.filled(), and the mask as a leaf of its own"


def is_python_scalar(leaf: object) -> bool:
    """NumPy's float64, complex128 and strings inherit from Python's, and have a dtype."""
    return isinstance(leaf, SCALARS) and not isinstance(leaf, np.generic)


def is_placeholder(value: object) -> bool:
    """Whether this is a symbolic tensor of Keras, which has a shape and never any elements."""
    return type(value).__name__.endswith("KerasTensor")


def is_symbolic(value: object) -> bool:
    """Whether `value`'s elements are known only when a graph runs."""
    if type(value) is classes.EagerTensor or not is_tensor(value) or is_placeholder(value):
        return False
    if isinstance(value, classes.SPARSE_OR_RAGGED):
        return any(map(is_symbolic, tf.nest.flatten(value, expand_composites=True)))
    return tf.is_symbolic_tensor(value) or not tf.executing_eagerly()


def has_masked_elements(value: object) -> bool:
    """Whether this is a masked array that hides something. No tensor or stored row has a mask."""
    return isinstance(value, np.ndarray) and hasattr(value, "_mask") and np.ma.is_masked(value)


def as_array(leaf: object) -> Array:
    """A Python scalar or an array as an array. NumPy's own strings drop trailing NULs."""
    return np.array(leaf, object) if type(leaf) in (bytes, str) else np.asanyarray(leaf)


def as_plain(leaf: _T) -> _T:
    """A checked leaf as the plain type that was checked, which NumPy and TensorFlow read alike.

    An array is in native byte order and of no subclass, and a variable of Keras 3 is a tensor.
    """
    if isinstance(leaf, np.ndarray):
        if type(leaf) is not np.ndarray and has_masked_elements(leaf):
            raise TypeError(MASKED)
        array = np.asarray(leaf)
        native = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
        return native  # type: ignore[return-value]
    if isinstance(getattr(leaf, "dtype", None), str) and is_tensor(leaf):
        return tf.convert_to_tensor(leaf)
    return leaf


def is_dataset(node: object) -> bool:
    return is_loaded() and isinstance(node, tf.data.Dataset)


def has_element_spec(node: object) -> bool:
    """Whether it is a dataset, or the spec of one."""
    return is_loaded() and isinstance(node, (tf.data.Dataset, tf.data.DatasetSpec))
