"""TF-Agents' format: TensorFlow's `StructuredValue` protobuf, as text."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from google.protobuf import text_format

from tfspecs._tensorflow import classes, private, tf
from tfspecs._types import Path
from tfspecs.formats._common import MAX_BYTES, PlacedError, Records, at, is_json_key, ragged_spec
from tfspecs.nest._interface import kind_of, shorten
from tfspecs.specs._interface import make_tensor_spec

#: Protobuf stops at 100 messages inside each other, and a level of a dict takes three.
_MAX_LEVELS = 30


def write_pbtxt(specs: Any) -> str:
    return text_format.MessageToString(encode_proto(specs))


def encode_proto(specs: Any) -> Any:
    message = private.StructuredValue()
    _encode(specs, message, ())
    return message


def _encode(node: Any, message: Any, path: Path) -> None:
    with at(path):
        kind = kind_of(node)
        if kind is None:
            _encode_leaf(node, message)
            return
        if len(path) >= _MAX_LEVELS:
            raise ValueError(f"pbtxt's depth limit is {_MAX_LEVELS} levels: use JSON")
        keys, children, _ = kind.split(node)
        if kind.is_mapping:
            for key in keys:
                if not isinstance(key, str):
                    advice = "use JSON" if is_json_key(key) else "use a string"
                    raise TypeError(f"pbtxt holds only string keys, not {key!r:.40}: {advice}")
            message.dict_value.SetInParent()
            slots = [message.dict_value.fields[key] for key in keys]
        elif kind.tag == "N":
            message.named_tuple_value.name = kind.name
            slots = [message.named_tuple_value.values.add(key=key).value for key in keys]
        elif kind.tag in "LT":
            sequence = message.list_value if kind.tag == "L" else message.tuple_value
            sequence.SetInParent()
            slots = [sequence.values.add() for _ in keys]
        else:
            advice = "use JSON" if kind.has_members else "use a dict, a list or a namedtuple"
            raise TypeError(f"pbtxt cannot hold a {kind.name}: {advice}")
        for key, child, slot in zip(keys, children, slots):
            _encode(child, slot, (*path, key))


def _encode_leaf(spec: Any, message: Any) -> None:
    if type(spec) is not classes.TensorSpec:
        message.CopyFrom(private.encode_structure(spec))
        return
    value = message.tensor_spec_value  # The usual leaf, in half the time.
    value.name, value.dtype = spec.name or "", spec.dtype.as_datatype_enum
    value.shape.CopyFrom(spec.shape.as_proto())


def parse_pbtxt(text: str) -> Any:
    message = private.StructuredValue()
    # Protobuf splits at "\n" alone, and gives no place for some errors.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").rstrip().split("\n")
    unread = iter(lines)
    try:
        text_format.ParseLines(unread, message)  # type: ignore[attr-defined]
    except (text_format.ParseError, ValueError) as error:
        cause = str(error).rpartition("': ")[2].rpartition(" : ")[2]
        line = getattr(error, "GetLine", lambda: None)() or len(lines) - len(list(unread))
        column = getattr(error, "GetColumn", lambda: None)() or 1
        cut = " (is the file cut short?)" if line >= len(lines) > 1 else ""
        raise PlacedError(f"line {line}, column {column}: {shorten(cause, 200)}{cut}") from None
    return message


class ProtoDecoder:
    """Makes specs of a message. `other`, if given, decodes what is not a spec."""

    def __init__(self, records: Records, other: Callable[[Any], Any] | None = None) -> None:
        self._records = records
        self._other = other
        self._budget = MAX_BYTES  # A few bytes of text can ask for bounds of any size.

    def decode(self, message: Any, path: Path = ()) -> Any:
        with at(path):
            field = message.WhichOneof("kind")
            if field is None:
                raise ValueError("there is no value here")
            value = getattr(message, field)
            if field == "dict_value":
                return {k: self.decode(value.fields[k], (*path, k)) for k in sorted(value.fields)}
            if field in ("list_value", "tuple_value"):
                items = [self.decode(item, (*path, i)) for i, item in enumerate(value.values)]
                return items if field == "list_value" else tuple(items)
            if field == "named_tuple_value":
                cls = self._records(value.name, tuple(pair.key for pair in value.values))
                return cls(*[self.decode(pair.value, (*path, pair.key)) for pair in value.values])
            if field in ("tensor_spec_value", "bounded_tensor_spec_value"):
                return self._dense(value, is_bounded=field != "tensor_spec_value")
            if self._other is not None:
                return self._other(message)
            if field == "type_spec_value":
                return self._composite(value, path)
            raise ValueError(f"a {field} is not a spec")

    def _dense(self, value: Any, is_bounded: bool) -> Any:
        bounds = (self._bound(value.minimum), self._bound(value.maximum)) if is_bounded else None
        dtype = _dtype(value.dtype)
        if bounds and not all(np.can_cast(b.dtype, dtype.as_numpy_dtype) for b in bounds):
            raise ValueError(f"the bounds are not of the spec's dtype, {dtype.name}")
        return make_tensor_spec(_shape(value.shape), dtype, bounds, value.name or None)

    def _composite(self, value: Any, path: Path) -> Any:
        """A sparse or ragged spec. TensorFlow's own decoder would build any registered class."""
        state = value.type_state.tuple_value.values
        sizes = {value.SPARSE_TENSOR_SPEC: (2,), value.RAGGED_TENSOR_SPEC: (4, 5)}
        if len(state) not in sizes.get(value.type_spec_class, ()):
            name = value.type_spec_class_name[:60] or "type_spec_value"
            raise ValueError(f"this {name} is not a dense, sparse or ragged spec")
        shape, dtype = _shape(state[0].tensor_shape_value), _dtype(state[1].tensor_dtype_value)
        if len(state) == 2:
            return tf.SparseTensorSpec(shape, dtype)
        splits = _dtype(state[3].tensor_dtype_value)
        flat_values = self.decode(state[4], path) if len(state) == 5 else None
        return ragged_spec(shape, dtype, state[2].int64_value, splits, flat_values)

    def _bound(self, tensor: Any) -> Any:
        shape = _shape(tensor.tensor_shape)
        if shape is None or None in shape or not tensor.dtype:
            raise ValueError("a bound is missing, or has no shape or dtype")
        self._budget -= math.prod(shape)
        if self._budget < 0:
            raise ValueError(f"the bounds pass the limit of {MAX_BYTES} elements")
        return tf.make_ndarray(tensor)


def _shape(message: Any) -> list[Any] | None:
    return None if message.unknown_rank else [None if d.size == -1 else d.size for d in message.dim]


def _dtype(number: int) -> Any:
    if not number:
        raise ValueError("the dtype is missing")
    return tf.as_dtype(number)
