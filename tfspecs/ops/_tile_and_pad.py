"""Lengthening an outer dim, with copies of its rows or with empty rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, tf
from tfspecs._types import Dense, Nest, Operand, RaggedTensor, Size, SparseTensor
from tfspecs.checks._assertions import after_assertions
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.ops import _dense
from tfspecs.ops._arguments import as_count
from tfspecs.ops._operands import require_same_outer_dims
from tfspecs.ops._reshape import with_shape
from tfspecs.specs import spec_of, zeros
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._dense_math import assertion
from tfspecs.specs._outer_axes import rearrange, size_vector
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._values import is_symbolic


@per_replica
def tile(values: Nest, times: Size) -> Nest:
    """Repeats each row. Its copies are adjacent, as with TF-Agents' `tile_batch`.

    Args:
        values: a nest whose leaves share their first dim.
        times: how many times each row is in the result.

    >>> tile({"a": np.array([1, 2])}, 2)
    {'a': array([1, 1, 2, 2])}
    """
    times = as_count(times, "times")
    structure, leaves = flatten_with_structure(values)
    leaves, (rows,) = require_same_outer_dims(structure, leaves, 1)
    return structure.pack(map_flat(structure, lambda leaf: tile_leaf(leaf, times, rows), leaves))


def tile_leaf(leaf: Operand, times: Size, rows: Size) -> Operand:
    return rearrange(lambda dense: _dense.repeat(dense, times, rows), [leaf], [1])


@per_replica
def pad(values: Nest, size: Size, axis: int = 0) -> tuple[Nest, Dense]:
    """Lengthens an outer dim. The new rows hold zeros or empty strings, or are empty.

    Args:
        values: a nest whose leaves share their dims up to and including `axis`.
        size: the new size of `axis`. A size that would cut rows off is an error.
        axis: the outer dim to lengthen, counted from 0.

    Returns:
        The padded nest, and a mask that is true for the original rows. The mask has the
        outer dims up to and including `axis`.

    >>> pad({"a": np.array([1, 2])}, 3)
    ({'a': array([1, 2, 0])}, array([ True,  True, False]))
    """
    axis, size = as_rank(axis, "axis"), as_count(size, "size")
    structure, leaves = flatten_with_structure(values)
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    count, message = size - sizes[axis], "cannot pad to fewer rows than there are"
    if not isinstance(count, int):
        (count,) = after_assertions([assertion(count >= 0, message)], [count])
    elif count < 0:
        raise ValueError(f"{message}: size is {size}, and axis {axis} has {sizes[axis]}")

    def pad_dense(leaf: Any, fill: int = 0) -> Dense:
        result = _dense.pad(leaf, count, axis, fill)
        if not is_symbolic(result):
            return result
        known = [*leaf.shape[:axis], size if isinstance(size, int) else None]
        return with_shape(result, tf.TensorShape(known) + leaf.shape[axis + 1 :])

    def pad_leaf(leaf: Operand) -> Operand:
        if isinstance(leaf, classes.SPARSE_OR_RAGGED):
            # The row numbers are padded with -1, which picks the empty row at the end.
            return rearrange(lambda rows: pad_dense(rows, -1), [leaf], [axis + 1], _with_empty_row)
        return pad_dense(leaf)

    if _dense.are_numpy(leaves):
        mask = np.ones(np.array(sizes), bool)
    else:
        mask = tf.ones(size_vector(sizes), tf.bool)
    return structure.pack(map_flat(structure, pad_leaf, leaves)), pad_dense(mask)


def _with_empty_row(rows: Operand) -> SparseTensor | RaggedTensor:
    if not isinstance(rows, classes.SparseTensor):
        return tf.concat([rows, zeros(spec_of(rows, 1), [1])], 0)
    shape = tf.concat([rows.dense_shape[:1] + 1, rows.dense_shape[1:]], 0)
    return with_shape(tf.SparseTensor(rows.indices, rows.values, shape), [None, *rows.shape[1:]])
