"""`tf_agents.utils.composite`: operations that take dense and sparse tensors alike."""

from __future__ import annotations

from typing import Any

from tfspecs._tf import EagerTensor as _EagerTensor
from tfspecs._tf import tensor_if_array as _tensor_if_array
from tfspecs._tf import tf as _tf
from tfspecs._tf import unconverted as _unconverted
from tfspecs.checks import _runtime
from tfspecs.specs import _rows

__all__ = ["expand_dims", "reshape", "shape", "slice_from", "slice_to", "squeeze"]


@_unconverted
def shape(tensor: Any) -> Any:
    """The shape as an int64 tensor."""
    if isinstance(tensor, _tf.SparseTensor):
        return tensor.dense_shape
    if isinstance(tensor, _tf.Tensor) and _tf.executing_eagerly():
        return _tf.raw_ops.Shape(input=tensor, out_type=_tf.int64)
    return _tf.shape(tensor, _tf.int64)


@_unconverted
def reshape(t: Any, shape: Any) -> Any:
    """`tf.reshape` or `tf.sparse.reshape`."""
    if isinstance(t, _tf.SparseTensor):
        return _tf.sparse.reshape(t, shape)
    if isinstance(t, _tf.Tensor) and _tf.executing_eagerly():
        is_plain = type(shape) in (list, tuple) and all(type(size) is int for size in shape)
        return _tf.raw_ops.Reshape(tensor=t, shape=_rows.vector(shape) if is_plain else shape)
    return _tf.reshape(_tensor_if_array(t), shape)


@_unconverted
def squeeze(t: Any, axis: Any) -> Any:
    """`t` without `axis`, which must have size 1."""
    if isinstance(t, _tf.RaggedTensor):
        return _tf.squeeze(t, [axis])
    if not isinstance(t, _tf.SparseTensor):
        return _tf.raw_ops.Squeeze(input=_tensor_if_array(t), axis=[axis])
    axis = _axis(axis, t.shape.rank)
    size = t.dense_shape[axis] if t.shape[axis] is None else t.shape[axis]
    message = f"Unable to squeeze axis {axis} of a SparseTensor: its size is"
    is_known = isinstance(size, int) and size == 1
    assertions = [] if is_known else [_runtime.assertion(_tf.equal(size, 1), message, size)]
    kept = [other for other in range(t.shape.rank) if other != axis]
    with _tf.control_dependencies([op for op in assertions if op is not None]):
        indices = _tf.gather(t.indices, _rows.vector(kept), axis=1)
        sizes = _tf.gather(t.dense_shape, _rows.vector(kept))
    return _rows.sparse(indices, t.values, sizes, [t.shape[other] for other in kept])


@_unconverted
def expand_dims(t: Any, axis: Any) -> Any:
    """`t` with a new axis of size 1."""
    if isinstance(t, _tf.RaggedTensor):
        return _tf.expand_dims(t, axis)
    if not isinstance(t, _tf.SparseTensor):
        return _tf.raw_ops.ExpandDims(input=_tensor_if_array(t), axis=axis)
    if _tf.is_tensor(axis):
        raise NotImplementedError("Can only expand_dims of a SparseTensor on a static axis")
    return _rows.expand_sparse(t, axis if axis == 0 else _axis(axis, t.shape.rank + 1))


@_unconverted
def slice_from(tensor: Any, axis: int, start: Any) -> Any:
    """`tensor[..., start:, ...]` along `axis`, by Python's rules for a slice."""
    return _slice(tensor, axis, slice(start, None))


@_unconverted
def slice_to(tensor: Any, axis: int, end: Any) -> Any:
    """`tensor[..., :end, ...]` along `axis`, by Python's rules for a slice."""
    return _slice(tensor, axis, slice(None, end))


def _axis(axis: int, rank: int | None) -> int:
    if type(axis) is not int and (known := _tf.get_static_value(axis)) is not None:
        axis = int(known)
    if rank is None or not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank


def _slice(tensor: Any, axis: int, span: slice) -> Any:
    axis = _axis(axis, len(tensor.shape))
    cut = span.start if span.stop is None else span.stop
    if type(tensor) is _EagerTensor and type(cut) is int:  # Indexing spends long on masks.
        sizes = _rows.sizes_of(tensor)
        kept = range(sizes[axis])[span]
        begin, sizes[axis] = [0] * len(sizes), len(kept)
        begin[axis] = kept.start
        return _tf.raw_ops.Slice(input=tensor, begin=_rows.vector(begin), size=_rows.vector(sizes))
    if not isinstance(tensor, _tf.SparseTensor):
        return tensor[(*[slice(None)] * axis, span)]
    known = tensor.shape.as_list()
    size, is_from = known[axis], span.stop is None
    if size is None or _tf.is_tensor(cut):
        size, cut = tensor.dense_shape[axis], _tf.cast(cut, _tf.int64)
        cut = _tf.clip_by_value(_tf.where(cut < 0, cut + size, cut), 0, size)
    else:
        cut = slice(cut).indices(size)[1]
    step = _rows.vector([int(other == axis) for other in range(len(known))])
    is_after = tensor.indices[:, axis] >= cut
    entries = _tf.where(is_after if is_from else ~is_after)[:, 0]
    indices, removed = _tf.gather(tensor.indices, entries), cut if is_from else size - cut
    known[axis] = None if _tf.is_tensor(cut) else size - removed
    return _rows.sparse(
        indices - cut * step if is_from else indices,
        _tf.gather(tensor.values, entries),
        tensor.dense_shape - removed * step,
        known,
    )
