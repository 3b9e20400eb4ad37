"""Batch operations that put nests together and take them apart."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, tf
from tfspecs.checks._interface import (
    FORM,
    RANK,
    SHAPE,
    SIZE,
    Caster,
    CastPolicy,
    Examination,
    Pair,
    SpecChecker,
    after_assertions,
    checker_for,
    report_error,
)
from tfspecs.nest import Structure
from tfspecs.nest._interface import flatten_all, flatten_with_structure, map_flat
from tfspecs.ops import _dense
from tfspecs.ops._operands import (
    are_plainly_alike,
    as_operand,
    as_operands,
    require_alike,
    require_same_outer_dims,
)
from tfspecs.specs._interface import (
    add_axis,
    as_int64,
    as_rank,
    describe,
    is_symbolic,
    per_replica,
    rearrange,
    size_vector,
    sizes_of,
)


@per_replica
def batch(values: Any) -> Any:
    """`values` as a batch of one: each leaf gets a first axis of size 1.

    >>> batch({"a": np.zeros(3)})["a"].shape
    (1, 3)
    """
    structure, leaves = flatten_with_structure(values)
    return structure.pack(map_flat(structure, _batch_leaf, leaves))


def _batch_leaf(leaf: Any) -> Any:
    return leaf[None] if type(leaf) is np.ndarray else add_axis(as_operand(leaf))


@per_replica
def unbatch(values: Any) -> Any:
    """The one item of a batch of one. Any other batch size is an error.

    >>> unbatch({"a": np.zeros((1, 3))})["a"].shape
    (3,)
    """
    structure, leaves = flatten_with_structure(values)
    return structure.pack(
        map_flat(structure, unbatch_leaf, require_same_outer_dims(structure, leaves, (1,))[0])
    )


def unbatch_leaf(leaf: Any) -> Any:
    return leaf[0, ...] if type(leaf) is np.ndarray else rearrange(_dense.squeeze, [leaf], [1])


@per_replica
def stack(nests: Iterable[Any], axis: int = 0, *, specs: Any = None) -> Any:
    """One nest from like nests, with a new outer dim at `axis`.

    With `specs`, the result fits them: leaves are cast as by `conform`, and one that
    does not fit is a SpecError. A ragged spec lets dense items differ in length.

    >>> stack([{"a": 1, "b": 2}, {"b": 4, "a": 3}])
    {'a': array([1, 3]), 'b': array([2, 4])}
    """
    axis = as_rank(axis, "axis")
    structure, rows = flatten_all(nests)
    if (
        not axis
        and specs is None
        and _dense.are_like_arrays(rows)
        and (stacked := _dense.stack_columns(rows))
    ):
        return structure.pack(stacked)
    splits = [None] * structure.num_leaves  # For a leaf with a ragged spec, the dtype of its rows.
    if specs is not None:
        checker = checker_for(specs)
        structure.flatten(checker.nest)
        splits = [leaf.splits for leaf in checker.described]
        rows = [_with_dtypes(checker, leaves) for leaves in rows]
    if axis:
        rows = [require_same_outer_dims(structure, leaves, axis)[0] for leaves in rows]

    def one(index: int, column: Sequence[Any]) -> Any:
        if not splits[index] and are_plainly_alike(column):
            return _dense.stack(column, axis)
        column = as_operands(column)
        is_ragged = not axis and (splits[index] or isinstance(column[0], classes.RaggedTensor))
        require_alike(structure.paths[index], column, free=0 if is_ragged else None)
        if is_ragged:
            lengths = size_vector([sizes_of(leaf, 0, 1)[0] for leaf in column])
            lengths = tf.cast(lengths, describe(column[0]).splits or splits[index] or tf.int64)
            return tf.RaggedTensor.from_row_lengths(tf.concat(column, 0), lengths, validate=False)
        return rearrange(lambda *parts: _dense.stack(parts, axis), column, [axis] * len(column))

    stacked = map_flat(structure, one, range(structure.num_leaves), zip(*rows))
    if specs is not None:
        pairs = map(Pair, structure.paths, stacked, checker.specs)
        _require(checker, [pair for pair, ragged in zip(pairs, splits) if not ragged], (RANK, SIZE))
    return structure.pack(stacked)


def _with_dtypes(checker: SpecChecker, leaves: list[Any]) -> list[Any]:
    """One nest's leaves in the dtypes of their specs."""
    if checker.verdict(leaves, None).is_settled:
        return checker.with_typed_scalars(leaves)
    caster = Caster(CastPolicy.ROUND_FLOATS)
    pairs = [caster(Pair(*parts)) for parts in zip(checker.structure.paths, leaves, checker.specs)]
    _require(checker, pairs, (FORM, SHAPE, RANK, SIZE), caster)
    return after_assertions(caster.assertions, [pair.value for pair in pairs])


