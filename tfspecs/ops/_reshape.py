"""Reading the outer dims of a nest, merging them into one, and splitting that again."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tfspecs._tensorflow import classes, is_tensor, tf, to_tensor
from tfspecs._types import Array, Nest, Operand, Size, Tensor
from tfspecs.checks._assertions import ShapeTest, after_assertions
from tfspecs.checks._batched import flatten_like, outer_dims_of
from tfspecs.checks._checker import checker_for
from tfspecs.checks._fit import DTYPE
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.ops import _dense
from tfspecs.ops._operands import require_same_outer_dims
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._describe import show_shape
from tfspecs.specs._outer_axes import rearrange, reshape, size_vector, sizes_of
from tfspecs.specs._outer_dims import OuterDims
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._values import is_symbolic

_T = TypeVar("_T")


@per_replica
def outer_rank(values: Nest, specs: Nest) -> int:
    """Gives the number of dims that every leaf has in front of its spec's dims.

    Args:
        values: a nest of arrays or tensors. Leaves that do not agree are a SpecError.
        specs: the specs of one item. Their dtypes are not compared.

    >>> outer_rank({"a": np.zeros((8, 2, 3))}, {"a": tfspecs.ArraySpec([3], np.float64)})
    2
    """
    checker = checker_for(specs)
    return len(outer_dims_of(checker, flatten_like(values, checker)[1], (DTYPE,)))


@per_replica
def outer_shape(values: Nest, specs: Nest) -> Array | Tensor:
    """Gives the sizes of the dims that every leaf has in front of its spec's dims.

    Args:
        values: a nest of arrays or tensors. Leaves that do not agree are a SpecError.
        specs: the specs of one item. Their dtypes are not compared.

    Returns:
        An int32 vector: a tensor if any leaf is one, and otherwise an array.

    >>> outer_shape({"a": np.zeros((8, 2, 3))}, {"a": tfspecs.ArraySpec([3], np.float64)})
    array([8, 2], dtype=int32)
    """
    checker = checker_for(specs)
    structure, leaves = flatten_like(values, checker)
    known = outer_dims_of(checker, leaves, (DTYPE,))
    if None in known:
        _, sizes = require_same_outer_dims(structure, leaves, len(known))
        return tf.cast(size_vector(sizes), tf.int32)
    shape = np.array(known, np.int32)
    return shape if _dense.are_numpy(leaves) else to_tensor(shape)


@per_replica
def merge_outer(values: Nest, outer_rank: int = 2) -> Nest:
    """Merges the outer dims into one, so that [B, T, ...] becomes [B * T, ...].

    Args:
        values: a nest whose leaves share their first `outer_rank` dims.
        outer_rank: the number of dims to merge.

    >>> merge_outer({"a": np.zeros((8, 2, 3))})["a"].shape
    (16, 3)
    """
    rank = as_rank(outer_rank)
    structure, leaves = flatten_with_structure(values)
    leaves, sizes = require_same_outer_dims(structure, leaves, rank)
    merged = [_product(sizes)]
    return structure.pack(
        map_flat(structure, lambda leaf: with_outer_sizes(leaf, rank, merged), leaves)
    )


@per_replica
def split_outer(values: Nest, outer_dims: Size | Sequence[Size] | Array) -> Nest:
    """Splits the first dim into several, which undoes `merge_outer`.

    Args:
        values: a nest whose leaves share their first dim.
        outer_dims: the new sizes, as a list, an array or a tensor. Their product must be the
            size of the first dim. In a list, one size may be -1, and is then worked out.

    >>> split_outer({"a": np.zeros((16, 3))}, [-1, 2])["a"].shape
    (8, 2, 3)
    """
    structure, leaves = flatten_with_structure(values)
    if not leaves:
        return structure.pack([])
    leaves, (rows,) = require_same_outer_dims(structure, leaves, 1)
    given = list(outer_dims) if isinstance(outer_dims, (list, tuple)) else []
    free = next((i for i, size in enumerate(given) if isinstance(size, int) and size == -1), None)
    if free is None:
        sizes = OuterDims(outer_dims).as_list()
    else:
        sizes = OuterDims([*given[:free], 1, *given[free + 1 :]]).as_list()
        others = _product(sizes)
        sizes[free] = rows // (max(others, 1) if isinstance(others, int) else others)
    total = _product(sizes)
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


def _product(sizes: Sequence[Size]) -> Size:
    return functools.reduce(operator.mul, sizes, 1)


def with_outer_sizes(leaf: Operand, rank: int, sizes: list[Size]) -> Operand:
    """`leaf` with `sizes` in place of its first `rank` dims."""
    return rearrange(lambda dense: reshape(dense, sizes + sizes_of(dense, rank)), [leaf], [rank])


def with_shape(leaf: _T, shape: object) -> _T:
    """`leaf` itself. If it is symbolic, the trace is told that it has this static shape."""
    if isinstance(leaf, (classes.Tensor, classes.SparseTensor)) and is_symbolic(leaf):
        leaf.set_shape(shape)
    return leaf
