"""Tests on a leaf's elements, written once for NumPy arrays and for graph tensors."""

from __future__ import annotations

from typing import Any, Union

import numpy as np

from tfspecs._tensorflow import classes, tf
from tfspecs._types import Array, Tensor
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import Fault
from tfspecs.nest._paths import shorten
from tfspecs.specs._any_spec import bounds_of, is_spec
from tfspecs.specs._dense_math import cast, first_false
from tfspecs.specs._describe import DENSE, Leaf, show_shape
from tfspecs.specs._dtypes import INT64, as_dtype, is_real
from tfspecs.specs._values import NUMPY, as_plain, is_placeholder, is_symbolic

#: A leaf's elements: an array if they are known now, or a dense tensor of a graph.
Elements = Union[Array, Tensor]


def stands_for_a_value(leaf: object) -> bool:
    """Whether a leaf among the values is a spec or a `keras.Input`, and so has no elements."""
    if isinstance(leaf, NUMPY) or type(leaf) is classes.EagerTensor:
        return False
    return isinstance(leaf, classes.TypeSpec) or is_placeholder(leaf) or is_spec(leaf)


def elements(value: Any) -> Elements:
    """The stored elements: an array if they are known now, else a dense tensor."""
    value = as_plain(value)
    if isinstance(value, classes.SparseTensor):
        value = value.values
    elif isinstance(value, classes.RaggedTensor):
        value = value.flat_values
    if not is_symbolic(value):
        return np.asarray(value)
    known = tf.get_static_value(value) if tf.is_symbolic_tensor(value) else None
    return value if known is None else np.asarray(known)


def show_element(array: Array, index: tuple[int, ...]) -> str:
    return f"{array[index]!s}" + (f" at index {show_shape(index)}" if index else "")


def has_bounds_to_check(pair: Pair, value: Leaf, spec: Leaf) -> bool:
    is_comparable = value.form == DENSE and is_real(value.dtype) and is_real(spec.dtype)
    return is_comparable and bool(bounds_of(pair.spec)) and not stands_for_a_value(pair.value)


def within(array: Any, spec: Any) -> Elements:
    """Which elements lie within the spec's inclusive bounds. NaN does not."""
    low, high = np.asarray(spec.minimum), np.asarray(spec.maximum)
    dtype = as_dtype(spec.dtype)
    if dtype.is_bool:
        array, low, high = (cast(part, INT64) for part in (array, low, high))
    elif dtype.is_floating:
        array = cast(array, dtype)  # The float64 0.1 is below the float32 0.1.
    with np.errstate(invalid="ignore"):
        return (array >= low) & (array <= high)


def show_bounds(
    spec: object, index: tuple[int, ...] | None = None, shape: tuple[int, ...] = ()
) -> str:
    """The bounds of the element at `index` in an array of `shape`, or all of them."""
    bounds = bounds_of(spec) or ()
    if index is not None:
        return "[{!s}, {!s}]".format(*(np.broadcast_to(bound, shape)[index] for bound in bounds))
    texts = (
        " ".join(np.array2string(bound, threshold=6, formatter={"all": str}).split())
        for bound in bounds
    )
    return shorten("[{}, {}]".format(*texts), 100)


def bounds_fault(pair: Pair, array: Array) -> Fault | None:
    """The fault that names the first element out of bounds, if there is one."""
    mask = np.asarray(within(array, pair.spec))
    if mask.all():
        return None
    index, array = first_false(mask), np.broadcast_to(array, mask.shape)
    if array[index] != array[index]:
        hint = "NaN is within no bounds: look for 0/0, a log of a negative or a diverged network"
    else:
        hint = (
            f"{mask.size - np.count_nonzero(mask)} of {mask.size} elements out of bounds: clip"
            " them with tfspecs.project, or widen the spec's bounds"
        )
    expected = f"values in {show_bounds(pair.spec, index, mask.shape)}"
    return Fault(pair.path, "bounds", expected, show_element(array, index), hint)
