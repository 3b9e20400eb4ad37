"""Batch operations that pick, replace, repeat and add rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, is_tensor, tensor_if_array, tf
from tfspecs._types import Path, Size
from tfspecs.checks._interface import (
    ShapeTest,
    after_assertions,
    assertion,
    element_assertion,
    in_words,
    runtime_shape,
    shapes_agree,
)
from tfspecs.nest._interface import flatten_all, flatten_with_structure, map_flat, show_path
from tfspecs.ops import _dense
from tfspecs.ops._operands import (
    are_plainly_alike,
    as_operands,
    require_alike,
    require_same_outer_dims,
)
from tfspecs.specs import spec_of, zeros
from tfspecs.specs._interface import (
    as_rank,
    describe,
    is_symbolic,
    per_replica,
    rearrange,
    size_vector,
)


def _argument(value: Any, name: str, kinds: str) -> Any:
    """An argument as an array, or as a tensor if it is or holds one."""
    leaves = flatten_with_structure(value)[1]
    what = "booleans" if kinds == "b" else "integers"
    for leaf in leaves:
        if describe(leaf).form is None:
            advice = ": pass range(start, stop)" if isinstance(leaf, slice) else ""
            raise TypeError(f"{name} must be {what}, not {in_words(leaf)}{advice}")
    if any(map(is_tensor, leaves)):
        value = tf.convert_to_tensor(value)
    else:
        value = np.asarray(value, None if leaves else {"b": bool, "iu": np.int64}[kinds])
    dtype = describe(value).dtype
    if dtype is None or not (dtype.is_bool if kinds == "b" else dtype.is_integer):
        own = value.dtype if isinstance(value, np.ndarray) else dtype.name
        raise TypeError(f"{name} must be {what}, not {own}")
    if describe(value).shape is None:
        raise ValueError(f"the rank of {name} must be known when tracing")
    return value


def _indices(indices: Any, size: Size) -> Any:
    """Indices within `size` rows, counted from the start. Negative ones count from the end."""
    indices = _argument(indices, "indices", "iu")
    if is_symbolic(indices) or is_symbolic(size):
        least = 0 if describe(indices).dtype.is_unsigned else -size  # A huge one wraps round.
        indices = tf.cast(tensor_if_array(indices), tf.int64)
        mask = (indices >= least) & (indices < size)
        message = "an index is out of range for the outer dim"
        with tf.control_dependencies([element_assertion(mask, indices, message)]):
            return tf.where(indices < 0, indices + size, indices)
    array = np.asarray(indices)
    if array.size and not -size <= int(array.min()) <= int(array.max()) < size:
        worst = array.max() if int(array.max()) >= size else array.min()
        raise IndexError(f"index {worst} is out of range for an outer dim of size {size}")
    array = np.asarray(array.astype(np.int64) % max(size, 1))
    return tf.convert_to_tensor(array) if is_tensor(indices) else array


def _count(count: Any, name: str) -> Size:
    count = _argument(count, name, "iu")
    if len(count.shape):
        raise ValueError(f"{name} must be a scalar")
    return tf.cast(count, tf.int64) if is_symbolic(count) else as_rank(int(count), name)


@per_replica
def gather(values: Any, indices: Any, axis: int = 0) -> Any:
    """The rows at `indices` along an outer dim, which takes the shape of `indices`.

    >>> gather({"a": np.array([10, 20, 30])}, [2, 0])
    {'a': array([30, 10])}
    """
    axis = as_rank(axis, "axis")
    structure, leaves = flatten_with_structure(values)
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    chosen = _indices(indices, sizes[axis]) if leaves else None

    def one(leaf: Any) -> Any:
        return rearrange(lambda dense: _dense.take(dense, chosen, axis), [leaf], [axis + 1])

    return structure.pack(map_flat(structure, one, leaves))


@per_replica
def scatter(values: Any, indices: Any, updates: Any, axis: int = 0) -> Any:
    """`values` with the rows at `indices`, a vector, replaced by the rows of `updates`.

    Of two updates for one index, the later wins.

    >>> scatter({"a": np.array([10, 20, 30])}, [2], {"a": np.array([7])})
    {'a': array([10, 20,  7])}
    """
    axis = as_rank(axis, "axis")
    structure, (leaves, news) = flatten_all([values, updates], ("values", "updates"))
    if not leaves:
        return structure.pack([])
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    chosen = _indices(indices, sizes[axis])
    if len(chosen.shape) != 1:
        raise ValueError("indices must be a vector, with one index for each row of updates")
    wanted = [size if isinstance(size, int) else None for size in sizes[:axis]]
    news, new_sizes = require_same_outer_dims(structure, news, (*wanted, chosen.shape[0]))
    sources = _sources(chosen, sizes[axis], new_sizes[axis])

    def replace(old: Any, new: Any) -> Any:
        return _dense.take(_dense.concat([old, new], axis), sources, axis)

    def one(path: Path, old: Any, new: Any) -> Any:
        require_alike(path, [old, new], free=axis)
        result = rearrange(replace, [old, new], [axis + 1] * 2)
        return with_shape(result, old.shape)

    return structure.pack(map_flat(structure, one, structure.paths, leaves, news))


def _sources(indices: Any, size: Size, count: Size) -> Any:
    """For each row of the result, its place among the old rows followed by the new."""
    if _dense.is_numpy(indices, size, count):
        sources = np.arange(size)
        np.maximum.at(sources, indices, size + np.arange(count))
        return sources
    new = size + tf.range(count, dtype=tf.int64)
    condition = tf.equal(tf.size(indices), tf.size(new))
    test = ShapeTest(condition, ("indices",), ("updates must have one row an index",))
    with tf.control_dependencies([test.as_assertion()]):
        latest = tf.math.unsorted_segment_max(new, indices, size)
    return tf.maximum(latest, tf.range(size, dtype=tf.int64))


def with_shape(leaf: Any, shape: Any) -> Any:
    if isinstance(leaf, (classes.Tensor, classes.SparseTensor)) and is_symbolic(leaf):
        leaf.set_shape(shape)
    return leaf


@per_replica
def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Each row from one of two like nests. `condition` has the shape of their outer dims.

    >>> where([True, False], {"a": np.ones((2, 2), int)}, {"a": np.zeros((2, 2), int)})["a"]
    array([[1, 1],
           [0, 0]])
    """
    condition = _argument(condition, "condition", "b")
    structure, rows = flatten_all([if_true, if_false], ("if_true", "if_false"))
    outer = describe(condition).shape or ()
    if not outer and structure.num_leaves:
        rows = list(map(list, zip(*map_flat(structure, as_operands, zip(*rows)))))
    rows = [
        require_same_outer_dims(structure, leaves, outer, ("condition", condition))[0]
        for leaves in rows
    ]
    pick, rank = _dense.RowPicker(condition), len(outer)

    def one(path: Path, first: Any, second: Any) -> Any:
        if not are_plainly_alike([first, second]):
            require_alike(path, [first, second])
            first = _require_no_broadcast(path, first, second, rank)
        return rearrange(pick, [first, second], [rank, rank])

    return structure.pack(map_flat(structure, one, structure.paths, *rows))


