"""Assertion ops for what a trace cannot decide."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from tfspecs._tensorflow import classes, is_compiling, tensor_if_array, tf
from tfspecs._types import Path, Shape, Size, Tensor
from tfspecs.nest._paths import show_path
from tfspecs.specs._dense_math import assertion
from tfspecs.specs._describe import UNEVEN, Leaf, show_shape
from tfspecs.specs._values import is_symbolic

_T = TypeVar("_T")

_ANY = -1  # In a shape vector: a size that agrees with any other.


class ShapeTest(NamedTuple):
    """A condition on a leaf's shape, and what to say if it does not hold."""

    condition: Tensor
    path: Path
    message: tuple[object, ...]
    is_dense: bool = True

    def as_assertion(self) -> object:
        """An assertion op, which stops XLA's compiler too.

        XLA drops assertion ops, but knows dense shapes as it compiles. So it is given an
        op, named after the path, that has the right shape only if the condition holds.
        """
        condition = self.condition
        if self.is_dense and is_compiling():
            name = "tfspecs_shape_mismatch_at_" + re.sub(
                r"[^A-Za-z0-9_.]", "_", show_path(self.path)
            )
            probe = tf.zeros([tf.cast(condition, tf.int32)], tf.int32)
            condition = tf.equal(tf.reduce_sum(tf.ensure_shape(probe, [1], name=name)), 0)
        return assertion(condition, *self.message)


def element_assertion(mask: object, array: object, message: str) -> object:
    """Fails unless all of `mask` holds, with the first element of `array` where it does not."""
    # One more element at the end gives an empty array something to index.
    wrong = tf.concat([~tf.reshape(mask, [-1]), [True]], 0)
    first = tf.argmax(tf.cast(wrong, tf.int32), output_type=tf.int32)
    flat = tf.reshape(tf.broadcast_to(array, tf.shape(mask)), [-1])
    value = tf.gather(tf.concat([flat, tf.zeros([1], flat.dtype)], 0), first)
    if flat.dtype.is_complex:
        value = tf.stack([tf.math.real(value), tf.math.imag(value)])
    shown = tf.cast(value, tf.int64 if flat.dtype.is_integer else tf.float64)
    return assertion(tf.reduce_all(mask), f"{message}; found", shown, "at flat index", first)


def runtime_shape(value: object) -> Tensor:
    """The int64 shape at run time. A ragged dim is UNEVEN, or _ANY if it has no row."""
    if isinstance(value, classes.SparseTensor):
        return value.dense_shape
    if not isinstance(value, classes.RaggedTensor):
        return tf.shape(_with_fresh_dims(value), out_type=tf.int64)
    sizes = [value.nrows(tf.int64)]
    for lengths in value.nested_row_lengths():
        lengths = tf.cast(lengths, tf.int64)
        longest = tf.reduce_max(tf.concat([lengths, [_ANY]], 0))
        is_even = tf.reduce_all(tf.equal(lengths, longest))
        sizes.append(tf.where(is_even, longest, tf.constant(UNEVEN, tf.int64)))
    return tf.concat([tf.stack(sizes), runtime_shape(value.flat_values)[1:]], 0)


def _with_fresh_dims(value: object) -> Tensor:
    """`value`, with unknown dims that the graph optimizer cannot trace back to its own.

    If a later op needs a dim to be 3, as a matmul does, the optimizer takes it to be 3
    everywhere, and folds away the assertion that would have named the leaf. A slice of
    everything copies nothing, and gets new dims.
    """
    tensor = tf.convert_to_tensor(tensor_if_array(value))
    rank = tensor.shape.rank
    if rank is None:
        return tf.strided_slice(tensor, [0], [0], ellipsis_mask=1)
    if tensor.shape.is_fully_defined():
        return tensor
    return tf.strided_slice(tensor, [0] * rank, [tf.int32.max] * rank)


def _vector(dims: Sequence[int | None]) -> Tensor:
    return tf.constant([_ANY if size is None else size for size in dims], tf.int64)


