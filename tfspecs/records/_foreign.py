"""How a file that no `Writer` wrote holds its leaves, as its first record shows."""

from __future__ import annotations

import importlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Path
from tfspecs.checks import SpecError
from tfspecs.formats._tfrecord import damage
from tfspecs.nest._lookup import PathParser
from tfspecs.nest._paths import listing, show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.records._features import (
    INTEGERS,
    JPEG,
    JPEG_START,
    RAW,
    STRINGS,
    Feature,
    Schema,
    features_of,
)
from tfspecs.records._shards import Shard
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs._dtypes import as_dtype


def features_in(record: bytes, path: str, index: int) -> Any:
    """The map from names to `tf.train.Feature`."""
    try:
        return tf.train.Example.FromString(record).features.feature
    except importlib.import_module("google.protobuf.message").DecodeError:
        raise damage(path, index, "is not a tf.train.Example") from None


def leaves_found(wanted: Schema, shard: Shard, renames: Mapping[object, Nest]) -> list[LeafLayout]:
    """For a file with no spec: the wanted leaves that it has, at the paths that it has them."""
    if shard.first is None:
        return list(wanted.leaves)
    parser, leaves = PathParser(wanted.arrays), {leaf.path: leaf for leaf in wanted.leaves}
    paths = flatten_with_structure(wanted.arrays)[0].paths
    for old, new in renames.items():
        source: Path = tuple(old) if isinstance(old, (tuple, list)) else (old,)
        target = parser.existing(new)
        for path, leaf in zip(paths, wanted.leaves):
            if path[: len(target)] == target:
                moved = leaf._replace(path=source + leaf.path[len(target) :])
                leaves[moved.path] = moved
    found = features_in(shard.first, shard.path, 0)
    return [leaf for leaf in leaves.values() if features_of([leaf])[0].name in found]


def as_found(features: Sequence[Feature], shard: Shard) -> list[Feature]:
    """The features, with the encodings that the file has."""
    if shard.note is not None or shard.first is None:
        return list(features)
    found = features_in(shard.first, shard.path, 0)
    return [
        feature._replace(encoding=_encoding(feature, found, f"{shard.path}: record 0"))
        for feature in features
    ]


def _encoding(feature: Feature, found: Any, where: str) -> str:
    leaf, dtype = feature.leaf, as_dtype(feature.leaf.dtype)
    where = f"{where}: {show_path(leaf.path)}"
    if feature.name not in found:
        raise SpecError(f"{where}: no such feature; the record has {listing(sorted(found), 8)}")
    if missing := [name for name in feature.size_names if name not in found]:
        raise SpecError(
            f"{where}: {leaf} needs its sizes in a feature {missing[0]!r}: declare them"
        )
    kind = found[feature.name].WhichOneof("kind")
    if kind is None or kind == feature.encoding:
        return feature.encoding
    if kind == STRINGS and feature.encoding == RAW:
        data = b"".join(found[feature.name].bytes_list.value)
        is_image = leaf.dtype == "uint8" and len(leaf.shape) == 3 and None not in leaf.shape
        has_other_size = len(data) != math.prod(size or 0 for size in leaf.shape)
        is_jpeg = data.startswith(JPEG_START) and (has_other_size or data[6:11] == b"JFIF\0")
        return JPEG if is_image and is_jpeg else RAW
    if kind == INTEGERS and (dtype.is_integer or dtype.is_bool):
        return INTEGERS
    raise SpecError(f"{where}: stored as a {kind}, and the spec has {leaf}")
