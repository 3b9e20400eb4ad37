"""From specs to values: `zeros` and `sample`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tfspecs._tensorflow import classes, executing_eagerly, tf, unconverted
from tfspecs._types import Array, Nest, Operand, Size, SparseTensor, Spec, Tensor
from tfspecs.specs._any_spec import bounds_of, holds_text, map_specs, text_limits
from tfspecs.specs._describe import RAGGED, SPARSE, Leaf, describe
from tfspecs.specs._dtypes import INT64, as_dtype
from tfspecs.specs._outer_axes import uniform_rows, unravel
from tfspecs.specs._outer_dims import OuterDims
from tfspecs.specs._random import RandomStream
from tfspecs.specs._uniform import DrawBounds, DrawShape, UniformSampler

_Values = TypeVar("_Values", Array, Tensor)

_LONGEST_ROW = 4
_MOST_SPARSE_ENTRIES = 1000


@unconverted
def zeros(specs: Nest, outer_dims: object = ()) -> Nest:
    """Zeros for each spec, whatever its bounds. Array specs give NumPy arrays.

    Strings are empty, sparse tensors have no entry and ragged rows have length 0.

    Args:
        specs: a nest of specs, with no unknown dim except the ragged ones.
        outer_dims: sizes to put in front of each shape. It may be a tensor, or hold some.
            If a size is known only when a graph runs, array specs give tensors too.

    >>> zeros({"a": tf.TensorSpec([2], tf.int32)}, [1])["a"].numpy()
    array([[0, 0]], dtype=int32)
    """
    outer = OuterDims(outer_dims)

    def zeros_for(spec: Spec) -> Operand:
        if isinstance(spec, classes.TypeSpec) or not outer.is_static:
            return zero_tensor(spec, outer)
        empty = getattr(spec, "string_type", bytes)() if spec.dtype == object else 0
        array = np.zeros(outer.before(describe(spec)), spec.dtype)
        return np.full_like(array, empty) if spec.dtype == object else array

    return map_specs(zeros_for, specs)


def zero_tensor(spec: Spec, outer: OuterDims) -> Operand:
    leaf = describe(spec)
    dtype = as_dtype(leaf.dtype or spec.dtype).tensorflow
    if leaf.form == RAGGED:
        return _ragged(
            leaf,
            outer,
            lambda shape: tf.zeros(shape, tf.int64),
            lambda shape: tf.zeros(shape, dtype),
        )
    shape = outer.before(leaf)
    if leaf.form != SPARSE:
        return tf.zeros(shape, dtype)
    rank = len(outer.as_list()) + len(leaf.shape or ())
    return tf.SparseTensor(tf.zeros([0, rank], tf.int64), tf.zeros([0], dtype), shape)


@unconverted
def sample(specs: Nest, outer_dims: object = (), *, seed: object = None) -> Nest:
    """Random values, uniform within each spec's inclusive bounds.

    A float with no bound on either side lies in [-1, 1]. With one bound `b`, it lies
    within `max(1, abs(b))` of it. Array specs give NumPy arrays and need no TensorFlow, but
    inside a `tf.function` they give tensors.

    Args:
        specs: a nest of specs.
        outer_dims: sizes to put in front of each shape. It may be a tensor, or hold some.
        seed: an integer, a pair of them or a tensor of either. One seed always gives the
            same values, as arrays or as tensors. Without it, the values follow
            `tf.random.set_seed` if TensorFlow has been imported, and else `np.random.seed`.

    >>> spec = tfspecs.BoundedTensorSpec([2], tf.int32, [0, 10], [1, 11])
    >>> tfspecs.contains(sample(spec, [100], seed=0), spec)
    True
    """
    outer, stream = OuterDims(outer_dims), RandomStream.from_seed(seed)

    def sample_for(spec: Spec) -> Operand:
        if isinstance(spec, classes.TypeSpec) or not (outer.is_static and executing_eagerly()):
            return sample_tensor(spec, bounds_of(spec), outer, stream)
        array = _sample_dense(spec, describe(spec), bounds_of(spec), outer, stream.arrays)
        if array.dtype == object and (holds_text(spec) or np.dtype(spec.dtype).kind == "T"):
            array = array.astype(str)
        return array.astype(spec.dtype, copy=False)

    return map_specs(sample_for, specs)


def sample_tensor(
    spec: Spec, bounds: DrawBounds, outer: OuterDims, stream: RandomStream
) -> Operand:
    leaf = describe(spec)
    if leaf.form == RAGGED:
        return _ragged(
            leaf,
            outer,
            lambda shape: stream.draw(shape, INT64, (0, _LONGEST_ROW)),
            lambda shape: stream.draw(shape, leaf.dtype, bounds),
        )
    if leaf.form == SPARSE:
        return _sample_sparse(leaf, outer.before(leaf), bounds, stream)
    return _sample_dense(spec, leaf, bounds, outer, stream)


def _sample_dense(
    spec: Spec, leaf: Leaf, bounds: DrawBounds, outer: OuterDims, stream: UniformSampler[_Values]
) -> _Values:
    shape = outer.before(leaf)
    if limits := text_limits(spec):
        return stream.draw_text(shape, limits)
    if bounds is not None:
        bounds = [_fitted(np.asarray(bound), leaf.shape) for bound in bounds]
    return stream.draw(shape, leaf.dtype or spec.dtype, bounds)


def _fitted(bound: Array, shape: Any) -> Array:
    """`BoundedTensorSpec` accepts a bound that would broadcast the value to a larger shape."""
    if bound.ndim == 0:
        return bound
    if bound.size == 1:
        return bound.reshape(())
    lead = bound.ndim - len(shape)
    if lead > 0 and math.prod(bound.shape[:lead]) == 1:
        bound = bound.reshape(bound.shape[lead:])
    if np.broadcast_shapes(bound.shape, shape) != shape:
        raise ValueError(f"bounds of shape {list(bound.shape)} exceed the shape {list(shape)}")
    return bound


def _sample_sparse(
    leaf: Leaf, shape: DrawShape, bounds: DrawBounds, stream: RandomStream
) -> SparseTensor:
    sizes = tf.convert_to_tensor(shape, tf.int64)
    total = tf.reduce_prod(sizes)
    count = tf.minimum((total + 3) // 4, _MOST_SPARSE_ENTRIES)
    places = stream.draw([count], tf.int64, (0, tf.int64.max)) % tf.maximum(total, 1)
    places = tf.unique(tf.sort(places)).y
    indices = unravel(places, sizes)
    return tf.SparseTensor(indices, stream.draw(tf.shape(places), leaf.dtype, bounds), shape)


def _ragged(
    leaf: Leaf,
    outer: OuterDims,
    lengths: Callable[[list[Size]], Tensor],
    elements: Callable[[list[Size]], Tensor],
) -> Operand:
    """A value for a ragged spec, from `lengths(shape)` and `elements(shape)`."""
    if leaf.shape is None or None in leaf.shape[leaf.ragged_rank + 1 :]:
        raise ValueError("cannot make a ragged value unless its dense dims are known")
    sizes: list[Any] = [*outer.as_list(), *leaf.shape]
    split = len(sizes) - len(leaf.shape) + leaf.ragged_rank + 1
    rows = lengths([]) if sizes[0] is None else sizes[0]
    levels = []
    for size in sizes[1:split]:
        row_lengths = lengths([rows]) if size is None else None
        levels.append((rows, size, row_lengths))
        rows = rows * size if row_lengths is None else tf.reduce_sum(row_lengths)
    value: Any = elements([rows, *sizes[split:]])
    for rows, size, row_lengths in reversed(levels):
        if row_lengths is None:
            value = uniform_rows(value, size, rows)
        else:
            value = tf.RaggedTensor.from_row_lengths(value, row_lengths, validate=False)
    return value.with_row_splits_dtype(as_dtype(leaf.splits).tensorflow) if levels else value
