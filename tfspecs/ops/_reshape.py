"""Batch operations on the dims themselves: measuring, merging, splitting and ravelling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import is_tensor, tf, to_tensor
from tfspecs._types import Size
from tfspecs.checks._interface import (
    DTYPE,
    Caster,
    CastPolicy,
    Pair,
    ShapeTest,
    SpecChecker,
    after_assertions,
    checker_for,
    flatten_like,
    outer_dims_of,
    single_fault,
)
from tfspecs.nest._interface import flatten_with_structure, map_flat, show_path, without_wrappers
from tfspecs.ops import _dense
from tfspecs.ops._operands import as_operand, require_same_outer_dims
from tfspecs.specs._interface import (
    FLOAT32,
    OuterDims,
    as_rank,
    describe,
    fixed_bytes,
    per_replica,
    rearrange,
    reshape,
    show_shape,
    size_vector,
    sizes_of,
)


@per_replica
def outer_rank(values: Any, specs: Any) -> int:
    """How many dims every leaf has in front of its spec's. Dtypes are not compared.

    >>> outer_rank({"a": np.zeros((8, 2, 3))}, {"a": tf.TensorSpec([3])})
    2
    """
    checker = checker_for(specs)
    return len(outer_dims_of(checker, flatten_like(values, checker)[1], (DTYPE,)))


@per_replica
def outer_shape(values: Any, specs: Any) -> Any:
    """Those dims as an int32 vector: a tensor if any leaf is one, else an array.

    >>> outer_shape({"a": np.zeros((8, 2, 3))}, {"a": tf.TensorSpec([3])})
    array([8, 2], dtype=int32)
    """
    checker = checker_for(specs)
    structure, leaves = flatten_like(values, checker)
    sizes: Sequence[Size] = outer_dims_of(checker, leaves, (DTYPE,))
    if None in sizes:
        return tf.cast(
            size_vector(require_same_outer_dims(structure, leaves, len(sizes))[1]), tf.int32
        )
    shape = np.array(sizes, np.int32)
    return shape if _dense.is_numpy(*leaves) else to_tensor(shape)


@per_replica
def merge_outer(values: Any, outer_rank: int = 2) -> Any:
    """`values` with the first `outer_rank` dims as one: [B, T, ...] to [B * T, ...].

    >>> merge_outer({"a": np.zeros((8, 2, 3))})["a"].shape
    (16, 3)
    """
    rank = as_rank(outer_rank)
    structure, leaves = flatten_with_structure(values)
    leaves, sizes = require_same_outer_dims(structure, leaves, rank)
    merged = [math.prod(sizes)]
    return structure.pack(
        map_flat(structure, lambda leaf: with_outer_sizes(leaf, rank, merged), leaves)
    )


def with_outer_sizes(leaf: Any, rank: int, sizes: list[Size]) -> Any:
    """`leaf` with `sizes` in place of its first `rank` dims."""
    return rearrange(lambda dense: reshape(dense, sizes + sizes_of(dense, rank)), [leaf], [rank])


@per_replica
def split_outer(values: Any, outer_dims: Any) -> Any:
    """`merge_outer` undone. `outer_dims` may be a tensor; in a list, one size may be -1.

    >>> split_outer({"a": np.zeros((16, 3))}, [-1, 2])["a"].shape
    (8, 2, 3)
    """
    structure, leaves = flatten_with_structure(values)
    if not leaves:
        return structure.pack([])
    leaves, (rows,) = require_same_outer_dims(structure, leaves, 1)
    given = list(outer_dims) if isinstance(outer_dims, (list, tuple)) else []
    free = [i for i, size in enumerate(given) if isinstance(size, int) and size == -1][:1]
    for index in free:
        outer_dims = [*given[:index], 1, *given[index + 1 :]]
    sizes = OuterDims(outer_dims).as_list()
    for index in free:
        others = math.prod(sizes)
        sizes[index] = rows // (max(others, 1) if isinstance(others, int) else others)
    total = math.prod(sizes)
    if is_tensor(total) or is_tensor(rows):
        message = ("cannot split the first axis, of size", rows, "into", size_vector(sizes))
        condition = tf.equal(*(tf.cast(size, tf.int64) for size in (total, rows)))
        test = ShapeTest(condition, structure.paths[0], message)
        leaves = after_assertions([test.as_assertion()], leaves)
    elif total != rows:
        raise ValueError(f"cannot split {rows} rows into outer dims {show_shape(given or sizes)}")
    return structure.pack(
        map_flat(structure, lambda leaf: with_outer_sizes(leaf, 1, sizes), leaves)
    )


def _item_shapes(checker: SpecChecker) -> list[list[Any]]:
    for path, leaf in zip(checker.structure.paths, checker.described):
        if fixed_bytes(leaf) is None:
            raise ValueError(
                f"{show_path(path)}: only a dense numeric leaf of known shape has a place in a vector"
            )
    return [list(leaf.shape or ()) for leaf in checker.described]


@per_replica
def ravel(values: Any, specs: Any, dtype: Any = None) -> Any:
    """All of an item's elements in one vector, in flatten order, under the outer dims.

    `dtype` defaults to the widest float among the specs, or their common integer type.
    An integer that it cannot hold exactly is a SpecError.

    >>> specs = {"a": tf.TensorSpec([2]), "b": tf.TensorSpec([], tf.int32)}
    >>> ravel({"a": np.float32([1, 2]), "b": np.int32(3)}, specs)
    array([1., 2., 3.], dtype=float32)
    """
    checker = checker_for(specs)
    shapes = _item_shapes(checker)
    leaves, outer, _ = checker.validate(values, None)
    dtype = _common_dtype([leaf.dtype for leaf in checker.described]) if dtype is None else dtype
    target, caster = tf.TensorSpec(None, dtype), Caster(CastPolicy.INTO_VECTOR)
    if not leaves:
        return np.zeros(0, target.dtype.as_numpy_dtype)
    if outer is None:
        raise ValueError("cannot ravel: the values' ranks must be known when tracing")
    parts = []
    leaves = map_flat(checker.structure, as_operand, checker.with_typed_scalars(leaves))
    for path, leaf, shape in zip(checker.structure.paths, leaves, shapes):
        leaf = _cast(caster, Pair(path, leaf, target), "Cannot ravel")
        parts.append(reshape(leaf, [*sizes_of(leaf, 0, len(outer)), math.prod(shape)]))
    return _dense.concat(after_assertions(caster.assertions, parts), len(outer))


def _common_dtype(dtypes: list[Any]) -> Any:
    if len(set(dtypes)) <= 1:
        return dtypes[0] if dtypes else FLOAT32
    inexact = {dtype for dtype in dtypes if dtype.is_floating or dtype.is_complex}
    if len(inexact) > 1 and tf.bfloat16 in inexact:
        inexact = (inexact - {tf.bfloat16}) | {FLOAT32}
    return np.result_type(*(dtype.as_numpy_dtype for dtype in inexact or dtypes))


@per_replica
def unravel(vectors: Any, specs: Any) -> Any:
    """`ravel` undone. For an integer or bool leaf, floats are rounded to the nearest.

    An element that its leaf's dtype cannot hold is a SpecError.

    >>> unravel(np.float32([1, 2, 3]), {"a": tf.TensorSpec([2]), "b": tf.TensorSpec([], tf.int32)})
    {'a': array([1., 2.], dtype=float32), 'b': array(3, dtype=int32)}
    """
    checker, vectors = checker_for(specs), as_operand(vectors)
    shapes = _item_shapes(checker)
    widths = np.array([math.prod(shape) for shape in shapes], np.int64)
    found = describe(vectors)
    if not found.shape or found.shape[-1] not in (None, widths.sum()):
        raise ValueError(
            f"cannot unravel shape {show_shape(found.shape)}: its last dim must be {widths.sum()}"
        )
    axis = len(found.shape) - 1
    outer, leaves = sizes_of(vectors, 0, axis), []
    parts = _dense.split(vectors, widths, axis) if shapes else []
    caster = Caster(CastPolicy.FROM_VECTOR)
    for path, part, shape, spec in zip(checker.structure.paths, parts, shapes, checker.specs):
        lead = f"Cannot unravel: {show_path(path)} does not fit in {describe(spec).dtype.name}"
        leaves.append(_cast(caster, Pair(path, reshape(part, outer + shape), spec), lead))
    return without_wrappers(checker.structure).pack(after_assertions(caster.assertions, leaves))


def _cast(caster: Caster, pair: Pair, lead: str) -> Any:
    leaf = caster(pair).value
    if pair.path in caster.faults:
        raise single_fault(lead, caster.faults[pair.path])
    source, target = describe(leaf).dtype, describe(pair.spec).dtype
    if source != target:
        name = "this dtype" if source is None else source.name
        raise TypeError(f"{show_path(pair.path)}: {target.name} cannot hold {name}")
    return leaf
