"""`dataset`."""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Union

import numpy as np

from tfspecs._tensorflow import require_tensorflow, tf, unconverted
from tfspecs._types import Array, Nest, Tensor
from tfspecs.checks import SpecError
from tfspecs.checks._migration import require_mappings
from tfspecs.formats import load
from tfspecs.formats._record_specs import SPEC_SUFFIX
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.records._batches import record_batches
from tfspecs.records._bounds import require_bounds
from tfspecs.records._encoder import as_strings
from tfspecs.records._features import Feature, Schema, features_of
from tfspecs.records._foreign import as_found, leaves_found
from tfspecs.records._parser import parse_batch
from tfspecs.records._recovery import with_recovered
from tfspecs.records._shards import (
    Paths,
    Shard,
    find_files,
    is_as_written,
    open_shard,
    unclosed_message,
    usual_record_bytes,
)
from tfspecs.replay._dataset import ragged_specs, ragged_tensor, without_lists
from tfspecs.replay._migration import match_layouts
from tfspecs.replay._ragged import Ragged, even_lengths
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs._dtypes import as_dtype

#: A batch for the parser has about this many bytes, and at most this many records.
_BATCH_BYTES = 2**22
_MOST_FIXED, _MOST_VARIABLE = 1024, 64

_Changes = Mapping[object, Nest]
_Sources = Sequence[Union[int, Array, Ragged]]


@unconverted
def dataset(
    paths: Paths,
    specs: Nest = None,
    *,
    defaults: _Changes | None = None,
    renames: _Changes | None = None,
) -> Any:
    """A `tf.data.Dataset` of the items in files of `Writer` or of TF-Agents' `TFRecordObserver`.

    The items come one at a time, in order, with a tuple for each list. They are parsed in batches,
    by TensorFlow's own ops. GZIP is recognised by the contents. Iterating raises an error that
    names the file and the record where a file is cut or damaged, after the items before it.
    A warning names a file whose writer did not close it.

    The files of a pattern or directory are sorted by name, so `s10` precedes `s2`. Of a directory
    it reads the files that have a spec beside them, are named `*.tfrecord`, or start as an
    `Example`'s record does. The dataset calls no Python, so its iterators can be checkpointed. It
    reads the JPEG images of `TFRecordObserver`, and needs no TF-Agents.

    In a file of another program, which has no spec, each leaf is the feature named by its path, and
    others are ignored. An `int64_list` also fills narrower integers and bools that hold its values.
    The first record decides which leaves need `defaults` or `renames`. A feature with a `None` dim
    that a later record lacks is empty.

    Args:
        paths: a file, a glob pattern or a directory, or a list of them.
        specs: the specs of one item. The default is those beside the first file. Files with no
            spec beside them need it.
        defaults: `{path: value}` for the leaves that `specs` has gained, as for `Store.load`.
        renames: `{old: new}` for the paths that it has renamed.

    Raises:
        SpecError: a file's spec differs in some other way, or has bounds that `specs` does
            not include. The message has the file and the path.

    >>> with tfspecs.records.Writer("a.tfrecord", {"x": tf.TensorSpec([], tf.int32)}) as writer:
    ...     writer.write({"x": 7})
    >>> new = {"y": tf.TensorSpec([], tf.int32), "z": tf.TensorSpec([], tf.bool)}
    >>> (item,) = dataset("*.tfrecord", new, defaults={"z": True}, renames={"x": "y"})
    >>> int(item["y"]), bool(item["z"])
    (7, True)
    """
    require_tensorflow("tfspecs.records.dataset")
    require_mappings(defaults, renames)
    shards = [open_shard(file, load) for file in find_files(paths)]
    if message := unclosed_message(shards):
        warnings.warn(message, stacklevel=2)
    return dataset_of(with_recovered(shards), specs, defaults, renames)


def dataset_of(
    shards: Sequence[Shard],
    specs: Nest,
    defaults: _Changes | None = None,
    renames: _Changes | None = None,
) -> Any:
    first = shards[0]
    if specs is None and (bare := next((s for s in shards if s.specs is None), None)):
        raise FileNotFoundError(
            f"{bare.path}: its spec, {bare.path}{SPEC_SUFFIX}, is missing: copy that file too, or"
            " pass specs"
        )
    wanted = _schema(first) if specs is None else Schema.of(specs)

    def features(shard: Shard) -> tuple[list[Feature], bool, object]:
        leaves: Sequence[LeafLayout] = wanted.leaves
        if shard.specs is not None:
            leaves = _schema(shard).leaves
        elif defaults or renames:
            leaves = leaves_found(wanted, shard, renames or {})
        return as_found(features_of(leaves), shard), shard.specs is None, shard.recovered and shard

    parts = []
    for (stored, is_bare, _), group in itertools.groupby(shards, features):
        alike, leaves = list(group), [feature.leaf for feature in stored]
        try:
            sources = match_layouts(
                leaves, wanted.leaves, wanted.arrays, defaults, renames, "records.dataset"
            )
        except SpecError as error:
            origin = f", beside {first.path}" if specs is None and alike[0] is not first else ""
            raise SpecError(f"{alike[0].path}{origin}: {error}", error.report) from None
        for shard in () if is_bare else alike:
            start = shard.path + f", beside {first.path}" * (specs is None)
            advice = "pass specs whose bounds include those of each file"
            require_bounds(_schema(shard), wanted, sources, start, advice, specs is None)
        absent = _defaulted(stored, sources, wanted) if is_bare else []
        parts.append(_items(alike, stored, absent, sources, wanted))
    return _joined(parts)


