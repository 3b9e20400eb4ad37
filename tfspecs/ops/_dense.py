"""Operations on dense leaves: by NumPy if every operand is an array, else by TensorFlow.

The raw ops are used where `tf.stack` and its like spend longer on their arguments than
on the work.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import ARRAY_TYPES, is_tensor, tensor_if_array, tf
from tfspecs._types import Size
from tfspecs.specs._interface import NUMPY, describe, reshape, size_vector, sizes_of

_HAS_OBJECTS = operator.attrgetter("dtype.hasobject")
_DTYPE = operator.attrgetter("dtype")


def is_numpy(*operands: Any) -> bool:
    return not any(map(is_tensor, operands))


def stack_columns(rows: Sequence[Sequence[Any]]) -> list[Any] | None:
    """`np.stack` of each column, several times faster; None unless they are plain arrays."""
    if not ARRAY_TYPES.issuperset(map(type, rows[0])):
        return None
    try:
        stacked = list(map(np.array, zip(*rows)))
    except ValueError:
        return None
    return None if any(map(_HAS_OBJECTS, stacked)) else stacked


def are_like_arrays(rows: Sequence[Sequence[Any]]) -> bool:
    """Whether all are plain arrays, with one dtype in each column."""
    if not ARRAY_TYPES.issuperset(map(type, itertools.chain.from_iterable(rows))):
        return False
    return len({tuple(map(_DTYPE, row)) for row in rows}) == 1


def stack(leaves: Sequence[Any], axis: int) -> Any:
    if is_numpy(*leaves):
        return np.stack(leaves, axis)
    return tf.raw_ops.Pack(values=list(map(tensor_if_array, leaves)), axis=axis)


def unstack(leaf: Any, count: int, axis: int) -> list[Any]:
    if isinstance(leaf, NUMPY):
        return list(np.moveaxis(leaf, axis, 0) if axis else leaf)
    return list(tf.raw_ops.Unpack(value=leaf, num=count, axis=axis)) if count else []


def squeeze(leaf: Any) -> Any:
    return leaf[0, ...] if isinstance(leaf, NUMPY) else tf.raw_ops.Squeeze(input=leaf, axis=[0])


def concat(leaves: Sequence[Any], axis: int) -> Any:
    if is_numpy(*leaves):
        return np.concatenate(leaves, axis)
    return tf.concat(list(map(tensor_if_array, leaves)), axis)


def split(leaf: Any, parts: Any, axis: int) -> list[Any]:
    """`parts` is their number, or their sizes."""
    if is_numpy(leaf, parts):
        return np.split(leaf, parts if isinstance(parts, int) else np.cumsum(parts)[:-1], axis)
    if isinstance(parts, int):
        return list(tf.raw_ops.Split(axis=axis, value=leaf, num_split=parts))
    leaf, count = tensor_if_array(leaf), parts.shape[0]
    return list(tf.raw_ops.SplitV(value=leaf, size_splits=parts, axis=axis, num_split=count))


def take(leaf: Any, indices: Any, axis: int) -> Any:
    if is_numpy(leaf, indices):
        return np.asarray(np.take(leaf, indices, axis), leaf.dtype)
    return tf.gather(tensor_if_array(leaf), indices, axis=axis)


class RowPicker:
    """Picks whole rows from one of two leaves, whose first dims are the condition's."""

    def __init__(self, condition: Any) -> None:
        self.condition = condition
        self._by_rank: dict[int, Any] = {}  # The condition, reshaped for leaves of each rank.

    def __call__(self, first: Any, second: Any) -> Any:
        condition = self.condition
        if is_numpy(condition, first, second):
            ones = (1,) * (first.ndim - condition.ndim)
            return np.where(condition.reshape(condition.shape + ones), first, second)
        condition = tensor_if_array(condition)
        own, full = (describe(operand).shape for operand in (condition, first))
        if own is None or (own and full is None):
            extra = tf.ones([tf.rank(first) - tf.rank(condition)], tf.int32)
            condition = tf.reshape(condition, tf.concat([tf.shape(condition), extra], 0))
        elif own and full and len(full) > len(own):
            if len(full) not in self._by_rank:
                sizes = sizes_of(condition) + [1] * (len(full) - len(own))
                self._by_rank[len(full)] = reshape(condition, sizes)
            condition = self._by_rank[len(full)]
        first, second = tensor_if_array(first), tensor_if_array(second)
        return tf.raw_ops.SelectV2(condition=condition, t=first, e=second)


def repeat(leaf: Any, times: Size, rows: Size) -> Any:
    """Each of the `rows` rows, `times` times in a row."""
    if is_numpy(leaf, times):
        return np.repeat(leaf, times, 0)
    inner = sizes_of(leaf, 1)
    spread = tf.raw_ops.ExpandDims(input=tensor_if_array(leaf), axis=1)
    tiled = tf.raw_ops.Tile(input=spread, multiples=size_vector([1, times, *[1] * len(inner)]))
    return reshape(tiled, [rows * times, *inner])


def pad(leaf: Any, count: Size, axis: int, fill: int = 0) -> Any:
    """`count` more items along `axis`, of `fill` or of empty strings."""
    if is_numpy(leaf, count):
        sizes = [*leaf.shape[:axis], count, *leaf.shape[axis + 1 :]]
        texts = {"O": b"", "S": b"", "U": "", "T": ""}
        if leaf.dtype == object and leaf.size and isinstance(leaf.flat[0], str):
            texts["O"] = ""
        return concat([leaf, np.full(sizes, texts.get(leaf.dtype.kind, fill), leaf.dtype)], axis)
    leaf = tf.convert_to_tensor(tensor_if_array(leaf))
    rank = len(sizes_of(leaf)) if leaf.shape.rank is None else leaf.shape.rank
    widths = [[0, count if other == axis else 0] for other in range(rank)]
    paddings = tf.stack(list(map(size_vector, widths))) if is_tensor(count) else size_vector(widths)
    if not fill and leaf.dtype != tf.string:
        return tf.raw_ops.Pad(input=leaf, paddings=paddings)
    return tf.pad(leaf, paddings, constant_values="" if leaf.dtype == tf.string else fill)
