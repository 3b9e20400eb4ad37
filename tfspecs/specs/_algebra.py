"""Specs from values and from other specs. Results are always TensorFlow's specs."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, tf, unconverted
from tfspecs._types import Shape
from tfspecs.nest import flatten
from tfspecs.nest._interface import map_leaves
from tfspecs.specs._any_spec import (
    bounds_of,
    holds_text,
    make_tensor_spec,
    make_text_tensor_spec,
    map_specs,
    text_limits,
)
from tfspecs.specs._describe import DENSE, RAGGED, SPARSE, Leaf, describe, dims, show_shape
from tfspecs.specs._dtypes import STRING, as_dtype, is_real
from tfspecs.specs._replicas import per_replica


def _like(source: Any, leaf: Leaf, shape: Shape | None, dtype: Any, bounds: Any, name: Any) -> Any:
    """A spec of `leaf`'s form. A ragged one gains or loses partitions with outer dims."""
    if isinstance(source, classes.TypeSpec) and holds_text(source) and dtype == STRING:
        return make_text_tensor_spec(shape, name, text_limits(source))
    if leaf.form == DENSE:
        return make_tensor_spec(shape, dtype, bounds, name)
    if leaf.form == SPARSE:
        return tf.SparseTensorSpec(shape, dtype)
    ragged_rank = leaf.ragged_rank + len(shape or ()) - len(leaf.shape or ())
    if leaf.form is None:
        raise TypeError(f"expected a spec, found {type(source).__name__}")
    if ragged_rank < 0 or shape == ():
        return make_tensor_spec(shape, dtype, bounds, name)
    return tf.RaggedTensorSpec(shape, dtype, ragged_rank, leaf.splits)


def _inner(shape: Shape | None, outer_rank: int) -> Shape | None:
    if shape is not None and len(shape) < outer_rank:
        raise ValueError(f"shape {show_shape(shape)} has fewer than {outer_rank} dims to remove")
    return None if shape is None else shape[outer_rank:]


def as_rank(rank: Any, name: str = "outer_rank") -> int:
    if not hasattr(rank, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(rank).__name__}")
    if operator.index(rank) < 0:
        raise ValueError(f"{name} must not be negative, but is {rank}")
    return operator.index(rank)


@per_replica
def spec_of(values: Any, outer_rank: int = 0) -> Any:
    """The specs of these values, less their first `outer_rank` dims.

    A Python scalar gets the dtype that TensorFlow would give it.

    >>> spec_of({"a": np.zeros((32, 3), np.float32)}, outer_rank=1)
    {'a': TensorSpec(shape=(3,), dtype=FLOAT32, name=None)}
    """
    outer_rank = as_rank(outer_rank)

    def one(value: Any) -> Any:
        leaf = describe(value)
        if leaf.dtype is None:
            what = getattr(value, "dtype", type(value).__name__)
            raise TypeError(f"{what} has no spec: a leaf must be a tensor, an array or a scalar")
        shape = dims(value.shape) if leaf.form == RAGGED and leaf.shape else leaf.shape
        return _like(value, leaf, _inner(shape, outer_rank), leaf.dtype, None, None)

    return map_leaves(one, values)


@unconverted
def add_outer_dims(specs: Any, outer_dims: Sequence[int | None] | int) -> Any:
    """The specs with `outer_dims` in front of each shape. None is an unknown size.

    >>> add_outer_dims(tf.TensorSpec([3]), [None, 2]).shape
    TensorShape([None, 2, 3])
    """
    outer = dims(tf.TensorShape(outer_dims))
    return map_specs(lambda spec: with_outer_dims(spec, outer), specs)


def with_outer_dims(spec: Any, outer: Shape) -> Any:
    leaf = describe(spec)
    shape = None if leaf.shape is None else outer + leaf.shape
    return _like(spec, leaf, shape, leaf.dtype, bounds_of(spec), getattr(spec, "name", None))


@unconverted
def remove_outer_dims(specs: Any, outer_rank: int = 1) -> Any:
    """The specs less their first dims. Bounds that vary along those become the widest.

    >>> remove_outer_dims(tf.TensorSpec([8, 3])).shape
    TensorShape([3])
    """
    outer_rank = as_rank(outer_rank)
    return map_specs(lambda spec: without_outer_dims(spec, outer_rank), specs)


def without_outer_dims(spec: Any, outer_rank: int) -> Any:
    leaf, bounds = describe(spec), bounds_of(spec)
    shape = _inner(leaf.shape, outer_rank)
    if bounds is not None and shape is not None:
        low, high = bounds
        bounds = (_reduced(np.min, low, len(shape)), _reduced(np.max, high, len(shape)))
    return _like(spec, leaf, shape, leaf.dtype, bounds, getattr(spec, "name", None))


def _reduced(reduce: Any, bound: Any, rank: int) -> Any:
    return reduce(bound, axis=tuple(range(bound.ndim - rank))) if bound.ndim > rank else bound


@unconverted
def with_dtype(specs: Any, dtype: Any) -> Any:
    """The specs with another dtype. Bounds are clipped to what it can hold.

    >>> int(with_dtype(tfspecs.BoundedTensorSpec([], tf.int32, -1, 300), tf.uint8).maximum)
    255
    """
    dtype = as_dtype(dtype)
    return map_specs(lambda spec: with_other_dtype(spec, dtype), specs)


def with_other_dtype(spec: Any, dtype: Any) -> Any:
    if type(spec) is classes.TensorSpec:
        return tf.TensorSpec(spec.shape, dtype, spec.name)
    leaf, bounds = describe(spec), bounds_of(spec)
    if bounds is not None and leaf.dtype != dtype:
        is_kept = is_real(dtype) and is_real(leaf.dtype)
        bounds = (clipped(bounds[0], dtype), clipped(bounds[1], dtype)) if is_kept else None
    return _like(spec, leaf, leaf.shape, dtype, bounds, getattr(spec, "name", None))


def clipped(bound: Any, dtype: Any) -> Any:
    """`bound` as an array of `dtype`, without wrapping round. Floats keep infinities."""
    dtype = as_dtype(dtype)
    low, high = dtype.limits

    def clip(number: Any) -> Any:
        # Python's numbers compare exactly, whatever their types and sizes.
        is_kept = dtype.is_floating and abs(number) == math.inf
        return number if is_kept else min(max(number, low), high)

    bound = np.asarray(bound)
    if bound.ndim == 0:
        return np.array(clip(bound.item()), dtype.as_numpy_dtype)
    distinct, places = np.unique(bound, return_inverse=True)
    converted = np.array([clip(number) for number in distinct.tolist()], dtype.as_numpy_dtype)
    return converted[places].reshape(bound.shape)


@unconverted
def nbytes(specs: Any) -> int:
    """The bytes that one item takes. A leaf with no fixed size is a ValueError.

    >>> nbytes({"a": tf.TensorSpec([3], tf.float32), "b": tf.TensorSpec([], tf.int64)})
    20
    """

    def one(spec: Any) -> int:
        size = fixed_bytes(describe(spec))
        if size is None:
            raise ValueError(
                "a string, sparse or ragged leaf, or an unknown dim, has no fixed size"
            )
        return size

    return sum(flatten(map_specs(one, specs)))


def fixed_bytes(leaf: Leaf) -> int | None:
    if leaf.form in (SPARSE, RAGGED) or leaf.shape is None or None in leaf.shape:
        return None
    if not (is_real(leaf.dtype) or leaf.dtype.is_complex):
        return None
    return math.prod(size or 0 for size in leaf.shape) * leaf.dtype.size
