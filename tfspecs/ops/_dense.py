"""Operations on dense leaves: by NumPy if every operand is an array, else by TensorFlow.

The raw ops are used where functions such as `tf.stack` spend longer on their arguments than
on the work.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfspecs._tensorflow import ARRAY_TYPES, is_tensor, tensor_if_array, tf
from tfspecs._types import Array, Dense, Size, Tensor
from tfspecs.specs._describe import describe
from tfspecs.specs._outer_axes import reshape, size_vector, sizes_of
from tfspecs.specs._values import NUMPY

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

_HAS_OBJECTS = operator.attrgetter("dtype.hasobject")
_DTYPE = operator.attrgetter("dtype")


def is_numpy(operand: object) -> TypeGuard[Array]:
    """Whether NumPy can take this operand, which it can unless it is a tensor."""
    return not is_tensor(operand)


def are_numpy(operands: Sequence[object]) -> TypeGuard[Sequence[Array]]:
    return not any(map(is_tensor, operands))


def stack_columns(rows: Sequence[Sequence[object]]) -> list[Array] | None:
    """`np.stack` of each column of plain arrays, several times faster; None if that cannot be."""
    try:
        stacked = list(map(np.array, zip(*rows)))
    except ValueError:
        return None
    return None if any(map(_HAS_OBJECTS, stacked)) else stacked


def are_plain_arrays(rows: Sequence[Sequence[object]]) -> bool:
    return ARRAY_TYPES.issuperset(map(type, itertools.chain.from_iterable(rows)))


def are_like_arrays(rows: Sequence[Sequence[object]]) -> bool:
    """Whether all are plain arrays, with one dtype in each column."""
    return are_plain_arrays(rows) and len({tuple(map(_DTYPE, row)) for row in rows}) == 1


def stack(leaves: Sequence[object], axis: int) -> Dense:
    if are_numpy(leaves):
        return np.stack(leaves, axis)
    return tf.raw_ops.Pack(values=list(map(tensor_if_array, leaves)), axis=axis)


def unstack(leaf: Array | Tensor, count: int, axis: int) -> list[Dense]:
    if isinstance(leaf, np.ndarray):
        return list(np.moveaxis(leaf, axis, 0) if axis else leaf)
    return list(tf.raw_ops.Unpack(value=leaf, num=count, axis=axis)) if count else []


def squeeze(leaf: Array | Tensor) -> Dense:
    """`leaf` without its first axis, which has size 1."""
    return leaf[0, ...] if isinstance(leaf, NUMPY) else tf.raw_ops.Squeeze(input=leaf, axis=[0])


def concat(leaves: Sequence[object], axis: int) -> Dense:
    if are_numpy(leaves):
        return np.concatenate(leaves, axis)
    return tf.concat(list(map(tensor_if_array, leaves)), axis)


def split(leaf: object, parts: int | Array | Tensor, axis: int) -> Sequence[Dense]:
    """`parts` is the number of equal parts, or a vector of their sizes."""
    if isinstance(parts, int):
        if is_numpy(leaf):
            return np.split(leaf, parts, axis)
        return list(tf.raw_ops.Split(axis=axis, value=leaf, num_split=parts))
    if is_numpy(leaf) and is_numpy(parts):
        return np.split(leaf, np.cumsum(parts)[:-1], axis)
    leaf, count = tensor_if_array(leaf), parts.shape[0]
    return list(tf.raw_ops.SplitV(value=leaf, size_splits=parts, axis=axis, num_split=count))


def take(leaf: Dense, indices: Dense, axis: int) -> Dense:
    if is_numpy(leaf) and is_numpy(indices):
        return np.asarray(np.take(leaf, indices, axis), leaf.dtype)
    return tf.gather(tensor_if_array(leaf), indices, axis=axis)


class RowPicker:
    """Picks whole rows from one of two leaves, whose first dims are the condition's."""

    def __init__(self, condition: Dense) -> None:
        self.condition = condition
        self._by_rank: dict[int, Dense] = {}  # The condition, reshaped for leaves of each rank.

    def __call__(self, first: Dense, second: Dense) -> Dense:
        condition = self.condition
        if is_numpy(first) and is_numpy(second) and is_numpy(condition):
            ones = (1,) * (first.ndim - condition.ndim)
            return np.where(condition.reshape(condition.shape + ones), first, second)
        condition = tensor_if_array(condition)
        outer, full = describe(condition).shape, describe(first).shape
        if outer is None or (outer and full is None):
            extra = tf.ones([tf.rank(first) - tf.rank(condition)], tf.int32)
            condition = tf.reshape(condition, tf.concat([tf.shape(condition), extra], 0))
        elif outer and full and len(full) > len(outer):
            if len(full) not in self._by_rank:
                sizes = [*sizes_of(condition), *[1] * (len(full) - len(outer))]
                self._by_rank[len(full)] = reshape(condition, sizes)
            condition = self._by_rank[len(full)]
        first, second = tensor_if_array(first), tensor_if_array(second)
        return tf.raw_ops.SelectV2(condition=condition, t=first, e=second)


def repeat(leaf: Dense, times: Size, rows: Size) -> Dense:
    """`leaf`, which has `rows` rows, with `times` adjacent copies of each."""
    if is_numpy(leaf) and is_numpy(times):
        return np.repeat(leaf, times, 0)
    inner = sizes_of(leaf, 1)
    spread = tf.raw_ops.ExpandDims(input=tensor_if_array(leaf), axis=1)
    tiled = tf.raw_ops.Tile(input=spread, multiples=size_vector([1, times, *[1] * len(inner)]))
    return reshape(tiled, [rows * times, *inner])


def pad(leaf: Dense, count: Size, axis: int, fill: int = 0) -> Dense:
    """`leaf` with `count` more items along `axis`, which hold `fill` or empty strings."""
    if is_numpy(leaf) and isinstance(count, int):
        sizes = [*leaf.shape[:axis], count, *leaf.shape[axis + 1 :]]
        texts = {"O": b"", "S": b"", "U": "", "T": ""}
        if leaf.dtype == object and leaf.size and isinstance(leaf.flat[0], str):
            texts["O"] = ""
        return concat([leaf, np.full(sizes, texts.get(leaf.dtype.kind, fill), leaf.dtype)], axis)
    tensor = tf.convert_to_tensor(tensor_if_array(leaf))
    rank = len(sizes_of(tensor)) if tensor.shape.rank is None else tensor.shape.rank
    widths: list[Any] = [[0, count if other == axis else 0] for other in range(rank)]
    paddings = tf.stack(list(map(size_vector, widths))) if is_tensor(count) else size_vector(widths)
    if not fill and tensor.dtype != tf.string:
        return tf.raw_ops.Pad(input=tensor, paddings=paddings)
    return tf.pad(tensor, paddings, constant_values="" if tensor.dtype == tf.string else fill)
