"""The batch operations on nests of tensors. Arrays come back as tensors, as in TF-Agents."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from tfspecs import _tf
from tfspecs._tf import is_tensor, tf, unconverted
from tfspecs.agents import composite
from tfspecs.agents.nest_utils._checks import with_ranks
from tfspecs.agents.nest_utils._conversions import as_tensor, in_native_order, require_unchanged
from tfspecs.agents.nest_utils._structure import assert_same_structure
from tfspecs.checks import _runtime
from tfspecs.checks._batched import measure, scan_like
from tfspecs.checks._fit import DTYPE, FORM
from tfspecs.checks._gate import gate_for
from tfspecs.nest import Structure
from tfspecs.nest._paths import show
from tfspecs.nest._structure import scan
from tfspecs.ops import _dense, _join, _reshape, _select
from tfspecs.ops._operands import agree, each, scan_all
from tfspecs.specs._leaves import COMPOSITES, NUMPY, describe, show_shape
from tfspecs.specs._rows import add_axis, sizes_of, vector


def _ranked(tensors: Any, specs: Any, default: int) -> tuple[Structure, list[Any], list[int]]:
    if specs is None:
        found, leaves = scan(tensors)
        return found, leaves, [default] * len(leaves)
    return with_ranks(tensors, specs, (0, 1))


@unconverted
def batch_nested_tensors(tensors: Any, specs: Any = None) -> Any:
    """Adds a batch axis to each leaf, or with `specs` to each leaf that has none."""
    found, *columns = _ranked(tensors, specs, 0)
    return found.pack(each(found, lambda x, rank: x if rank else add_axis(as_tensor(x)), *columns))


@unconverted
def unbatch_nested_tensors(tensors: Any, specs: Any = None) -> Any:
    """Removes a batch axis of size 1 from each leaf, or with `specs` from each that has one."""

    def one(leaf: Any, rank: int) -> Any:
        return composite.squeeze(leaf, 0) if rank else leaf

    found, *columns = _ranked(tensors, specs, 1)
    return found.pack(each(found, one, *columns))


def _batched(tensors: Any, specs: Any, verb: str) -> tuple[Structure, list[Any]]:
    found, leaves, ranks = with_ranks(tensors, specs, (0, 1))
    if 0 in ranks:
        path = show(found.paths[ranks.index(0)])
        raise ValueError(f"Can only {verb} tensors with a batch dimension, and {path} has none")
    return found, list(map(as_tensor, leaves))


@unconverted
def split_nested_tensors(tensors: Any, specs: Any, num_or_size_splits: Any) -> list[Any]:
    """Cuts the batch into that many nests, or into nests of those sizes."""
    found, leaves = _batched(tensors, specs, "split")
    if not leaves:
        return []
    if isinstance(num_or_size_splits, numbers.Integral) and all(
        isinstance(x, tf.SparseTensor) for x in leaves
    ):
        # Alone among leaves, sparse ones may be cut into parts of unequal size.
        leaves = agree(found, leaves, 1)[0]
        parts = [tf.sparse.split(leaf, int(num_or_size_splits), 0) for leaf in leaves]
        return list(map(found.pack, zip(*parts)))
    return _join.split(found.pack(leaves), num_or_size_splits)


@unconverted
def unstack_nested_tensors(tensors: Any, specs: Any) -> list[Any]:
    """A nest for each item of the batch."""
    found, leaves = _batched(tensors, specs, "unstack")
    return list(map(found.pack, _join.unstack_leaves(found, leaves, 0)))


@unconverted
def stack_nested_tensors(tensors: Any, axis: int = 0) -> Any:
    """`tf.stack` for each leaf of some like nests."""

    def one(column: tuple[Any, ...]) -> Any:
        if set(map(type, column)) == {_tf.EagerTensor}:
            return tf.raw_ops.Pack(values=list(column), axis=axis)
        if isinstance(column[0], tf.SparseTensor):
            return _join.stack(column, axis)
        are_typed = all(isinstance(leaf, (*NUMPY, tf.Tensor)) for leaf in column)
        if are_typed and len({describe(leaf).dtype for leaf in column}) == 1:
            return tf.raw_ops.Pack(values=list(map(_tf.tensor_if_array, column)), axis=axis)
        # Copies, since the result of stacking one array is built on its memory.
        copies = [x.copy() if isinstance(x, np.ndarray) else x for x in column]
        stacked = tf.stack(tuple(map(in_native_order, copies)), axis)
        require_unchanged(column, np.dtype(stacked.dtype.as_numpy_dtype))
        return stacked

    found, rows = scan_all(tensors)
    return found.pack(each(found, one, zip(*rows)))


@unconverted
def flatten_multi_batched_nested_tensors(tensors: Any, specs: Any) -> tuple[Any, Any]:
    """The tensors with their outer dims as one, and those dims."""
    gate = gate_for(specs, allow_values=True)
    found, leaves = scan_like(tensors, gate)
    if not leaves:
        return found.pack([]), []
    rank = len(measure(gate, leaves, (DTYPE, FORM)))
    leaves, sizes = agree(found, list(map(as_tensor, leaves)), rank)

    def one(leaf: Any, spec: Any) -> Any:
        merged = _reshape.with_outer_sizes(leaf, rank, [math.prod(sizes)])
        return _select.with_shape(merged, (None, *spec.shape))

    is_known = leaves[0].shape[:rank].is_fully_defined()
    dims = vector(sizes) if is_known else tf.cast(vector(sizes), tf.int32)
    return found.pack(each(found, one, leaves, gate.described)), dims


@unconverted
def where(condition: Any, true_outputs: Any, false_outputs: Any) -> Any:
    """Each row from one of two like nests. As in TF-Agents, dims of size 1 broadcast."""
    message = '"true_outputs" and "false_outputs" structures do not match'
    assert_same_structure(true_outputs, false_outputs, message=message)
    (found, firsts), (_, seconds) = scan(true_outputs), scan(false_outputs)
    if not firsts:
        return found.pack([])
    condition = tf.convert_to_tensor(condition)
    pick = _dense.RowPicker(condition)

    def one(first: Any, second: Any) -> Any:
        if isinstance(first, COMPOSITES) or isinstance(second, COMPOSITES):
            return _select.where(condition, *_in_one_form(first, second))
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
            (first,) = _runtime.after([_runtime.assertion(is_alike, message)], [first])
        try:
            return pick(first, second)
        except tf.errors.InvalidArgumentError as error:  # The original traces, even eagerly.
            raise ValueError(error.message) from None

    return found.pack(each(found, one, firsts, seconds))


def _in_one_form(first: Any, second: Any) -> list[Any]:
    """Two branches, with a dense one made ragged if the other is."""
    ragged = next((x for x in (first, second) if isinstance(x, tf.RaggedTensor)), None)
    if ragged is None:
        return [first, second]
    return [
        leaf
        if isinstance(leaf, COMPOSITES)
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
def tile_batch(tensors: Any, multiplier: Any) -> Any:
    """Repeats each row of each leaf `multiplier` times."""
    times = tf.cast(multiplier, tf.int64) if is_tensor(multiplier) else int(multiplier)
    if not is_tensor(multiplier) and times != multiplier:
        raise TypeError(f"multiplier must be an integer, not {multiplier!r}")

    def one(leaf: Any) -> Any:
        leaf = as_tensor(leaf)
        if not leaf.shape.rank:
            raise ValueError("a leaf must have a statically known rank of at least 1")
        return _select.tile_leaf(leaf, times, sizes_of(leaf, 0, 1)[0])

    found, leaves = scan(tensors)
    return found.pack(each(found, one, leaves))
