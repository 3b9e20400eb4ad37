"""The batch operations on nests of tensors. Arrays come back as tensors, as in TF-Agents."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tfspecs import ops
from tfspecs._tensorflow import classes, is_tensor, tensor_if_array, tf, unconverted
from tfspecs._types import Nest, Operand, Shaped, Tensor
from tfspecs.agents import composite
from tfspecs.agents.nest_utils._checks import flatten_with_outer_ranks
from tfspecs.agents.nest_utils._conversions import (
    as_tensor,
    in_native_order,
    require_in_range,
    require_unchanged,
)
from tfspecs.agents.nest_utils._structure import assert_same_structure
from tfspecs.checks._assertions import after_assertions
from tfspecs.checks._batched import flatten_like, outer_dims_of
from tfspecs.checks._checker import checker_for
from tfspecs.checks._fit import DTYPE, FORM
from tfspecs.nest import Structure
from tfspecs.nest._alike import flatten_all
from tfspecs.nest._errors import map_flat
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.ops._dense import RowPicker
from tfspecs.ops._operands import require_same_outer_dims
from tfspecs.ops._reshape import with_outer_sizes, with_shape
from tfspecs.ops._stack import unstack_leaves
from tfspecs.ops._tile_and_pad import tile_leaf
from tfspecs.specs._dense_math import assertion
from tfspecs.specs._describe import describe, show_shape
from tfspecs.specs._outer_axes import add_axis, size_vector, sizes_of
from tfspecs.specs._values import NUMPY


def _leaves_and_ranks(
    tensors: Nest, specs: Nest, default: int
) -> tuple[Structure, list[Operand], list[int]]:
    if specs is None:
        structure, leaves = flatten_with_structure(tensors)
        return structure, leaves, [default] * len(leaves)
    return flatten_with_outer_ranks(tensors, specs, (0, 1))


@unconverted
def batch_nested_tensors(tensors: Nest, specs: Nest = None) -> Nest:
    """Adds a batch axis to each leaf, or with `specs` to each leaf that has none.

    >>> batch_nested_tensors({"a": tf.zeros([3])}, {"a": tf.TensorSpec([3])})["a"].shape
    TensorShape([1, 3])
    """
    structure, leaves, ranks = _leaves_and_ranks(tensors, specs, 0)
    return structure.pack(
        map_flat(structure, lambda x, rank: x if rank else add_axis(as_tensor(x)), leaves, ranks)
    )


@unconverted
def unbatch_nested_tensors(tensors: Nest, specs: Nest = None) -> Nest:
    """Removes a batch axis of size 1 from each leaf, or with `specs` from each that has one.

    >>> unbatch_nested_tensors({"a": tf.zeros([1, 3])}, {"a": tf.TensorSpec([3])})["a"].shape
    TensorShape([3])
    """

    def unbatch_leaf(leaf: Operand, rank: int) -> Operand:
        return composite.squeeze(leaf, 0) if rank else leaf

    structure, leaves, ranks = _leaves_and_ranks(tensors, specs, 1)
    return structure.pack(map_flat(structure, unbatch_leaf, leaves, ranks))


def _batched_leaves(tensors: Nest, specs: Nest, verb: str) -> tuple[Structure, list[Operand]]:
    structure, leaves, ranks = flatten_with_outer_ranks(tensors, specs, (0, 1))
    if 0 in ranks:
        path = show_path(structure.paths[ranks.index(0)])
        raise ValueError(f"Can only {verb} tensors with a batch dimension, and {path} has none")
    return structure, list(map(as_tensor, leaves))


@unconverted
def split_nested_tensors(
    tensors: Nest, specs: Nest, num_or_size_splits: int | Sequence[int]
) -> list[Nest]:
    """Cuts the batch into that many nests, or into nests of those sizes.

    >>> parts = split_nested_tensors({"a": tf.zeros([2, 3])}, {"a": tf.TensorSpec([3])}, 2)
    >>> [part["a"].shape for part in parts]
    [TensorShape([1, 3]), TensorShape([1, 3])]
    """
    structure, leaves = _batched_leaves(tensors, specs, "split")
    if not leaves:
        return []
    if isinstance(num_or_size_splits, numbers.Integral) and all(
        isinstance(x, tf.SparseTensor) for x in leaves
    ):
        # Only sparse leaves may be cut into parts of unequal size.
        leaves = require_same_outer_dims(structure, leaves, 1)[0]
        parts = [tf.sparse.split(leaf, int(num_or_size_splits), 0) for leaf in leaves]
        return list(map(structure.pack, zip(*parts)))
    return ops.split(structure.pack(leaves), num_or_size_splits)


@unconverted
def unstack_nested_tensors(tensors: Nest, specs: Nest) -> list[Nest]:
    """A nest for each item of the batch.

    >>> items = unstack_nested_tensors({"a": tf.zeros([2, 3])}, {"a": tf.TensorSpec([3])})
    >>> [item["a"].shape for item in items]
    [TensorShape([3]), TensorShape([3])]
    """
    structure, leaves = _batched_leaves(tensors, specs, "unstack")
    return list(map(structure.pack, unstack_leaves(structure, leaves, 0)))


@unconverted
def stack_nested_tensors(tensors: Iterable[Nest], axis: int = 0) -> Nest:
    """`tf.stack` for each leaf of some like nests.

    >>> stack_nested_tensors([{"a": tf.zeros([3])}, {"a": tf.ones([3])}])["a"].shape
    TensorShape([2, 3])
    """

    def stack_column(column: tuple[Operand, ...]) -> Operand:
        if set(map(type, column)) == {classes.EagerTensor}:
            return tf.raw_ops.Pack(values=list(column), axis=axis)
        if isinstance(column[0], tf.SparseTensor):
            return ops.stack(column, axis)
        are_typed = all(isinstance(leaf, (*NUMPY, tf.Tensor)) for leaf in column)
        if are_typed and len({describe(leaf).dtype for leaf in column}) == 1:
            return tf.raw_ops.Pack(values=list(map(tensor_if_array, column)), axis=axis)
        # TensorFlow takes the dtype of the first tensor, or else that of the first leaf.
        require_in_range(column, getattr(next(filter(is_tensor, column), column[0]), "dtype", None))
        # Copies, since the result of stacking one array is built on its memory.
        copies = [x.copy() if isinstance(x, np.ndarray) else x for x in column]
        stacked = tf.stack(tuple(map(in_native_order, copies)), axis)
        require_unchanged(column, np.dtype(stacked.dtype.as_numpy_dtype))
        return stacked

    structure, rows = flatten_all(tensors)
    return structure.pack(map_flat(structure, stack_column, zip(*rows)))


@unconverted
def flatten_multi_batched_nested_tensors(
    tensors: Nest, specs: Nest
) -> tuple[Nest, Tensor | list[int]]:
    """The tensors with their outer dims as one, and those dims.

    >>> x = tf.zeros([2, 5, 3])
    >>> flat, outer = flatten_multi_batched_nested_tensors(x, tf.TensorSpec([3]))
    >>> flat.shape, outer.numpy().tolist()
    (TensorShape([10, 3]), [2, 5])
    """
    checker = checker_for(specs, allow_values=True)
    structure, leaves = flatten_like(tensors, checker)
    if not leaves:
        return structure.pack([]), []
    rank = len(outer_dims_of(checker, leaves, (DTYPE, FORM)))
    leaves, sizes = require_same_outer_dims(structure, list(map(as_tensor, leaves)), rank)

    def merge_outer_dims(leaf: Operand, spec: Shaped) -> Operand:
        merged = with_outer_sizes(leaf, rank, [math.prod(sizes)])
        return with_shape(merged, (None, *spec.shape))

    is_known = tf.TensorShape(leaves[0].shape[:rank]).is_fully_defined()
    dims = size_vector(sizes) if is_known else tf.cast(size_vector(sizes), tf.int32)
    return structure.pack(map_flat(structure, merge_outer_dims, leaves, checker.described)), dims


@unconverted
def where(condition: Tensor, true_outputs: Nest, false_outputs: Nest) -> Nest:
    """Each row from one of two like nests. As in TF-Agents, dims of size 1 broadcast.

    >>> first, second = {"a": tf.constant([1, 2])}, {"a": tf.constant([3, 4])}
    >>> where(tf.constant([True, False]), first, second)["a"].numpy().tolist()
    [1, 4]
    """
    message = '"true_outputs" and "false_outputs" structures do not match'
    assert_same_structure(true_outputs, false_outputs, message=message)
    (structure, firsts), (_, seconds) = (
        flatten_with_structure(true_outputs),
        flatten_with_structure(false_outputs),
    )
    if not firsts:
        return structure.pack([])
    condition = tf.convert_to_tensor(condition)
    pick = RowPicker(condition)

    def pick_rows(first: Any, second: Any) -> Operand:
        if isinstance(first, classes.SPARSE_OR_RAGGED) or isinstance(
            second, classes.SPARSE_OR_RAGGED
        ):
            return ops.where(condition, *_in_one_form(first, second))
        if not isinstance(first, tf.Tensor):
            first = as_tensor(first, getattr(second, "dtype", None))
        if not isinstance(second, tf.Tensor):
            second = as_tensor(second, first.dtype)
        ranks = (condition.shape.rank, first.shape.rank, second.shape.rank)
        if None not in ranks:
            _require_rows(condition.shape, first.shape, second.shape)
        elif ranks[0] != 0 and ranks[2] != 0:
            is_alike = tf.equal(tf.rank(first), tf.rank(second)) | tf.equal(tf.rank(second), 0)
            message = "where cannot pick rows from branches that differ in rank"
            (first,) = after_assertions([assertion(is_alike, message)], [first])
        try:
            return pick(first, second)
        except tf.errors.InvalidArgumentError as error:  # TF-Agents raises a ValueError.
            raise ValueError(error.message) from None

    return structure.pack(map_flat(structure, pick_rows, firsts, seconds))


def _in_one_form(first: Operand, second: Operand) -> list[Operand]:
    """Two branches, with a dense one made ragged if the other is."""
    ragged = next((x for x in (first, second) if isinstance(x, tf.RaggedTensor)), None)
    if ragged is None:
        return [first, second]
    return [
        leaf
        if isinstance(leaf, classes.SPARSE_OR_RAGGED)
        else tf.RaggedTensor.from_tensor(
            as_tensor(leaf, ragged.dtype),
            ragged_rank=ragged.ragged_rank,
            row_splits_dtype=ragged.row_splits.dtype,
        )
        for leaf in (first, second)
    ]


def _require_rows(condition: Any, first: Any, second: Any) -> None:
    """Refuses the shapes for which broadcasting would pick columns in place of rows."""
    is_mixed_up = first.rank < second.rank or (
        first.rank > second.rank and second.as_list()[: condition.rank] == condition.as_list()
    )
    if is_mixed_up and condition.num_elements() == 1:
        # With one row, a branch of one element means the same by rows and by columns.
        is_mixed_up = min(first, second, key=len).num_elements() != 1
    if first.rank < condition.rank or (condition.rank and is_mixed_up):
        shapes = [show_shape(shape) for shape in (condition, first, second)]
        raise ValueError(
            "a condition of shape {} cannot pick rows from shapes {} and {}: give both branches"
            " the condition's dims first, and one rank".format(*shapes)
        )


@unconverted
def tile_batch(tensors: Nest, multiplier: Any) -> Nest:
    """Repeats each row of each leaf `multiplier` times.

    >>> tile_batch({"a": tf.constant([1, 2])}, 2)["a"].numpy().tolist()
    [1, 1, 2, 2]
    """
    times = tf.cast(multiplier, tf.int64) if is_tensor(multiplier) else int(multiplier)
    if not is_tensor(multiplier) and times != multiplier:
        raise TypeError(f"multiplier must be an integer, not {multiplier!r}")

    def repeat_rows(leaf: Operand) -> Operand:
        leaf = as_tensor(leaf)
        if not leaf.shape.rank:
            raise ValueError("a leaf must have a statically known rank of at least 1")
        return tile_leaf(leaf, times, sizes_of(leaf, 0, 1)[0])

    structure, leaves = flatten_with_structure(tensors)
    return structure.pack(map_flat(structure, repeat_rows, leaves))
