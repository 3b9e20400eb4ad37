"""From specs to values: `zeros` and `sample`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, tf, unconverted
from tfspecs.specs._any_spec import bounds_of, map_specs, text_limits
from tfspecs.specs._array_spec import TextLimits
from tfspecs.specs._describe import RAGGED, SPARSE, Leaf, describe
from tfspecs.specs._outer_axes import uniform_rows, unravel
from tfspecs.specs._outer_dims import OuterDims
from tfspecs.specs._random import RandomStream
from tfspecs.specs._values import is_symbolic

_LONGEST_ROW = 4
_LONGEST_TEXT = 32  # Over the least length.
_MOST_SPARSE_ENTRIES = 1000


@unconverted
def zeros(specs: Any, outer_dims: Any = ()) -> Any:
    """Zeros for each spec, whatever its bounds. Array specs give NumPy arrays.

    Strings are empty, sparse tensors have no entry and ragged rows have length 0.
    `outer_dims` may be a tensor, or hold some.

    >>> zeros({"a": tf.TensorSpec([2], tf.int32)}, [1])["a"].numpy()
    array([[0, 0]], dtype=int32)
    """
    outer = OuterDims(outer_dims)

    def one(spec: Any) -> Any:
        if isinstance(spec, classes.TypeSpec) or not outer.is_static:
            return zero_tensor(spec, outer)
        empty = getattr(spec, "string_type", bytes)() if spec.dtype == object else 0
        array = np.zeros(outer.before(describe(spec)), spec.dtype)
        return np.full_like(array, empty) if spec.dtype == object else array

    return map_specs(one, specs)


def zero_tensor(spec: Any, outer: OuterDims) -> Any:
    leaf = describe(spec)
    if leaf.form == RAGGED:
        return _ragged(spec, leaf, outer, lambda shape: tf.zeros(shape, tf.int64), tf.zeros)
    shape = outer.before(leaf)
    if leaf.form != SPARSE:
        return tf.zeros(shape, leaf.dtype)
    rank = len(outer.as_list()) + len(leaf.shape or ())
    return tf.SparseTensor(tf.zeros([0, rank], tf.int64), tf.zeros([0], leaf.dtype), shape)


@unconverted
def sample(specs: Any, outer_dims: Any = (), *, seed: Any = None) -> Any:
    """Random values, uniform within each spec's inclusive bounds, in one draw a leaf.

    A float with no bound on either side lies in [-1, 1]. With one bound `b`, it lies
    within `max(1, abs(b))` of it. Array specs give NumPy arrays.

    Args:
        specs: a nest of specs.
        outer_dims: sizes to put in front of each shape; may be a tensor, or hold some.
        seed: an integer, a pair of them or a tensor of either. One seed always gives the
            same values. Without it, the draw follows `tf.random.set_seed`.

    >>> spec = tfspecs.BoundedTensorSpec([2], tf.int32, [0, 10], [1, 11])
    >>> tfspecs.contains(sample(spec, [100], seed=0), spec)
    True
    """
    outer, stream = OuterDims(outer_dims), RandomStream.from_seed(seed)

    def one(spec: Any) -> Any:
        value = sample_tensor(spec, bounds_of(spec), outer, stream)
        if isinstance(spec, classes.TypeSpec) or is_symbolic(value):
            return value
        array = np.asarray(value.numpy(), value.dtype.as_numpy_dtype)
        if getattr(spec, "string_type", None) is str:
            array = array.astype(str)
        return array.astype(spec.dtype)

    return map_specs(one, specs)


def sample_tensor(spec: Any, bounds: Any, outer: OuterDims, stream: RandomStream) -> Any:
    leaf = describe(spec)
    if leaf.form == RAGGED:
        return _ragged(
            spec,
            leaf,
            outer,
            lambda shape: stream.draw(shape, tf.int64, (0, _LONGEST_ROW)),
            lambda shape, dtype: stream.draw(shape, dtype, bounds),
        )
    shape = outer.before(leaf)
    if leaf.form == SPARSE:
        return _sample_sparse(leaf, shape, bounds, stream)
    if limits := text_limits(spec):
        return _sample_text(shape, limits, stream)
    if bounds is not None and leaf.shape is not None:
        bounds = [_fitted(bound, leaf.shape) for bound in bounds]
    return stream.draw(shape, leaf.dtype, bounds)


def _fitted(bound: Any, shape: Any) -> Any:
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


def _sample_text(shape: Any, limits: TextLimits, stream: RandomStream) -> Any:
    shortest, longest = limits.min_length, min(limits.max_length, limits.min_length + _LONGEST_TEXT)
    lengths = stream.draw(shape, tf.int64, (shortest, longest))
    grid = tf.concat([tf.convert_to_tensor(shape, tf.int64), [longest]], 0)
    picks = stream.draw(grid, tf.int64, (0, len(limits.characters) - 1))
    characters = tf.gather(list(limits.characters), picks)
    return tf.strings.reduce_join(tf.where(tf.sequence_mask(lengths, longest), characters, ""), -1)


def _sample_sparse(leaf: Leaf, shape: Any, bounds: Any, stream: RandomStream) -> Any:
    sizes = tf.convert_to_tensor(shape, tf.int64)
    total = tf.reduce_prod(sizes)
    count = tf.minimum((total + 3) // 4, _MOST_SPARSE_ENTRIES)
    places = stream.draw([count], tf.int64, (0, tf.int64.max)) % tf.maximum(total, 1)
    places = tf.unique(tf.sort(places)).y
    indices = unravel(places, sizes)
    return tf.SparseTensor(indices, stream.draw(tf.shape(places), leaf.dtype, bounds), shape)


def _ragged(
    spec: Any,
    leaf: Leaf,
    outer: OuterDims,
    lengths: Callable[[list[Any]], Any],
    elements: Callable[[list[Any], Any], Any],
) -> Any:
    """A value for a ragged spec, from `lengths(shape)` and `elements(shape, dtype)`."""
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
    value = elements([rows, *sizes[split:]], leaf.dtype)
    for rows, size, row_lengths in reversed(levels):
        if row_lengths is None:
            value = uniform_rows(value, size, rows)
        else:
            value = tf.RaggedTensor.from_row_lengths(value, row_lengths, validate=False)
    return value.with_row_splits_dtype(spec.row_splits_dtype) if levels else value
