"""Checked leaves as the bytes of a `tf.train.Example`.

Protobuf's classes are not used: they pass each float through Python, which is slow and changes
the payload of a NaN.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfspecs._types import Array
from tfspecs.checks import Fault
from tfspecs.checks._report import single_fault
from tfspecs.formats._tfrecord import MAX_RECORD_BYTES
from tfspecs.records._features import FLOATS, INTEGERS, RAW, STRINGS, Feature
from tfspecs.replay._ragged import Ragged, even_lengths
from tfspecs.specs._dtypes import as_dtype

#: The tags of a message's first three fields, when their length follows.
_FIRST, _SECOND, _THIRD = b"\x0a", b"\x12", b"\x1a"
_LIST_TAGS = {STRINGS: _FIRST, RAW: _FIRST, FLOATS: _SECOND, INTEGERS: _THIRD}
_SHIFTS = np.arange(0, 64, 7, dtype=np.uint64)
#: From this many integers, NumPy encodes them faster than a loop does.
_MANY = 48

_Encode = Callable[[Any], bytes]


@functools.lru_cache(maxsize=4096)
def _varint(number: int) -> bytes:
    number &= 2**64 - 1
    groups = bytearray()
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])


def _varints(numbers: object) -> bytes:
    array = np.asarray(numbers, np.int64).ravel()
    if array.size < _MANY:
        return b"".join(map(_varint, array.tolist()))
    unsigned = array.view(np.uint64)
    width = len(_varint(int(unsigned.max())))
    groups = np.empty((array.size, width), np.uint8)
    is_used = np.ones((array.size, width + 1), bool)
    is_used[:, width] = False
    for column, shift in enumerate(_SHIFTS[:width]):
        rest = unsigned >> shift
        groups[:, column] = rest & np.uint64(0x7F)
        if column:
            is_used[:, column] = rest != 0
    groups[is_used[:, 1:]] |= 0x80
    return groups[is_used[:, :width]].tobytes()


def _start(tag: bytes, length: int) -> bytes:
    return tag + _varint(length)


def _entry_encoder(name: str, encoding: str, payload_of: _Encode) -> _Encode:
    """Gives the function from elements to one entry of the map of features."""
    key = _start(_FIRST, len(name.encode())) + name.encode()

    @functools.lru_cache(maxsize=64)
    def before(length: int) -> bytes:
        head = b"" if encoding == STRINGS else _start(_FIRST, length)
        head = _start(_LIST_TAGS[encoding], len(head) + length) + head
        head = key + _start(_SECOND, len(head) + length) + head
        return _start(_FIRST, len(head) + length) + head

    def encode(elements: object) -> bytes:
        payload = payload_of(elements)
        return before(len(payload)) + payload

    return encode


def as_strings(feature_path: tuple[object, ...], elements: Array) -> list[bytes]:
    """The elements of a string leaf, with text as UTF-8."""
    strings = []
    for item in elements.ravel().tolist():
        try:
            strings.append(item if isinstance(item, bytes) else str.encode(item))
        except (TypeError, UnicodeError):
            hint = "each element must be bytes, or a str that UTF-8 can hold"
            fault = Fault(feature_path, "dtype", "string", f"{item!a:.40}", hint)
            raise single_fault("The item does not match the spec", fault) from None
    return strings


def _payload_encoder(feature: Feature) -> _Encode:
    if feature.encoding == INTEGERS:
        return _varints
    if feature.encoding == STRINGS:
        return lambda elements: b"".join(
            [_start(_FIRST, len(item)) + item for item in as_strings(feature.leaf.path, elements)]
        )
    dtype = as_dtype(feature.leaf.dtype).numpy
    return lambda elements: np.asarray(elements, dtype).tobytes()


def _leaf_encoder(feature: Feature) -> _Encode:
    elements = _entry_encoder(feature.name, feature.encoding, _payload_encoder(feature))
    sizes = [_entry_encoder(name, INTEGERS, _varints) for name in feature.size_names]
    if not feature.leaf.takes_rows:
        return elements

    def encode(value: Array | Ragged | list[Array | Ragged]) -> bytes:
        step = value[0] if isinstance(value, list) else value
        if isinstance(step, Ragged):
            flat, lengths = step
        elif feature.leaf.has_uneven_rows:
            flat, lengths = step, even_lengths(step.shape, feature.leaf.shape)
        else:
            flat, lengths = step, [np.array(step.shape)]
        return b"".join([elements(flat), *(size(own) for size, own in zip(sizes, lengths))])

    return encode


def example_encoder(features: Sequence[Feature]) -> Callable[[Sequence[object]], bytes]:
    """Gives the function from the leaves that a `StepValidator` has passed to a record."""
    encoders = list(map(_leaf_encoder, features))

    def encode(leaves: Sequence[object]) -> bytes:
        entries = b"".join([encoder(leaf) for encoder, leaf in zip(encoders, leaves)])
        start = _start(_FIRST, len(entries))
        if len(start) + len(entries) > MAX_RECORD_BYTES:
            raise ValueError(
                f"the item takes {len(entries):,} bytes, and a record's limit is 2 GiB: write it"
                " in parts"
            )
        return start + entries

    return encode
