"""Parsing a batch of records in a graph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.nest._paths import show_path
from tfspecs.records._features import FLOATS, INTEGERS, JPEG, JPEG_START, RAW, STRINGS, Feature
from tfspecs.replay._ragged import Ragged
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs._dense_math import assertion
from tfspecs.specs._dtypes import as_dtype

_LIST_DTYPES = {FLOATS: "float32", INTEGERS: "int64", STRINGS: "string"}
#: `decode_raw` lacks these dtypes, so each is read as the signed one of its size.
_SIGNED = {"uint32": "int32", "uint64": "int64"}
_FIRST_FIELD = 0x0A


def parse_batch(
    records: Tensor, labels: Tensor, features: Sequence[Feature], absent: Sequence[Feature]
) -> list[Nest]:
    """For each feature, a column with a row for each record.

    That of a fixed leaf is finished. That of a variable leaf is a `Ragged`, with a ragged tensor
    for each of the leaf's features. A record that has one of `absent` is an error.
    """
    dense: dict[str, tuple[object, Sequence[int | None]]] = {}
    ragged = {own.name: tf.as_dtype(_LIST_DTYPES.get(own.encoding, "string")) for own in absent}
    for feature in features:
        ragged.update(dict.fromkeys(feature.size_names, tf.int64))
        if feature.encoding not in _LIST_DTYPES:
            dense[feature.name] = tf.string, ()
        elif None in feature.leaf.shape or 0 in feature.leaf.shape:
            ragged[feature.name] = tf.as_dtype(_LIST_DTYPES[feature.encoding])
        else:
            dense[feature.name] = _LIST_DTYPES[feature.encoding], feature.leaf.shape
    is_example = _look_like_examples(records)
    with tf.control_dependencies([_require([(is_example, " is not a tf.train.Example")], labels)]):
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
    checks = [
        (condition, _misfit(feature.leaf))
        for feature in features
        for condition in _conditions(feature, found)
    ]
    for feature in absent:
        cause = (
            f": {show_path(feature.leaf.path)} has a default, since record 0 lacks it, and a value"
        )
        checks.append((tf.equal(found[feature.name].row_lengths(), 0), cause))
    with tf.control_dependencies([_require(checks, labels)] if checks else []):
        return [_column(feature, found, labels) for feature in features]


def _look_like_examples(records: Tensor) -> Tensor:
    """Whether each is empty, or starts with a whole first field that starts with its first field.

    TensorFlow's own error for other bytes names no record.
    """
    start = tf.cast(tf.io.decode_raw(records, tf.uint8, fixed_length=7), tf.int64)
    digits = start[:, 1:6]  # The field's length, as a varint.
    is_used = tf.math.cumprod(digits // 128, 1, exclusive=True)
    size = tf.reduce_sum(digits % 128 * is_used * [128**n for n in range(5)], 1)
    offset = tf.reduce_sum(is_used, 1) + 1
    length = tf.cast(tf.strings.length(records), tf.int64)
    has_entry = tf.equal(tf.gather(start, offset, batch_dims=1), _FIRST_FIELD) | (size < 1)
    is_whole = tf.equal(start[:, 0], _FIRST_FIELD) & (offset + size <= length)
    return (is_whole & has_entry) | (length < 1)


def _require(checks: list[tuple[Tensor, str]], labels: Tensor) -> object:
    """An op that fails with the first record and cause for which a vector of bools is False."""
    failed = tf.where(~tf.stack([condition for condition, _ in checks], 1))
    record, check = tf.unstack(failed[:1], 2, axis=1)
    causes = [cause.encode(errors="backslashreplace") for _, cause in checks]
    message = tf.strings.join([tf.gather(labels, record), tf.gather(causes, check)])
    return assertion(tf.equal(tf.size(failed), 0), message)


def _column(feature: Feature, found: dict[str, Any], labels: Tensor) -> Nest:
    leaf, column = feature.leaf, found[feature.name]
    if feature.encoding == JPEG:
        return _images(column, labels, leaf)
    if None in leaf.shape:
        if feature.encoding == RAW:
            elements = _decoded(tf.strings.reduce_join(column), leaf)
            counts = tf.cast(tf.strings.length(column), tf.int64) // as_dtype(leaf.dtype).size
            column = tf.RaggedTensor.from_row_lengths(elements, counts, validate=False)
        return Ragged(_cast(column, leaf), [found[name] for name in feature.size_names])
    if 0 in leaf.shape:
        return tf.zeros([tf.size(labels), *leaf.shape], leaf.dtype)
    if feature.encoding == RAW:
        return tf.reshape(_decoded(column, leaf), [-1, *leaf.shape])
    return _cast(column, leaf)


def _images(column: Tensor, labels: Tensor, leaf: LeafLayout) -> Tensor:
    @unconverted
    def decode(pair: tuple[Tensor, Tensor]) -> Tensor:
        image = tf.io.decode_jpeg(pair[0])
        fits = tf.reduce_all(tf.equal(tf.shape(image), leaf.shape))
        with tf.control_dependencies([_require([(fits[None], _misfit(leaf))], pair[1][None])]):
            return tf.identity(image)

    spec = tf.TensorSpec(leaf.shape, tf.uint8)
    return tf.map_fn(decode, (column, labels), fn_output_signature=spec)


def _misfit(leaf: LeafLayout) -> str:
    return f": {show_path(leaf.path)} does not fit its spec, {leaf}"


def _cast(column: Any, leaf: LeafLayout) -> Any:
    return column if column.dtype.name == leaf.dtype else tf.cast(column, leaf.dtype)


def _decoded(data: Tensor, leaf: LeafLayout) -> Tensor:
    elements = tf.io.decode_raw(data, _SIGNED.get(leaf.dtype, leaf.dtype))
    return tf.bitcast(elements, leaf.dtype) if leaf.dtype in _SIGNED else elements


def _conditions(feature: Feature, found: dict[str, Any]) -> list[Tensor]:
    """What the parser has not checked of a feature, with a bool for each record."""
    leaf, column = feature.leaf, found[feature.name]
    dtype, sizes = as_dtype(leaf.dtype), [found[name] for name in feature.size_names]
    conditions = []
    if feature.encoding == INTEGERS and leaf.dtype != "int64":
        fits = (column >= dtype.limits[0]) & (column <= min(dtype.limits[1], 2**63 - 1))
        conditions.append(tf.reduce_all(fits, list(range(1, column.shape.rank))))
    if feature.encoding == JPEG:
        conditions.append(tf.equal(tf.strings.substr(column, 0, len(JPEG_START)), JPEG_START))
    elif feature.encoding == RAW:
        lengths = tf.cast(tf.strings.length(column), tf.int64)
        conditions += _size_conditions(leaf, lengths, dtype.size, sizes)
    elif isinstance(column, tf.RaggedTensor):
        conditions += _size_conditions(leaf, column.row_lengths(), 1, sizes)
    return conditions


def _size_conditions(leaf: LeafLayout, counts: Tensor, unit: int, sizes: list[Any]) -> list[Tensor]:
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
    return conditions
