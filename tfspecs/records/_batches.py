"""The records of files in batches, in a graph that fails at the first record that is not whole.

TensorFlow's reader gives a damaged record no number, and takes some cuts for the end of the file.
So its errors are left out, which ends the file there, and what was read is compared with what the
file should hold.

Each function in a dataset delays every new iterator, since TensorFlow optimises it again. The raw
ops here stand for dataset classes that would each add one.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Tensor
from tfspecs.formats._tfrecord import FRAME_BYTES
from tfspecs.records._shards import Recovered, Shard, missing_cause
from tfspecs.specs._dense_math import assertion

_READ_BYTES = 2**18


class _File(NamedTuple):
    """Each field is a scalar tensor in the graph."""

    path: bytes
    name: bytes
    compression: str
    length: int
    least_records: int
    missing_cause: str
    damage_cause: str
    may_grow: bool
    is_damaged: bool


def _file(shard: Shard) -> _File:
    is_unsure = shard.is_compressed and shard.recovered is None
    return _File(
        os.fsencode(os.path.abspath(shard.path)),
        shard.path.encode(errors="backslashreplace"),
        "GZIP" if shard.is_compressed else "",
        shard.length if shard.recovered is None else 0,
        shard.least_records,
        missing_cause(shard),
        "is cut short or damaged"
        + ", or the file has changed, or several GZIP files were joined" * is_unsure,
        shard.is_unclosed or not is_unsure,
        shard.recovered is not None and not shard.recovered.is_all,
    )


def record_batches(shards: Sequence[Shard], size: int) -> Any:
    """A dataset of pairs of vectors: records, and the words that name each in an error.

    The last pair of each file is empty. A file with recovered records must come alone.
    """
    dtypes = [tf.string] * 3 + [tf.int64] * 2 + [tf.string] * 2 + [tf.bool] * 2
    if len(shards) == 1:
        return _batches_of(
            _File(*map(tf.constant, _file(shards[0]), dtypes)), size, shards[0].recovered
        )
    files = _File(*map(tf.constant, zip(*map(_file, shards)), dtypes))

    @unconverted
    def batches(file: _File) -> Any:
        return _batches_of(file, size)

    return tf.data.Dataset.from_tensor_slices((files,)).flat_map(batches)


def _batches_of(file: _File, size: int, recovered: Recovered | None = None) -> Any:
    @unconverted
    def step(state: tuple[Tensor, Tensor], records: Tensor) -> tuple[object, object]:
        count, length = state
        added = tf.size(records, tf.int64)
        with tf.control_dependencies([_end_assertion(file, count, length, added > 0)]):
            numbers = tf.strings.as_string(count + tf.range(added))
            labels = tf.strings.join([file.name, ": record ", numbers])
            contents = tf.reduce_sum(tf.cast(tf.strings.length(records), tf.int64))
            return (count + added, length + contents + added * FRAME_BYTES), (records, labels)

    # Where errors are left out, a file that cannot be opened would be tried for ever.
    opened = _strings(
        tf.raw_ops.FixedLengthRecordDatasetV2(
            filenames=file.path,
            header_bytes=0,
            record_bytes=1,
            footer_bytes=0,
            buffer_size=1,
            compression_type="",
        )
    )
    records = _strings(
        tf.raw_ops.TFRecordDataset(
            filenames=file.path, compression_type=file.compression, buffer_size=_READ_BYTES
        )
    )
    records = records.ignore_errors()
    if recovered is not None:
        last = tf.data.Dataset.from_tensor_slices(tf.constant(recovered.last, tf.string))
        records = records.take(recovered.earlier).concatenate(last)
    end = tf.data.Dataset.from_tensors(tf.constant([], tf.string))
    batches = opened.take(1).skip(1).batch(1).concatenate(records.batch(size))
    zero = tf.constant(0, tf.int64)
    return batches.concatenate(end).scan((zero, zero), step)


def _strings(variant: Tensor) -> Any:
    return tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.string))


def _end_assertion(file: _File, count: Tensor, length: Tensor, has_more: Tensor) -> object:
    is_whole = ~file.is_damaged & tf.where(
        file.may_grow, length >= file.length, tf.equal(tf.math.floormod(length, 2**32), file.length)
    )
    cause = tf.where(is_whole, file.missing_cause, file.damage_cause)
    message = tf.strings.join([file.name, ": record ", tf.strings.as_string(count), " ", cause])
    return assertion(has_more | (is_whole & (count >= file.least_records)), message)
