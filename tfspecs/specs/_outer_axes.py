"""The few operations on one leaf's outer dims that all batch operations are made of.

A batch operation only moves whole rows. So for a sparse or ragged leaf, `rearrange`
runs the dense operation on the numbers of the rows, and then fetches the rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import (
    classes,
    executing_eagerly,
    is_tensor,
    private,
    tensor_if_array,
    tf,
    to_tensor,
)
from tfspecs._types import Operand, Size, SparseTensor, Tensor
from tfspecs.specs._values import NUMPY, SCALARS, as_array


def add_axis(leaf: object) -> Any:
    """`leaf` as a batch of one."""
    if isinstance(leaf, NUMPY + SCALARS):
        return as_array(leaf)[None]
    if isinstance(leaf, classes.SparseTensor):
        return expand_sparse(leaf, 0)
    if isinstance(leaf, classes.RaggedTensor):
        return uniform_rows(leaf, sizes_of(leaf, 0, 1)[0], 1)
    return tf.raw_ops.ExpandDims(input=leaf, axis=0)


def uniform_rows(values: Operand, size: Size, rows: Size) -> Any:
    """`values` as a ragged tensor of `rows` rows, each of `size` items."""
    dtype = values.row_splits.dtype if isinstance(values, classes.RaggedTensor) else tf.int64
    size, rows = (
        tf.cast(n, dtype) if is_tensor(n) else tf.constant(n, dtype) for n in (size, rows)
    )
    return tf.RaggedTensor.from_uniform_row_length(values, size, rows, validate=False)


def sizes_of(leaf: Any, start: int = 0, stop: int | None = None) -> list[Size]:
    """The sizes of some dims. Those of a ragged leaf are taken to be even."""
    if isinstance(leaf, NUMPY):
        return list(leaf.shape[start:stop])
    if leaf.shape.rank is None and stop is None:
        raise ValueError("its rank must be known when tracing: set it with tf.ensure_shape")
    if type(leaf) is classes.EagerTensor:
        return list(private.eager_shape(leaf)[start:stop])
    known: list[Any] = [None] * (stop or 0) if leaf.shape.rank is None else leaf.shape.as_list()
    if None not in known[start:stop]:
        return known[start:stop]
    if isinstance(leaf, classes.RaggedTensor):
        shape = leaf.bounding_shape(out_type=tf.int64)
    else:
        shape = (
            leaf.dense_shape if isinstance(leaf, classes.SparseTensor) else tf.shape(leaf, tf.int64)
        )
    if executing_eagerly():
        return shape.numpy().tolist()[start:stop]
    return [shape[i] if known[i] is None else known[i] for i in range(len(known))[start:stop]]


def reshape(leaf: Any, sizes: Sequence[Size]) -> Any:
    """Reshapes a dense leaf. A trace keeps each size that is an int."""
    if isinstance(leaf, NUMPY) and not any(map(is_tensor, sizes)):
        return leaf.reshape(sizes)
    return tf.raw_ops.Reshape(tensor=tensor_if_array(leaf), shape=size_vector(sizes))


def size_vector(sizes: Sequence[Size]) -> Tensor:
    """The sizes as an int64 tensor."""
    if any(map(is_tensor, sizes)):
        return tf.stack([n if is_tensor(n) else tf.constant(n, tf.int64) for n in sizes])
    return to_tensor(np.array(sizes, np.int64))


def rearrange(
    operation: Callable[..., Any],
    leaves: Sequence[Any],
    ranks: Sequence[int],
    blank: Callable[..., Operand] | None = None,
) -> Any:
    """`operation(*leaves)`, for leaves of any form.

    `operation` takes dense leaves, may only move what lies under the first `ranks` dims
    of each, and gives one result or a list. With `blank`, a function from rows to those
    rows and one more, it may also fill in -1 for that row.
    """
    if not isinstance(leaves[0], classes.SPARSE_OR_RAGGED):
        return operation(*leaves)
    numbers = []
    count: Size = 0
    for leaf, rank in zip(leaves, ranks):
        sizes = sizes_of(leaf, 0, rank)
        numbers.append(reshape(count + tf.range(math.prod(sizes), dtype=tf.int64), sizes))
        count += math.prod(sizes)
    rows = _concat(list(map(_merge, leaves, ranks)))
    chosen = operation(*numbers)
    if blank is not None:
        rows, chosen = blank(rows), chosen % (count + 1)
    take = _take_sparse if isinstance(rows, classes.SparseTensor) else _take_ragged
    return [take(rows, part) for part in chosen] if isinstance(chosen, list) else take(rows, chosen)


def _merge(leaf: Any, rank: int) -> Operand:
    """`leaf` with its first `rank` dims, which may be none, as one."""
    if rank == 0:
        return add_axis(leaf)
    if rank == 1:
        return leaf
    if isinstance(leaf, classes.SparseTensor):
        return _merge_sparse(leaf, rank)
    return leaf.merge_dims(0, rank - 1)


def sparse_tensor(indices: Tensor, values: Tensor, shape: object, known: object) -> SparseTensor:
    """A sparse tensor whose static shape is `known`, which a trace could not work out."""
    result = tf.SparseTensor(indices, values, shape)
    if not executing_eagerly():
        result.set_shape(known)
    return result


def expand_sparse(leaf: SparseTensor, axis: int) -> SparseTensor:
    """A sparse tensor with a new dim of size 1 at `axis`."""
    indices, sizes = leaf.indices, leaf.dense_shape
    if axis:
        indices = tf.concat([indices[:, :axis], 0 * indices[:, :1], indices[:, axis:]], 1)
        sizes = tf.concat([sizes[:axis], [1], sizes[axis:]], 0)
    else:
        indices, sizes = tf.pad(indices, [[0, 0], [1, 0]]), tf.concat([[1], sizes], 0)
    known = leaf.shape[:axis].concatenate([1]).concatenate(leaf.shape[axis:])
    return sparse_tensor(indices, leaf.values, sizes, known)


def _merge_sparse(leaf: SparseTensor, rank: int) -> SparseTensor:
    outer = leaf.dense_shape[:rank]
    strides = tf.math.cumprod(outer, exclusive=True, reverse=True)
    rows = tf.reduce_sum(leaf.indices[:, :rank] * strides, axis=1, keepdims=True)
    return sparse_tensor(
        tf.concat([rows, leaf.indices[:, rank:]], 1),
        leaf.values,
        tf.concat([[tf.reduce_prod(outer)], leaf.dense_shape[rank:]], 0),
        tf.TensorShape([leaf.shape[:rank].num_elements()]) + leaf.shape[rank:],
    )


def _concat(parts: list[Any]) -> Any:
    first = parts[0]
    if len(parts) == 1:
        return first
    if not isinstance(first, classes.SparseTensor):
        return tf.concat(parts, 0)
    # `tf.sparse.concat` has no gradient, so it is asked only where each entry goes.
    places = tf.sparse.concat(0, [_numbered(part, parts[:i]) for i, part in enumerate(parts)])
    values = tf.gather(tf.concat([part.values for part in parts], 0), places.values)
    known = tf.TensorShape([None]) + first.shape[1:]
    return sparse_tensor(places.indices, values, places.dense_shape, known)


def _numbered(part: SparseTensor, before: list[SparseTensor]) -> SparseTensor:
    """`part` with each value replaced by its index among the values of all parts."""
    start = sum(tf.size(other.values) for other in before)
    return part.with_values(start + tf.range(tf.size(part.values)))


def _take_ragged(rows: Operand, numbers: Tensor) -> Operand:
    """The rows with these numbers, under outer dims of the numbers' shape."""
    sizes = sizes_of(numbers)
    if not sizes:
        return tf.gather(rows, numbers)
    taken = tf.gather(rows, reshape(numbers, [math.prod(sizes)]))
    if isinstance(count := math.prod(sizes), int) and isinstance(taken, classes.RaggedTensor):
        taken.row_splits.set_shape([count + 1])
    for axis in range(len(sizes) - 1, 0, -1):
        taken = uniform_rows(taken, sizes[axis], math.prod(sizes[:axis]))
    return taken


def _take_sparse(rows: SparseTensor, numbers: Tensor) -> SparseTensor:
    order = tf.argsort(rows.indices[:, 0], stable=True)
    owners, wanted = tf.gather(rows.indices[:, 0], order), tf.reshape(numbers, [-1])
    spans = tf.ragged.range(
        *(
            search(sorted_inputs=owners[None], values=wanted[None])[0]
            for search in (tf.raw_ops.LowerBound, tf.raw_ops.UpperBound)
        )
    )
    entries = tf.gather(order, spans.values)
    outer = size_vector(sizes_of(numbers))
    return sparse_tensor(
        tf.concat(
            [unravel(spans.value_rowids(), outer), tf.gather(rows.indices, entries)[:, 1:]], 1
        ),
        tf.gather(rows.values, entries),
        tf.concat([outer, rows.dense_shape[1:]], 0),
        numbers.shape + rows.shape[1:],
    )


def unravel(places: Tensor, sizes: Tensor) -> Tensor:
    """One row of indices into a shape for each flat place. Sizes may be 0."""
    sizes = tf.maximum(sizes, 1)
    return places[:, None] // tf.math.cumprod(sizes, exclusive=True, reverse=True) % sizes
