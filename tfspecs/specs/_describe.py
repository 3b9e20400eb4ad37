"""What is known of one leaf, be it a value or a spec: its form, dtype and shape."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, Final, Literal, NamedTuple

import numpy as np

from tfspecs._tensorflow import classes, private
from tfspecs._types import PythonScalar, RaggedTensor, Shape
from tfspecs.specs._dtypes import INT64, DType, dtype_of, scalar_dtype
from tfspecs.specs._replicas import divert_per_replica
from tfspecs.specs._values import NUMPY, SCALARS, has_masked_elements, is_placeholder, is_symbolic

Form = Literal["dense", "sparse", "ragged"]
DENSE: Final = "dense"
SPARSE: Final = "sparse"
RAGGED: Final = "ragged"
#: The size of a ragged dim whose rows are known to differ in length.
UNEVEN = -2


class Leaf(NamedTuple):
    """A form of None is "not an array at all" in a value, and "anything" in a spec."""

    form: Form | None
    dtype: DType | None  # None if no spec can have its dtype.
    shape: Shape | None
    scalar: PythonScalar | None = None  # A Python scalar takes any dtype that holds it.
    ragged_rank: int = 0
    splits: DType | None = None  # The dtype of a ragged leaf's row splits.


ANYTHING = Leaf(None, None, None)
_leaf = functools.partial(tuple.__new__, Leaf)  # Twice as fast as calling the class.


def describe(value: Any) -> Leaf:
    """Describes a value or a spec. Runs no op in a graph."""
    cls = type(value)
    if cls is classes.EagerTensor:
        return _leaf((DENSE, dtype_of(value.dtype), private.eager_shape(value), None, 0, None))
    if cls is classes.TensorSpec or cls is classes.BoundedTensorSpec:
        shape = None if value.shape.rank is None else tuple(value.shape.as_list())
        return _leaf((DENSE, dtype_of(value.dtype), shape, None, 0, None))
    if isinstance(value, NUMPY):
        if cls is not np.ndarray and has_masked_elements(value):
            return Leaf(DENSE, None, value.shape)
        return _leaf((DENSE, dtype_of(value.dtype), value.shape, None, 0, None))
    if isinstance(value, SCALARS):
        return Leaf(DENSE, scalar_dtype(value), (), value)
    if not hasattr(value, "shape") or not hasattr(value, "dtype"):
        divert_per_replica(value)
        return ANYTHING
    if is_placeholder(value):
        return _describe_placeholder(value)
    shape, dtype = value.shape, dtype_of(value.dtype)
    if type(shape) is tuple or shape is None:  # An array spec, or another library's array.
        return Leaf(DENSE, dtype, shape)
    shape = None if getattr(shape, "rank", 0) is None else dims(shape)
    if isinstance(value, classes.RaggedTensorSpec):
        return Leaf(RAGGED, dtype, shape, None, value.ragged_rank, dtype_of(value.row_splits_dtype))
    if isinstance(value, classes.RaggedTensor):
        if shape is not None and not is_symbolic(value):
            shape = _with_row_lengths(value, shape)
        return Leaf(RAGGED, dtype, shape, None, value.ragged_rank, dtype_of(value.row_splits.dtype))
    is_sparse = isinstance(value, (classes.SparseTensor, classes.SparseTensorSpec))
    return Leaf(SPARSE if is_sparse else DENSE, dtype, shape)


def _describe_placeholder(value: Any) -> Leaf:
    if hasattr(value, "type_spec"):  # Keras 2.
        return describe(value.type_spec)
    dtype, shape = dtype_of(value.dtype), tuple(value.shape)
    if not getattr(value, "ragged", False):
        return Leaf(SPARSE if value.sparse else DENSE, dtype, shape)
    last_unknown = max((axis for axis, size in enumerate(shape) if size is None), default=0)
    ragged_rank = getattr(value, "ragged_rank", None) or max(last_unknown, 1)
    splits = dtype_of(getattr(value, "row_splits_dtype", None) or INT64)
    return Leaf(RAGGED, dtype, shape, None, ragged_rank, splits)


def dims(shape: Iterable[int | None]) -> Shape:
    """A shape of known rank as a tuple."""
    return tuple(shape.as_list() if isinstance(shape, classes.TensorShape) else shape)


def _with_row_lengths(ragged: RaggedTensor, shape: Shape) -> Shape:
    """`shape` with the one length of the rows of each ragged dim, or UNEVEN."""
    sizes = list(shape)
    for axis, splits in enumerate(ragged.nested_row_splits, 1):
        lengths = np.unique(np.diff(splits.numpy()))
        if lengths.size:
            sizes[axis] = int(lengths[0]) if lengths.size == 1 else UNEVEN
    return tuple(sizes)


def show_shape(shape: Iterable[object] | None) -> str:
    if shape is None:
        return "unknown rank"
    return f"[{', '.join('ragged' if size == UNEVEN else str(size) for size in shape)}]"
