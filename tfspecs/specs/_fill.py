"""From specs to values: `zeros` and `sample`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tfspecs._tensorflow import classes, executing_eagerly, tf, to_tensor, unconverted
from tfspecs._types import Array, Dense, Nest, Operand, Path, Size, SparseTensor, Spec, Tensor
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._allowed import draw_allowed
from tfspecs.specs._any_spec import (
    bounds_of,
    choices_of,
    fitted_bound,
    holds_text,
    map_specs,
    own_choices,
    text_limits,
)
from tfspecs.specs._dense_math import cast
from tfspecs.specs._describe import RAGGED, SPARSE, Leaf, describe
from tfspecs.specs._dtypes import INT64, as_dtype
from tfspecs.specs._masks import masks_by_path, read_mask
from tfspecs.specs._one_hot import row_dims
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
def sample(specs: Nest, outer_dims: object = (), *, seed: object = None, mask: Nest = None) -> Nest:
    """Random values, uniform within each spec's inclusive bounds.

    A float with no bound on either side lies in [-1, 1]. With one bound `b`, it lies
    within `max(1, abs(b))` of it. Array specs give NumPy arrays and need no TensorFlow, but
    inside a `tf.function` they give tensors.

    - Each leaf is one vectorised draw, independent across elements. An integer is 64 random bits
      modulo its range, which is a visible bias only for ranges above about 2^60.
    - A seed gives the same values eagerly, in a graph and under XLA, where a float64 may differ in
      its last bit. Give each forked worker a seed of its own.
    - TensorFlow flushes subnormal floats to 0, so bounds that allow nothing else cannot be met.
    - Ragged rows have up to 4 items, and a sparse tensor up to 1,000 entries.

    Args:
        specs: a nest of specs.
        outer_dims: sizes to put in front of each shape. It may be a tensor, or hold some.
        seed: an integer, a pair of them or a tensor of either. One seed always gives the
            same values, as arrays or as tensors. Without it, the values follow
            `tf.random.set_seed` if TensorFlow has been imported, and else `np.random.seed`.
        mask: for each discrete leaf that it restricts, bools or 0 and 1, with one entry for each
            value from the minimum to the maximum. The draw is uniform among the allowed ones.
            With outer dims, each row has its own mask. A row that allows nothing is an error.

    >>> spec = tfspecs.BoundedTensorSpec([2], tf.int32, [0, 10], [1, 11])
    >>> tfspecs.contains(sample(spec, [100], seed=0), spec)
    True
    >>> move = {"move": tfspecs.BoundedArraySpec([], np.int64, 1, 3)}
    >>> sample(move, [2], mask={"move": np.int8([[0, 0, 1], [1, 0, 0]])})
    {'move': array([3, 1])}
    """
    outer, stream = OuterDims(outer_dims), RandomStream.from_seed(seed)
    structure, masks = flatten_with_structure(specs)[0], masks_by_path(mask, specs)
    numbers = itertools.count()

    def sample_for(spec: Spec) -> Operand:
        number = next(numbers)
        if masks or own_choices(spec):
            path = structure.paths[number]
            if path in masks or own_choices(spec):
                return _sample_choices(spec, masks.get(path), path, outer, stream)
        if isinstance(spec, classes.TypeSpec) or not (outer.is_static and executing_eagerly()):
            return sample_tensor(spec, bounds_of(spec), outer, stream)
        array = _sample_dense(spec, describe(spec), bounds_of(spec), outer, stream.arrays)
        if array.dtype == object and (holds_text(spec) or np.dtype(spec.dtype).kind == "T"):
            array = array.astype(str)
        return array.astype(spec.dtype, copy=False)

    return map_specs(sample_for, specs)


def _sample_choices(
    spec: Spec, mask: object, path: Path, outer: OuterDims, stream: RandomStream
) -> Dense:
    """A sample for a leaf that a mask restricts, or that is one-hot."""
    choices, is_eager = choices_of(spec), executing_eagerly()
    own_rows = row_dims(spec, choices)
    shape = outer.before(describe(spec)._replace(shape=own_rows + choices.shape))
    sampler: UniformSampler[Any] = stream.arrays if is_eager else stream
    rows = [*outer.as_list(), *(size or 0 for size in own_rows)]
    allowed = read_mask(mask, choices, rows, path)
    if allowed is None:
        values = sampler.draw(shape, choices.dtype, choices.bounds)
    else:
        values = draw_allowed(sampler, shape, choices, allowed, path)
    if choices.is_one_hot:
        values = cast(choices.encode(values), as_dtype(spec.dtype))
    return to_tensor(values) if is_eager and isinstance(spec, classes.TypeSpec) else values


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
        bounds = [fitted_bound(np.asarray(bound), leaf.shape) for bound in bounds]
    return stream.draw(shape, leaf.dtype or spec.dtype, bounds)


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
