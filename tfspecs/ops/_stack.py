"""Making a batch of items, and taking a batch apart into its items."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, tf
from tfspecs._types import Nest, Operand, Path, RaggedTensor, Shape
from tfspecs.checks._assertions import after_assertions
from tfspecs.checks._cast import Caster, CastPolicy
from tfspecs.checks._checker import SpecChecker, checker_for
from tfspecs.checks._examination import Examination
from tfspecs.checks._fit import FORM, RANK, SHAPE, SIZE
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import report_error
from tfspecs.nest import Structure
from tfspecs.nest._alike import flatten_all
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.ops import _dense
from tfspecs.ops._operands import (
    are_like_eager_tensors,
    as_operand,
    as_operands,
    require_alike,
    require_same_outer_dims,
)
from tfspecs.ops._same_sizes import with_same_sizes, without_ragged_dims
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._describe import describe
from tfspecs.specs._dtypes import DType
from tfspecs.specs._outer_axes import add_axis, rearrange, size_vector, sizes_of
from tfspecs.specs._replicas import per_replica

_PAD_ADVICE = "for a dim of varying length, use tfspecs.stack(..., pad=True)"


@per_replica
def batch(values: Nest) -> Nest:
    """Makes a batch of one: each leaf gets a first axis of size 1.

    Args:
        values: a nest of arrays, tensors or Python scalars. A scalar becomes an array.

    >>> batch({"a": np.zeros(3)})["a"].shape
    (1, 3)
    """
    structure, leaves = flatten_with_structure(values)
    return structure.pack(map_flat(structure, _batch_leaf, leaves))


def _batch_leaf(leaf: object) -> Operand:
    return leaf[None] if type(leaf) is np.ndarray else add_axis(as_operand(leaf))


@per_replica
def unbatch(values: Nest) -> Nest:
    """Gives the only item of a batch of one: each leaf loses its first axis.

    Args:
        values: a nest whose leaves have a first dim of size 1. Any other size is a SpecError.

    >>> unbatch({"a": np.zeros((1, 3))})["a"].shape
    (3,)
    """
    structure, leaves = flatten_with_structure(values)
    leaves, _ = require_same_outer_dims(structure, leaves, (1,))
    return structure.pack(map_flat(structure, unbatch_leaf, leaves))


def unbatch_leaf(leaf: Operand) -> Operand:
    return leaf[0, ...] if type(leaf) is np.ndarray else rearrange(_dense.squeeze, [leaf], [1])


@per_replica
def stack(nests: Iterable[Nest], axis: int = 0, *, specs: Nest = None, pad: bool = False) -> Nest:
    """Joins nests along a new outer dim.

    Args:
        nests: one or more nests of one structure. Without `specs` or `pad`, the leaves at each
            path must have one dtype and shape.
        axis: the place of the new dim, counted from 0.
        specs: the specs of one item, which the result then fits. Leaves are cast as by
            `conform`, and one that does not fit is a SpecError. A ragged spec lets dense
            items differ in length.
        pad: lengthen each dim of a leaf to its greatest size among the nests, with zeros or
            empty strings at the end. Ragged leaves become dense. A size that `specs` gives is
            never padded.

    >>> stack([{"a": 1, "b": 2}, {"b": 4, "a": 3}])
    {'a': array([1, 3]), 'b': array([2, 4])}
    >>> stack([1, 2], specs=tfspecs.ArraySpec([], np.float32))
    array([1., 2.], dtype=float32)
    >>> stack([np.array([1, 2]), np.array([3])], pad=True).tolist()
    [[1, 2], [3, 0]]
    """
    axis = as_rank(axis, "axis")
    structure, rows = flatten_all(nests)
    if (
        not axis
        and specs is None
        and _dense.are_like_arrays(rows)
        and (arrays := _dense.stack_columns(rows))
    ):
        return structure.pack(arrays)
    # For each leaf that has a ragged spec, the dtype of its row splits.
    splits: list[DType | None] = [None] * structure.num_leaves
    shapes: list[Shape | None] = [None] * structure.num_leaves
    if specs is not None:
        checker = checker_for(specs)
        structure.flatten(checker.nest)  # This raises if the specs have another structure.
        splits = [leaf.splits for leaf in checker.described]
        shapes = [leaf.shape for leaf in checker.described]
        rows = [_with_dtypes(checker, leaves, pad) for leaves in rows]
    if axis:
        rows = [require_same_outer_dims(structure, leaves, axis)[0] for leaves in rows]

    def stack_column(index: int, column: Sequence[object]) -> Operand:
        if (pad or not splits[index]) and are_like_eager_tensors(column):
            return tf.raw_ops.Pack(values=list(column), axis=axis)
        operands, path = as_operands(column), structure.paths[index]
        if pad:
            operands = with_same_sizes(list(map(without_ragged_dims, operands)), shapes[index])
        elif not axis and (splits[index] or isinstance(operands[0], classes.RaggedTensor)):
            return _stack_ragged(path, operands, splits[index])
        require_alike(path, operands, for_sizes=_PAD_ADVICE)
        return rearrange(lambda *parts: _dense.stack(parts, axis), operands, [axis] * len(operands))

    stacked = map_flat(structure, stack_column, range(structure.num_leaves), zip(*rows))
    if specs is not None:
        pairs = map(Pair, structure.paths, stacked, checker.specs)
        not_ragged = [pair for pair, ragged in zip(pairs, splits) if not ragged]
        _require_fit(checker, not_ragged, (RANK, SIZE))
    return structure.pack(stacked)


def _stack_ragged(path: Path, items: list[Operand], splits: DType | None) -> RaggedTensor:
    """A ragged tensor whose rows are the items, which may differ in length."""
    require_alike(path, items, free=0, for_sizes=_PAD_ADVICE)
    lengths = size_vector([sizes_of(item, 0, 1)[0] for item in items])
    splits = describe(items[0]).splits or splits
    lengths = tf.cast(lengths, splits.tensorflow if splits else tf.int64)
    return tf.RaggedTensor.from_row_lengths(tf.concat(items, 0), lengths, validate=False)


def _with_dtypes(checker: SpecChecker, leaves: list[object], pad: bool) -> list[Operand]:
    """One nest's leaves in the dtypes of their specs. Padding would hide a wrong shape."""
    if checker.verdict(leaves, None).is_settled:
        return checker.with_typed_scalars(leaves)
    caster = Caster(CastPolicy.ROUND_FLOATS)
    pairs = [caster(Pair(*parts)) for parts in zip(checker.structure.paths, leaves, checker.specs)]
    _require_fit(checker, pairs, (FORM, RANK, SIZE) if pad else (FORM, SHAPE, RANK, SIZE), caster)
    return after_assertions(caster.assertions, [pair.value for pair in pairs])


