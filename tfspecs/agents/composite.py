"""`tf_agents.utils.composite`: operations that take dense and sparse tensors alike.

>>> squeeze(tf.sparse.from_dense([[0, 7]]), 0).shape
TensorShape([2])
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfspecs._tensorflow import classes, is_tensor, private, tensor_if_array, tf, unconverted
from tfspecs._types import Operand, Size, Tensor
from tfspecs.specs._dense_math import assertion
from tfspecs.specs._outer_axes import expand_sparse, size_vector, sparse_tensor

__all__ = ["expand_dims", "reshape", "shape", "slice_from", "slice_to", "squeeze"]


@unconverted
def shape(tensor: Operand) -> Tensor:
    """The shape as an int64 tensor.

    >>> shape(tf.sparse.eye(2, 3)).numpy().tolist()
    [2, 3]
    """
    if isinstance(tensor, classes.SparseTensor):
        return tensor.dense_shape
    if isinstance(tensor, tf.Tensor) and tf.executing_eagerly():
        return tf.raw_ops.Shape(input=tensor, out_type=tf.int64)
    return tf.shape(tensor, tf.int64)


@unconverted
def reshape(t: Operand, shape: Sequence[Size] | Tensor) -> Operand:
    """`tf.reshape` or `tf.sparse.reshape`.

    >>> reshape(tf.zeros([2, 3]), [6]).shape
    TensorShape([6])
    """
    if isinstance(t, classes.SparseTensor):
        return tf.sparse.reshape(t, shape)
    if isinstance(t, tf.Tensor) and tf.executing_eagerly():
        if isinstance(shape, (list, tuple)) and all(type(size) is int for size in shape):
            shape = size_vector(shape)
        return tf.raw_ops.Reshape(tensor=t, shape=shape)
    return tf.reshape(tensor_if_array(t), shape)


@unconverted
def squeeze(t: Operand, axis: int) -> Operand:
    """`t` without `axis`, which must have size 1.

    >>> squeeze(tf.zeros([1, 3]), 0).shape
    TensorShape([3])
    """
    if isinstance(t, classes.RaggedTensor):
        return tf.squeeze(t, [axis])
    if not isinstance(t, classes.SparseTensor):
        return tf.raw_ops.Squeeze(input=tensor_if_array(t), axis=[axis])
    axis = _axis(axis, t.shape.rank)
    size = t.dense_shape[axis] if t.shape[axis] is None else t.shape[axis]
    message = f"Unable to squeeze axis {axis} of a SparseTensor: its size is"
    is_known = isinstance(size, int) and size == 1
    assertions = [] if is_known else [assertion(tf.equal(size, 1), message, size)]
    kept = [other for other in range(t.shape.rank) if other != axis]
    with tf.control_dependencies([op for op in assertions if op is not None]):
        indices = tf.gather(t.indices, size_vector(kept), axis=1)
        sizes = tf.gather(t.dense_shape, size_vector(kept))
    return sparse_tensor(indices, t.values, sizes, [t.shape[other] for other in kept])


@unconverted
def expand_dims(t: Operand, axis: int) -> Operand:
    """`t` with a new axis of size 1.

    >>> expand_dims(tf.zeros([3]), 0).shape
    TensorShape([1, 3])
    """
    if isinstance(t, classes.RaggedTensor):
        return tf.expand_dims(t, axis)
    if not isinstance(t, classes.SparseTensor):
        return tf.raw_ops.ExpandDims(input=tensor_if_array(t), axis=axis)
    if is_tensor(axis):
        raise NotImplementedError("Can only expand_dims of a SparseTensor on a static axis")
    return expand_sparse(t, axis if axis == 0 else _axis(axis, t.shape.rank + 1))


@unconverted
def slice_from(tensor: Operand, axis: int, start: Size) -> Operand:
    """`tensor[..., start:, ...]` along `axis`, by Python's rules for a slice.

    >>> slice_from(tf.range(4), 0, 1).numpy().tolist()
    [1, 2, 3]
    """
    return _slice(tensor, axis, slice(start, None))


@unconverted
def slice_to(tensor: Operand, axis: int, end: Size) -> Operand:
    """`tensor[..., :end, ...]` along `axis`, by Python's rules for a slice.

    >>> slice_to(tf.range(4), 0, -1).numpy().tolist()
    [0, 1, 2]
    """
    return _slice(tensor, axis, slice(None, end))


def _axis(axis: int, rank: int | None) -> int:
    if type(axis) is not int and (known := tf.get_static_value(axis)) is not None:
        axis = int(known)
    if rank is None or not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank


def _slice(tensor: Any, axis: int, span: slice) -> Operand:
    axis = _axis(axis, len(tensor.shape))
    cut = span.start if span.stop is None else span.stop
    if (
        type(tensor) is classes.EagerTensor and type(cut) is int
    ):  # The raw op is faster than indexing.
        sizes = list(private.eager_shape(tensor))
        kept = range(sizes[axis])[span]
        begin, sizes[axis] = [0] * len(sizes), len(kept)
        begin[axis] = kept.start
        return tf.raw_ops.Slice(input=tensor, begin=size_vector(begin), size=size_vector(sizes))
    if not isinstance(tensor, tf.SparseTensor):
        return tensor[(*[slice(None)] * axis, span)]
    known = tensor.shape.as_list()
    size, is_from = known[axis], span.stop is None
    if size is None or is_tensor(cut):
        size, cut = tensor.dense_shape[axis], tf.cast(cut, tf.int64)
        cut = tf.clip_by_value(tf.where(cut < 0, cut + size, cut), 0, size)
    else:
        cut = slice(cut).indices(size)[1]
    step = size_vector([int(other == axis) for other in range(len(known))])
    is_after = tensor.indices[:, axis] >= cut
    entries = tf.where(is_after if is_from else ~is_after)[:, 0]
    indices, removed = tf.gather(tensor.indices, entries), cut if is_from else size - cut
    known[axis] = None if is_tensor(cut) else size - removed
    return sparse_tensor(
        indices - cut * step if is_from else indices,
        tf.gather(tensor.values, entries),
        tensor.dense_shape - removed * step,
        known,
    )
