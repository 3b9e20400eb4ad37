"""Parsing a batch of records in a graph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Tensor
from tfspecs.nest._interface import show_path
from tfspecs.records._features import FLOATS, INTEGERS, JPEG, RAW, STRINGS, Feature
from tfspecs.replay._interface import LeafLayout, Ragged
from tfspecs.specs._interface import as_dtype, assertion

_LIST_DTYPES = {FLOATS: "float32", INTEGERS: "int64", STRINGS: "string"}
#: `decode_raw` lacks these dtypes, so each is read as the signed one of its size.
_SIGNED = {"uint32": "int32", "uint64": "int64"}


def parse_batch(records: Tensor, labels: Tensor, features: Sequence[Feature]) -> list[Nest]:
    """For each feature, a column with a row for each record.

    That of a fixed leaf is finished. That of a variable leaf is a `Ragged`, with a ragged tensor
    for each of the leaf's features.
    """
    dense: dict[str, tuple[object, Sequence[int | None]]] = {}
    ragged: dict[str, object] = {}
    for feature in features:
        ragged.update(dict.fromkeys(feature.size_names, tf.int64))
        if feature.encoding not in _LIST_DTYPES:
            dense[feature.name] = tf.string, ()
        elif None in feature.leaf.shape or 0 in feature.leaf.shape:
            ragged[feature.name] = tf.as_dtype(_LIST_DTYPES[feature.encoding])
        else:
            dense[feature.name] = _LIST_DTYPES[feature.encoding], feature.leaf.shape
    starts = tf.strings.substr(records, 0, 1)
    is_example = tf.equal(starts, b"\n") | tf.equal(starts, b"")
    with tf.control_dependencies([require(is_example, labels, " is not a tf.train.Example")]):
        # `tf.io.parse_example` would make names of ops from the keys, which may be any text.
        parsed = tf.raw_ops.ParseExampleV2(
            serialized=records,
            names=labels,
            sparse_keys=tf.constant([], tf.string),
            dense_keys=tf.constant(list(dense), tf.string),
            ragged_keys=tf.constant(list(ragged), tf.string),
            dense_defaults=[tf.constant([], dtype) for dtype, _ in dense.values()],
            num_sparse=0,
            sparse_types=[],
            ragged_value_types=list(ragged.values()),
            ragged_split_types=[tf.int64] * len(ragged),
            dense_shapes=[shape for _, shape in dense.values()],
        )
    found = dict(zip(dense, parsed.dense_values))
    for name, values, splits in zip(ragged, parsed.ragged_values, parsed.ragged_row_splits):
        found[name] = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    return [_column(feature, found, labels) for feature in features]


def require(is_right: Tensor, labels: Tensor, cause: str) -> object:
    """An op that fails with the label of the first record that is not right, and the cause."""
    first = tf.gather(labels, tf.argmin(tf.cast(is_right, tf.int32)))
    message = tf.strings.join([first, cause.encode(errors="backslashreplace")])
    return assertion(tf.reduce_all(is_right), message)


def _misfit(leaf: LeafLayout) -> str:
    return f": {show_path(leaf.path)} does not fit its spec, {leaf}"


def _column(feature: Feature, found: dict[str, Any], labels: Tensor) -> Nest:
    leaf, column = feature.leaf, found[feature.name]
    if feature.encoding == JPEG:
        spec = tf.TensorSpec(leaf.shape, tf.uint8)
        return tf.map_fn(tf.io.decode_jpeg, column, fn_output_signature=spec)
    if feature.encoding == INTEGERS and leaf.dtype != "int64":
        column = _narrowed(column, leaf, labels)
    sizes = [found[name] for name in feature.size_names]
    if feature.encoding == RAW:
        counts, unit = tf.cast(tf.strings.length(column), tf.int64), as_dtype(leaf.dtype).size
    elif isinstance(column, tf.RaggedTensor):
        counts, unit = column.row_lengths(), 1
    else:
        return column
    with tf.control_dependencies(_size_assertions(leaf, counts, unit, sizes, labels)):
        if None in leaf.shape:
            if feature.encoding == RAW:
                elements = _decoded(tf.strings.reduce_join(column), leaf)
                splits = tf.concat([[0], tf.cumsum(counts // unit)], 0)
            else:
                elements, splits = tf.identity(column.values), column.row_splits
            return Ragged(tf.RaggedTensor.from_row_splits(elements, splits, validate=False), sizes)
        shape = [tf.size(labels), *leaf.shape]
        if 0 in leaf.shape:
            return tf.zeros(shape, leaf.dtype)
        return tf.reshape(_decoded(column, leaf), shape)


def _decoded(data: Tensor, leaf: LeafLayout) -> Tensor:
    elements = tf.io.decode_raw(data, _SIGNED.get(leaf.dtype, leaf.dtype))
    return tf.bitcast(elements, leaf.dtype) if leaf.dtype in _SIGNED else elements


def _narrowed(column: Any, leaf: LeafLayout, labels: Tensor) -> Any:
    """Another program's int64 numbers in the leaf's dtype, which must hold them."""
    low, high = as_dtype(leaf.dtype).limits
    fits = (column >= low) & (column <= min(high, 2**63 - 1))
    is_right = tf.reduce_all(fits, list(range(1, column.shape.rank)))
    with tf.control_dependencies([require(is_right, labels, _misfit(leaf))]):
        return tf.cast(column, leaf.dtype)


def _size_assertions(
    leaf: LeafLayout, counts: Tensor, unit: int, sizes: list[Any], labels: Tensor
) -> list[object]:
    """That each record's number of elements or bytes agrees with the spec and with `sizes`."""
    known = math.prod(size for size in leaf.shape if size is not None)
    conditions = [tf.reduce_all(lengths >= 0, 1) for lengths in sizes]
    if leaf.has_uneven_rows:
        rows, given = tf.ones_like(counts), iter(sizes)
        for size in leaf.shape:
            if size is None:
                lengths = next(given)
                conditions.append(tf.equal(lengths.row_lengths(), rows))
                rows = tf.reduce_sum(lengths, 1)
            else:
                rows *= size
        conditions.append(tf.equal(counts, rows * unit))
    elif sizes:
        shapes = sizes[0].to_tensor(shape=[None, len(leaf.shape)])
        conditions.append(tf.equal(sizes[0].row_lengths(), len(leaf.shape)))
        conditions += [tf.equal(shapes[:, i], n) for i, n in enumerate(leaf.shape) if n is not None]
        conditions.append(tf.equal(counts, tf.reduce_prod(shapes, 1) * unit))
    elif None in leaf.shape:
        conditions.append(tf.equal(counts % (known * unit), 0))
    else:
        conditions.append(tf.equal(counts, known * unit))
    return [require(tf.reduce_all(conditions, 0), labels, _misfit(leaf))]
