"""How a file that no `Writer` wrote holds its leaves, as its first record shows."""

from __future__ import annotations

import importlib
import math
from collections.abc import Sequence
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs.checks import SpecError
from tfspecs.formats._interface import damage
from tfspecs.nest._interface import listing, show_path
from tfspecs.records._features import INTEGERS, JPEG, RAW, STRINGS, Feature
from tfspecs.records._shards import Shard
from tfspecs.specs._interface import as_dtype

_JPEG_START = b"\xff\xd8\xff"


def as_found(features: Sequence[Feature], shard: Shard) -> list[Feature]:
    """The features, with the encodings that the file has."""
    if shard.note is not None or shard.first is None:
        return list(features)
    try:
        found = tf.train.Example.FromString(shard.first).features.feature
    except importlib.import_module("google.protobuf.message").DecodeError:
        raise damage(shard.path, 0, "is not a tf.train.Example") from None
    return [
        feature._replace(encoding=_encoding(feature, found, f"{shard.path}: record 0"))
        for feature in features
    ]


def _encoding(feature: Feature, found: Any, where: str) -> str:
    leaf, dtype = feature.leaf, as_dtype(feature.leaf.dtype)
    where = f"{where}: {show_path(leaf.path)}"
    if feature.name not in found:
        raise SpecError(f"{where}: no such feature; the record has {listing(sorted(found), 8)}")
    kind = found[feature.name].WhichOneof("kind")
    if kind is None or kind == feature.encoding:
        return feature.encoding
    if kind == STRINGS and feature.encoding == RAW:
        data = b"".join(found[feature.name].bytes_list.value)
        is_image = leaf.dtype == "uint8" and len(leaf.shape) == 3 and None not in leaf.shape
        has_other_size = len(data) != math.prod(size or 0 for size in leaf.shape)
        is_jpeg = data.startswith(_JPEG_START) and (has_other_size or data[6:11] == b"JFIF\0")
        return JPEG if is_image and is_jpeg else RAW
    if kind == INTEGERS and (dtype.is_integer or dtype.is_bool):
        return INTEGERS
    raise SpecError(f"{where}: stored as a {kind}, and the spec has {leaf}")