def _schema(shard: Shard) -> Schema:
    try:
        return Schema.of(shard.specs)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{shard.path}{SPEC_SUFFIX}: {error}") from None


def _defaulted(stored: list[Feature], sources: _Sources, wanted: Schema) -> list[Feature]:
    """The features that no record may have, or a default would replace their values."""
    names = {feature.name for feature in stored}
    pairs = zip(features_of(wanted.leaves), sources)
    return [own for own, source in pairs if not isinstance(source, int) and own.name not in names]


def _joined(parts: list[Any]) -> Any:
    """The datasets in turn. A chain of them would be as deep as their number."""
    half = len(parts) // 2
    return _joined(parts[:half]).concatenate(_joined(parts[half:])) if half else parts[0]


def _items(
    shards: list[Shard],
    stored: list[Feature],
    absent: list[Feature],
    sources: _Sources,
    wanted: Schema,
) -> Any:
    """The items of files that have the same features."""
    structure = flatten_with_structure(wanted.arrays)[0]
    has_rows = any(leaf.takes_rows or _is_empty(leaf) for leaf in wanted.leaves)

    @unconverted
    def columns(records: Tensor, labels: Tensor) -> Nest:
        parsed = parse_batch(records, labels, stored, absent)
        leaves = [
            parsed[source] if isinstance(source, int) else _default(source, leaf, records)
            for source, leaf in zip(sources, wanted.leaves)
        ]
        if not has_rows:
            return without_lists(structure.pack(leaves))
        # TensorFlow 2.15 crashes if it unbatches rows that have no element.
        return without_lists([labels if _is_empty(s) else x for x, s in zip(leaves, wanted.leaves)])

    @unconverted
    def item(*rows: Nest) -> Nest:
        return without_lists(structure.pack(list(map(_shaped, rows, wanted.leaves))))

    size = _BATCH_BYTES // max(*map(usual_record_bytes, shards), sum(map(_bytes, wanted.leaves)))
    size = max(1, min(size, _MOST_VARIABLE if has_rows else _MOST_FIXED))
    unbatched = tf.data.Dataset.unbatch if has_rows else _unbatched

    @unconverted
    def together_or_singly(records: Tensor, labels: Tensor) -> Any:
        """Only if the batch fails are its records parsed one by one, so that each fails alone."""
        batch = tf.data.Dataset.from_tensors((records, labels)).map(columns).ignore_errors()
        singly = tf.data.Dataset.from_tensor_slices((records[:, None], labels[:, None]))
        return unbatched(batch.concatenate(singly.map(columns))).take(tf.size(records, tf.int64))

    batches = record_batches(shards, size)
    if all(map(is_as_written, shards)):
        # A `Writer` has checked each record. The next batch is parsed while this one is handed out.
        rows = unbatched(batches.map(columns).prefetch(1))
    else:
        rows = batches.prefetch(1).flat_map(together_or_singly)
    return rows.map(item) if has_rows else rows


def _unbatched(batches: Any) -> Any:
    """`unbatch` for dense tensors, without the function that it adds to the dataset."""
    specs = tf.nest.map_structure(
        lambda spec: tf.TensorSpec(spec.shape[1:], spec.dtype), batches.element_spec
    )
    flat = tf.nest.flatten(specs)
    variant = tf.raw_ops.UnbatchDataset(
        input_dataset=tf.data.experimental.to_variant(batches),
        output_types=[spec.dtype for spec in flat],
        output_shapes=[spec.shape for spec in flat],
    )
    return tf.data.experimental.from_variant(variant, specs)


def _is_empty(leaf: LeafLayout) -> bool:
    return 0 in leaf.shape and None not in leaf.shape


def _bytes(leaf: LeafLayout) -> int:
    return math.prod(size or 0 for size in leaf.shape) * as_dtype(leaf.dtype).size


def _default(value: Array | Ragged, leaf: LeafLayout, records: Tensor) -> Nest:
    """A default as the column that `parse_batch` would give if each record had it."""

    def column(array: Array, dtype: str) -> Any:
        if dtype == "string":
            array = np.array(as_strings(leaf.path, array), object).reshape(array.shape)
        rows = tf.gather(tf.constant(array[None], dtype), tf.zeros_like(records, tf.int32))
        return tf.RaggedTensor.from_tensor(rows) if None in leaf.shape else rows

    if not isinstance(value, Ragged):
        if None not in leaf.shape:
            return column(value, leaf.dtype)
        sizes = even_lengths(value.shape, leaf.shape)
        value = Ragged(value.ravel(), sizes if leaf.has_uneven_rows else [np.array(value.shape)])
    lengths = map(functools.partial(column, dtype="int64"), value.lengths)
    return Ragged(column(value.elements, leaf.dtype), list(lengths))


def _shaped(row: Any, leaf: LeafLayout) -> Tensor:
    """One record's row of a column, in the shape and form of the leaf."""
    if leaf.has_uneven_rows:
        for lengths, spec in zip(row.lengths, ragged_specs(leaf, (1,)).lengths):
            lengths.set_shape(spec.shape)
        return ragged_tensor(row, leaf, (1,)).values  # type: ignore[attr-defined]
    if _is_empty(leaf):
        row = tf.zeros(leaf.shape, leaf.dtype)
    elif isinstance(row, Ragged):
        shape = row.lengths[0] if row.lengths else [size or -1 for size in leaf.shape]
        row = tf.ensure_shape(tf.reshape(row.elements, shape), leaf.shape)
    if not leaf.ragged_rank:
        return row
    return tf.RaggedTensor.from_tensor(
        row, ragged_rank=leaf.ragged_rank, row_splits_dtype=leaf.row_splits_dtype
    )
