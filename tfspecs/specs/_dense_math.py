"""Operations that take a NumPy array or a dense tensor of a graph, and give the same kind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Array, Dense, Size
from tfspecs.specs._dtypes import DType
from tfspecs.specs._outer_axes import reshape, size_vector, sizes_of


def cast(array: object, dtype: DType) -> Any:
    if is_tensor(array):
        return tf.cast(array, dtype.tensorflow)
    with np.errstate(all="ignore"):
        return np.asarray(array).astype(dtype.as_numpy_dtype, copy=False)


def leading_sizes(array: Dense, inner_rank: int) -> list[Size]:
    """The sizes of all dims but the last `inner_rank`."""
    sizes = sizes_of(array)
    return sizes[: len(sizes) - inner_rank]


def with_last_dims(array: Any, inner_rank: int, inner: Sequence[int]) -> Any:
    """`array` with its last `inner_rank` dims reshaped to `inner`."""
    return reshape(array, [*leading_sizes(array, inner_rank), *inner])


def broadcast(array: Any, sizes: Any) -> Any:
    if is_tensor(array) or any(map(is_tensor, sizes)):
        return tf.broadcast_to(array, size_vector(sizes))
    return np.broadcast_to(array, sizes)


def take(array: Any, indexes: Any) -> Any:
    """The entries at `indexes` along the last dim."""
    if is_tensor(array) or is_tensor(indexes):
        return tf.gather(array, indexes, axis=len(array.shape) - 1)
    return np.take(array, indexes, axis=-1)


def flat(array: Any) -> Any:
    return tf.reshape(array, [-1]) if is_tensor(array) else array.reshape(-1)


def running_sums(array: Any) -> Any:
    return (tf if is_tensor(array) else np).cumsum(array, axis=-1)


def sums(array: Any) -> Any:
    return tf.reduce_sum(array, -1) if is_tensor(array) else array.sum(-1)


def equal(array: Any, other: object) -> Any:
    """`==`, which a v1 graph does not apply to the elements."""
    return tf.equal(array, other) if is_tensor(array) else array == other


def where(condition: Any, array: object, other: object) -> Any:
    return (tf if is_tensor(condition) else np).where(condition, array, other)


def assertion(condition: object, *message: object) -> object:
    """An op that fails with `message`, made of strings and tensors, unless `condition`."""
    data = [tf.convert_to_tensor(part) for part in message]
    return tf.raw_ops.Assert(condition=condition, data=data, summarize=16)


def after(operation: object, array: Dense) -> Dense:
    """`array` as a tensor that waits for `operation`."""
    with tf.control_dependencies([] if operation is None else [operation]):
        return tf.identity(array)


def first_false(mask: Array) -> tuple[int, ...]:
    """The index of the first element that is False."""
    return tuple(map(int, np.unravel_index(np.argmin(mask), np.shape(mask))))