def shape_tests(
    paths: Sequence[Path],
    tensors: Sequence[object],
    values: Sequence[Leaf],
    specs: Sequence[Leaf],
    outer: Shape | None,
) -> list[ShapeTest]:
    """One test for each leaf whose unknown dims could still be wrong."""
    tests = []
    first: tuple[Path, object, Leaf] | None = None
    outer_vector = None  # The outer dims that the leaves must have.
    leaves = sorted(zip(paths, tensors, values, specs), key=lambda leaf: leaf[3].shape is None)
    for path, tensor, value, spec in leaves:
        has_no_outer = outer == () or (outer is None and first is None)
        if not is_symbolic(tensor) or (spec.shape is None and has_no_outer):
            continue
        # An outer size that no leaf states is whatever the first leaf turns out to have.
        has_open_size = outer is None or None in outer
        against_first = has_open_size and first is not None
        first = first or (path, tensor, spec)
        if value.shape is not None and not against_first:
            wanted = (outer or ()) + (spec.shape or ())
            if all(size is None or found is not None for found, size in zip(value.shape, wanted)):
                continue
        if outer_vector is None:
            outer_vector = _outer_vector(first[1], first[2], outer)
        shape, inner = runtime_shape(tensor), _vector(spec.shape or ())
        condition = shapes_agree(shape, tf.concat([outer_vector, inner], 0), spec.shape is not None)
        source = f", as {show_path(first[0])} has," if against_first else ""
        then = "" if spec.shape is None else f" and then {show_shape(spec.shape)},"
        start = f"{show_path(path)} does not fit: expected outer dims"
        message = (start, outer_vector, f"{source}{then} found shape", shape)
        is_dense = not isinstance(tensor, classes.SPARSE_OR_RAGGED) and not isinstance(
            first[1], classes.SPARSE_OR_RAGGED
        )
        tests.append(ShapeTest(condition, path, message, is_dense))
    return tests


def _outer_vector(tensor: object, spec: Leaf, outer: Shape | None) -> Tensor:
    """`outer` as a vector. The sizes that it leaves open are those of `tensor`."""
    if outer is not None and None not in outer:
        return _vector(outer)
    shape = runtime_shape(tensor)
    if outer is None:
        return shape[: tf.maximum(tf.size(shape) - len(spec.shape or ()), 0)]
    known, found = _vector(outer), _first_sizes(shape, len(outer))
    return tf.where(tf.equal(known, _ANY), found, known)


def _first_sizes(shape: Tensor, count: Size) -> Tensor:
    """The first `count` sizes, with zeros for those that `shape` lacks."""
    return tf.concat([shape, tf.zeros([count], tf.int64)], 0)[:count]


def shapes_agree(shape: Tensor, wanted: Tensor, is_whole: bool) -> Tensor:
    """Whether `shape` is `wanted`, or starts with it unless `is_whole`."""
    rank, count = shape.shape[0], wanted.shape[0]
    if rank is None or count is None:
        rank, count = tf.size(shape), tf.size(wanted)
        shape = _first_sizes(shape, count)
    elif rank > count:
        shape = shape[:count]
    same = tf.equal(shape, wanted) | tf.equal(wanted, _ANY) | tf.equal(shape, _ANY)
    if isinstance(rank, int):
        return tf.reduce_all(same)
    return tf.reduce_all(same) & (tf.equal(rank, count) if is_whole else rank >= count)


def after_assertions(assertions: Sequence[object], leaves: list[_T]) -> list[_T]:
    """The leaves, with each tensor waiting for the assertions."""
    if not assertions:
        return leaves
    with tf.control_dependencies(assertions):
        return [_identity(leaf) for leaf in leaves]


def _identity(leaf: object) -> Any:
    if isinstance(leaf, classes.SparseTensor):
        return leaf.with_values(tf.identity(leaf.values))
    if isinstance(leaf, classes.RaggedTensor):
        return leaf.with_flat_values(tf.identity(leaf.flat_values))
    return tf.identity(leaf) if isinstance(leaf, classes.Tensor) else leaf