def _require(
    checker: SpecChecker, pairs: list[Pair], ignore: tuple[str, ...], caster: Caster | None = None
) -> None:
    report = Examination(pairs, None).report(len(checker.specs), ignore)
    if not report.ok:
        faults = caster.reworded(report.faults) if caster else report.faults
        raise report_error(dataclasses.replace(report, faults=faults), "Cannot stack")


@per_replica
def unstack(values: Any, axis: int = 0) -> list[Any]:
    """A nest for each index of an outer dim, whose size must be known when tracing.

    >>> [item["a"].tolist() for item in unstack({"a": np.array([[1], [2]])})]
    [[1], [2]]
    """
    axis = as_rank(axis, "axis")
    structure, leaves = flatten_with_structure(values)
    return list(map(structure.pack, unstack_leaves(structure, leaves, axis)))


def unstack_leaves(structure: Structure, leaves: list[Any], axis: int) -> Iterable[tuple[Any, ...]]:
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    count = sizes[axis]
    if not isinstance(count, int):
        raise ValueError(
            f"cannot unstack: the size of axis {axis} is not known when tracing;"
            " use gather in a loop, or split"
        )

    def one(leaf: Any) -> Any:
        if type(leaf) is np.ndarray and not axis:
            return leaf
        return rearrange(lambda dense: _dense.unstack(dense, count, axis), [leaf], [axis + 1])

    return zip(*map_flat(structure, one, leaves))


@per_replica
def concat(nests: Iterable[Any], axis: int = 0) -> Any:
    """Like nests joined along an outer dim.

    >>> concat([{"a": np.array([1])}, {"a": np.array([2, 3])}])
    {'a': array([1, 2, 3])}
    """
    axis = as_rank(axis, "axis")
    structure, rows = flatten_all(nests)
    rows = [require_same_outer_dims(structure, leaves, axis + 1)[0] for leaves in rows]

    def one(path: Any, column: Sequence[Any]) -> Any:
        require_alike(path, column, free=axis)
        ranks = [axis + 1] * len(column)
        return rearrange(lambda *parts: _dense.concat(parts, axis), column, ranks)

    return structure.pack(map_flat(structure, one, structure.paths, zip(*rows)))


@per_replica
def split(values: Any, parts: Any, axis: int = 0) -> list[Any]:
    """Nests cut along an outer dim: `parts` equal ones, or one for each size in `parts`.

    One of the sizes may be -1, for the rest.

    >>> split({"a": np.array([1, 2, 3])}, [1, 2])
    [{'a': array([1])}, {'a': array([2, 3])}]
    """
    axis = as_rank(axis, "axis")
    structure, leaves = flatten_with_structure(values)
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    parts = _parts(parts, sizes[axis] if leaves else None)

    def one(leaf: Any) -> Any:
        return rearrange(lambda dense: _dense.split(dense, parts, axis), [leaf], [axis + 1])

    count = parts if isinstance(parts, int) else parts.shape[0]
    return list(
        map(structure.pack, zip(*map_flat(structure, one, leaves)) if leaves else [()] * count)
    )


def _parts(parts: Any, total: Any) -> Any:
    """A number of parts, or a vector of sizes, that makes up `total` if that is known."""
    if isinstance(parts, (list, tuple)) and any(map(is_symbolic, parts)):
        parts = tf.stack([as_int64(size, "parts") for size in parts])
    if is_symbolic(parts) and tf.get_static_value(parts) is None:
        if parts.shape.rank != 1 or parts.shape[0] is None:
            raise ValueError("cannot split: the number of parts must be known when tracing")
        return parts
    sizes = np.array(tf.get_static_value(parts) if is_symbolic(parts) else parts)
    if sizes.dtype.kind not in "iu" or sizes.ndim > 1 or not sizes.size:
        raise TypeError(f"parts must be a number or a list of sizes, not {parts!r:.60}")
    if sizes.ndim == 0:
        if sizes < 1 or (isinstance(total, int) and total % sizes):
            raise ValueError(f"cannot split {total} rows into {sizes} equal parts")
        return int(sizes)
    if sizes.max() >= 2**63:
        raise ValueError(f"cannot split {total} rows into parts of {parts!r:.60}")
    sizes = sizes.astype(np.int64)
    if isinstance(total, int):
        if np.count_nonzero(sizes == -1) == 1:
            sizes[sizes == -1] = total - sizes.sum() - 1
        if sizes.sum() != total or sizes.min() < 0:
            raise ValueError(f"cannot split {total} rows into parts of {parts!r:.60}")
    return sizes