def _require_fit(
    checker: SpecChecker, pairs: list[Pair], ignore: tuple[Any, ...], caster: Caster | None = None
) -> None:
    """Raises a SpecError if a value does not fit its spec, in a way that `ignore` does not list."""
    report = Examination(pairs, None).report(len(checker.specs), ignore)
    if not report.ok:
        faults = caster.reworded(report.faults) if caster else report.faults
        raise report_error(dataclasses.replace(report, faults=faults), "Cannot stack")


@per_replica
def unstack(values: Nest, axis: int = 0) -> list[Nest]:
    """Gives a list with one nest for each index of an outer dim. The nests lack that dim.

    Args:
        values: a nest whose leaves share their dims up to and including `axis`.
        axis: the outer dim to remove, counted from 0. Inside `tf.function`, its size must
            be known when tracing.

    >>> [item["a"].tolist() for item in unstack({"a": np.array([[1], [2]])})]
    [[1], [2]]
    """
    axis = as_rank(axis, "axis")
    structure, leaves = flatten_with_structure(values)
    return list(map(structure.pack, unstack_leaves(structure, leaves, axis)))


def unstack_leaves(
    structure: Structure, leaves: list[Any], axis: int
) -> Iterable[tuple[Operand, ...]]:
    """For each index of `axis`, the leaves of that item."""
    operands, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    count = sizes[axis]
    if not isinstance(count, int):
        raise ValueError(
            f"cannot unstack: the size of axis {axis} is not known when tracing;"
            " use gather in a loop, or split"
        )

    def items_of(leaf: Operand) -> Iterable[Operand]:
        if type(leaf) is np.ndarray and not axis:
            return leaf
        return rearrange(lambda dense: _dense.unstack(dense, count, axis), [leaf], [axis + 1])

    return zip(*map_flat(structure, items_of, operands))
