"""Operations on dense leaves: by NumPy if every operand is an array, else by TensorFlow.

The raw ops are used where `tf.stack` and its like spend longer on their arguments than
on the work.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._tf import tf
from tfspecs.specs._leaves import NUMPY
from tfspecs.specs._rows import Size, reshape, sizes_of, vector

ARRAY_TYPES = frozenset({np.ndarray, *np.sctypeDict.values()})
_DTYPE = operator.attrgetter("dtype")


def is_numpy(*operands: Any) -> bool:
    return not any(map(tf.is_tensor, operands))


def stack_arrays(arrays: Sequence[Any]) -> Any:
    """`np.stack`, several times faster for many small arrays."""
    if ARRAY_TYPES.issuperset(map(type, arrays)):
        try:
            stacked = np.array(arrays)
            if stacked.dtype != object:
                return stacked
        except ValueError:
            pass  # `np.stack` says why.
    return np.stack(arrays)


def stack_like_arrays(arrays: Sequence[Any]) -> Any:
    """The arrays stacked, or None unless they are plainly of one dtype and shape."""
    try:
        if len(set(map(_DTYPE, arrays))) == 1:
            return stack_arrays(arrays) if ARRAY_TYPES.issuperset(map(type, arrays)) else None
    except (AttributeError, ValueError):
        pass
    return None


def stack(leaves: Sequence[Any], axis: int) -> Any:
    if isinstance(leaves[0], NUMPY) and is_numpy(*leaves):
        return np.stack(leaves, axis) if axis else stack_arrays(leaves)
    return tf.raw_ops.Pack(values=list(leaves), axis=axis)


def unstack(leaf: Any, count: int, axis: int) -> list[Any]:
    if isinstance(leaf, NUMPY):
        return list(np.moveaxis(leaf, axis, 0) if axis else leaf)
    return list(tf.raw_ops.Unpack(value=leaf, num=count, axis=axis)) if count else []


def squeeze(leaf: Any) -> Any:
    return leaf[0, ...] if isinstance(leaf, NUMPY) else tf.raw_ops.Squeeze(input=leaf, axis=[0])


def concat(leaves: Sequence[Any], axis: int) -> Any:
    return np.concatenate(leaves, axis) if is_numpy(*leaves) else tf.concat(list(leaves), axis)


def split(leaf: Any, parts: Any, axis: int) -> list[Any]:
    """`parts` is their number, or their sizes."""
    if is_numpy(leaf, parts):
        return np.split(leaf, parts if isinstance(parts, int) else np.cumsum(parts)[:-1], axis)
    if isinstance(parts, int):
        return list(tf.raw_ops.Split(axis=axis, value=leaf, num_split=parts))
    count = parts.shape[0]
    return list(tf.raw_ops.SplitV(value=leaf, size_splits=parts, axis=axis, num_split=count))


def take(leaf: Any, indices: Any, axis: int) -> Any:
    if is_numpy(leaf, indices):
        return np.asarray(np.take(leaf, indices, axis), leaf.dtype)
    return tf.gather(leaf, indices, axis=axis)


def where(condition: Any, first: Any, second: Any) -> Any:
    """Picks whole rows: the condition's dims are the leaves' first."""
    if is_numpy(condition, first, second):
        ones = (1,) * (first.ndim - condition.ndim)
        return np.where(condition.reshape(condition.shape + ones), first, second)
    condition, first, second = map(tf.convert_to_tensor, (condition, first, second))
    rank, full_rank = condition.shape.rank, first.shape.rank
    if rank is None or (rank and full_rank is None):
        ones = tf.ones([tf.rank(first) - tf.rank(condition)], tf.int32)
        condition = tf.reshape(condition, tf.concat([tf.shape(condition), ones], 0))
    elif rank and full_rank > rank:
        condition = reshape(condition, sizes_of(condition) + [1] * (full_rank - rank))
    return tf.raw_ops.SelectV2(condition=condition, t=first, e=second)


def repeat(leaf: Any, times: Size, rows: Size) -> Any:
    """Each of the `rows` rows, `times` times in a row."""
    if is_numpy(leaf, times):
        return np.repeat(leaf, times, 0)
    inner = sizes_of(leaf, 1)
    spread = tf.raw_ops.ExpandDims(input=leaf, axis=1)
    tiled = tf.raw_ops.Tile(input=spread, multiples=vector([1, times, *[1] * len(inner)]))
    return reshape(tiled, [rows * times, *inner])


def pad(leaf: Any, count: Size, axis: int, fill: int = 0) -> Any:
    """`count` more items along `axis`, of `fill` or of empty strings."""
    sizes = sizes_of(leaf)
    sizes[axis] = count
    if is_numpy(leaf, count):
        texts = {"O": b"", "S": b"", "U": ""}
        if leaf.dtype == object and leaf.size and isinstance(leaf.flat[0], str):
            texts["O"] = ""
        return concat([leaf, np.full(sizes, texts.get(leaf.dtype.kind, fill), leaf.dtype)], axis)
    leaf = tf.convert_to_tensor(leaf)
    filler = tf.fill(vector(sizes), tf.cast(fill, leaf.dtype) if leaf.dtype != tf.string else "")
    return concat([leaf, filler], axis)
