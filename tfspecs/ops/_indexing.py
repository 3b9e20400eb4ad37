"""Picking and replacing rows, by their indices or by a mask."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfspecs._tensorflow import classes, tf
from tfspecs._types import Array, Dense, Nest, Operand, Path, Size, Tensor
from tfspecs.checks._assertions import ShapeTest, after_assertions, runtime_shape, shapes_agree
from tfspecs.nest._alike import flatten_all
from tfspecs.nest._errors import map_flat
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.ops import _dense
from tfspecs.ops._arguments import as_elements, as_indices
from tfspecs.ops._operands import (
    are_like_eager_tensors,
    as_operands,
    require_alike,
    require_same_outer_dims,
)
from tfspecs.ops._reshape import with_shape
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._describe import describe
from tfspecs.specs._outer_axes import rearrange
from tfspecs.specs._replicas import per_replica


@per_replica
def gather(values: Nest, indices: int | Sequence[object] | Dense, axis: int = 0) -> Nest:
    """Gives the rows at `indices` along an outer dim.

    Args:
        values: a nest whose leaves share their dims up to and including `axis`.
        indices: integers of any shape, which takes the place of `axis` in the result.
            Negative ones count from the end. One that is out of range is an error.
        axis: the outer dim to index, counted from 0.

    >>> gather({"a": np.array([10, 20, 30])}, [2, 0])
    {'a': array([30, 10])}
    """
    axis = as_rank(axis, "axis")
    structure, leaves = flatten_with_structure(values)
    if not leaves:
        return structure.pack([])
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    chosen = as_indices(indices, sizes[axis])

    def gather_leaf(leaf: Operand) -> Operand:
        return rearrange(lambda dense: _dense.take(dense, chosen, axis), [leaf], [axis + 1])

    return structure.pack(map_flat(structure, gather_leaf, leaves))


@per_replica
def scatter(
    values: Nest, indices: Sequence[Size] | Array | Tensor, updates: Nest, axis: int = 0
) -> Nest:
    """Gives a copy of `values` in which the rows at `indices` are replaced.

    Args:
        values: a nest whose leaves share their dims up to and including `axis`.
        indices: a vector of integers. Negative ones count from the end. If an index is
            repeated, its last update is used.
        updates: a nest like `values`, with one row along `axis` for each index.
        axis: the outer dim to index, counted from 0.

    >>> scatter({"a": np.array([10, 20, 30])}, [2], {"a": np.array([7])})
    {'a': array([10, 20,  7])}
    """
    axis = as_rank(axis, "axis")
    structure, (leaves, new_leaves) = flatten_all([values, updates], ("values", "updates"))
    if not leaves:
        return structure.pack([])
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    chosen = as_indices(indices, sizes[axis])
    if len(chosen.shape) != 1:
        raise ValueError("indices must be a vector, with one index for each row of updates")
    before = [size if isinstance(size, int) else None for size in sizes[:axis]]
    new_leaves, new_sizes = require_same_outer_dims(
        structure, new_leaves, (*before, chosen.shape[0])
    )
    sources = _source_rows(chosen, sizes[axis], new_sizes[axis])

    def replace_rows(old: Dense, new: Dense) -> Dense:
        return _dense.take(_dense.concat([old, new], axis), sources, axis)

    def scatter_leaf(path: Path, old: Operand, new: Operand) -> Operand:
        require_alike(path, [old, new], free=axis)
        return with_shape(rearrange(replace_rows, [old, new], [axis + 1] * 2), old.shape)

    return structure.pack(map_flat(structure, scatter_leaf, structure.paths, leaves, new_leaves))


def _source_rows(indices: Array | Tensor, size: Size, count: Size) -> Dense:
    """For each row of the result, its place among the `size` old rows and then `count` new ones."""
    if _dense.is_numpy(indices) and isinstance(size, int) and isinstance(count, int):
        sources = np.arange(size)
        np.maximum.at(sources, indices, size + np.arange(count))
        return sources
    new = size + tf.range(count, dtype=tf.int64)
    condition = tf.equal(tf.size(indices), tf.size(new))
    test = ShapeTest(condition, ("indices",), ("updates must have one row for each index",))
    with tf.control_dependencies([test.as_assertion()]):
        latest = tf.math.unsorted_segment_max(new, indices, size)
    return tf.maximum(latest, tf.range(size, dtype=tf.int64))


@per_replica
def where(condition: bool | Sequence[object] | Dense, if_true: Nest, if_false: Nest) -> Nest:
    """Takes each row from one of two nests. Nothing is cast or broadcast.

    Args:
        condition: booleans in the shape of the nests' outer dims. A scalar picks a whole nest.
        if_true: the nest that gives the rows where `condition` is true.
        if_false: a nest of the same structure, dtypes and shapes, which gives the other rows.

    >>> where([True, False], {"a": np.ones((2, 2), int)}, {"a": np.zeros((2, 2), int)})["a"]
    array([[1, 1],
           [0, 0]])
    """
    mask = as_elements(condition, "condition", "booleans")
    structure, branches = flatten_all([if_true, if_false], ("if_true", "if_false"))
    outer = describe(mask).shape or ()
    if not outer and structure.num_leaves:  # Only then can a leaf be a Python number.
        branches = list(map(list, zip(*map_flat(structure, as_operands, zip(*branches)))))
    branches = [
        require_same_outer_dims(structure, leaves, outer, ("condition", mask))[0]
        for leaves in branches
    ]
    pick, rank = _dense.RowPicker(mask), len(outer)

    def pick_rows(path: Path, first: Operand, second: Operand) -> Operand:
        if not are_like_eager_tensors([first, second]):
            require_alike(path, [first, second])
            first = _require_no_broadcast(path, first, second, rank)
        return rearrange(pick, [first, second], [rank, rank])

    return structure.pack(map_flat(structure, pick_rows, structure.paths, *branches))


def _require_no_broadcast(path: Path, first: Operand, second: Operand, rank: int) -> Operand:
    """`first`. If the trace does not know the inner dims, it waits for a test that they agree."""
    shapes = [describe(leaf).shape for leaf in (first, second)]
    if isinstance(first, classes.SPARSE_OR_RAGGED) or all(
        shape is not None and None not in shape[rank:] for shape in shapes
    ):
        return first
    first_shape, second_shape = runtime_shape(first), runtime_shape(second)
    message = (f"{show_path(path)}: the two branches differ in shape:", first_shape, second_shape)
    test = ShapeTest(shapes_agree(first_shape, second_shape, is_whole=True), path, message)
    return after_assertions([test.as_assertion()], [tf.convert_to_tensor(first)])[0]