def _require_no_broadcast(path: Path, first: Any, second: Any, rank: int) -> Any:
    shapes = [describe(leaf).shape for leaf in (first, second)]
    if isinstance(first, classes.SPARSE_OR_RAGGED) or all(
        s is not None and None not in s[rank:] for s in shapes
    ):
        return first
    one, other = runtime_shape(first), runtime_shape(second)
    message = (f"{show_path(path)}: the two branches differ in shape:", one, other)
    test = ShapeTest(shapes_agree(one, other, is_whole=True), path, message)
    return after_assertions([test.as_assertion()], [tf.convert_to_tensor(first)])[0]


@per_replica
def tile(values: Any, times: Any) -> Any:
    """Each row `times` times in a row, in the order of TF-Agents' `tile_batch`.

    >>> tile({"a": np.array([1, 2])}, 2)
    {'a': array([1, 1, 2, 2])}
    """
    times = _count(times, "times")
    structure, leaves = flatten_with_structure(values)
    leaves, (rows,) = require_same_outer_dims(structure, leaves, 1)
    return structure.pack(map_flat(structure, lambda leaf: tile_leaf(leaf, times, rows), leaves))


def tile_leaf(leaf: Any, times: Size, rows: Size) -> Any:
    return rearrange(lambda dense: _dense.repeat(dense, times, rows), [leaf], [1])


@per_replica
def pad(values: Any, size: Any, axis: int = 0) -> tuple[Any, Any]:
    """`values` lengthened to `size` along an outer dim, and the mask of the real rows.

    The new rows are zeros, empty strings or empty. The mask has the outer dims up to and
    including `axis`. A `size` that would cut rows off is an error.

    >>> pad({"a": np.array([1, 2])}, 3)
    ({'a': array([1, 2, 0])}, array([ True,  True, False]))
    """
    axis, size = as_rank(axis, "axis"), _count(size, "size")
    structure, leaves = flatten_with_structure(values)
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    count, message = size - sizes[axis], "cannot pad to fewer rows than there are"
    if is_tensor(count):
        (count,) = after_assertions([assertion(count >= 0, message)], [count])
    elif count < 0:
        raise ValueError(f"{message}: size is {size}, and axis {axis} has {sizes[axis]}")

    def padded(leaf: Any, fill: int = 0) -> Any:
        result = _dense.pad(leaf, count, axis, fill)
        known = [*leaf.shape[:axis], size if isinstance(size, int) else None]
        return with_shape(result, tf.TensorShape(known) + leaf.shape[axis + 1 :])

    def one(leaf: Any) -> Any:
        if isinstance(leaf, classes.SPARSE_OR_RAGGED):
            return rearrange(lambda rows: padded(rows, -1), [leaf], [axis + 1], _with_empty_row)
        return padded(leaf)

    real = (
        np.ones(sizes, bool) if _dense.is_numpy(*leaves) else tf.ones(size_vector(sizes), tf.bool)
    )
    return structure.pack(map_flat(structure, one, leaves)), padded(real)


def _with_empty_row(rows: Any) -> Any:
    if not isinstance(rows, classes.SparseTensor):
        return tf.concat([rows, zeros(spec_of(rows, 1), [1])], 0)
    shape = tf.concat([rows.dense_shape[:1] + 1, rows.dense_shape[1:]], 0)
    return with_shape(tf.SparseTensor(rows.indices, rows.values, shape), [None, *rows.shape[1:]])
