"""TF-Agents' format: TensorFlow's `StructuredValue` protobuf, as text."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, private, require_tensorflow, tf
from tfspecs._types import Array, Nest, Path, Shape, Spec
from tfspecs.formats._errors import MAX_BYTES, PlacedError, errors_at
from tfspecs.formats._json import is_json_key
from tfspecs.formats._namedtuples import ClassFinder
from tfspecs.formats._ragged import ragged_spec
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import shorten
from tfspecs.specs._any_spec import as_type_spec, is_spec, make_tensor_spec
from tfspecs.specs._dtypes import DType, as_dtype

#: Protobuf stops at 100 messages inside each other, and a level of a dict takes three.
_MAX_LEVELS = 30


def _text_format() -> ModuleType:
    require_tensorflow("The pbtxt format, unlike JSON,")
    return importlib.import_module("google.protobuf.text_format")


def write_pbtxt(specs: Nest) -> str:
    return _text_format().MessageToString(encode_proto(specs))


def encode_proto(specs: Nest) -> Any:
    """The specs as a `StructuredValue` message."""
    message = private.StructuredValue()
    _encode(specs, message, ())
    return message


def _encode(node: Nest, message: Any, path: Path) -> None:
    with errors_at(path):
        kind = kind_of(node)
        if kind is None:
            _encode_leaf(as_type_spec(node) if is_spec(node) else node, message)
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


def _encode_leaf(spec: Spec, message: Any) -> None:
    if type(spec) is not classes.TensorSpec:
        message.CopyFrom(private.encode_structure(spec))
        return
    value = message.tensor_spec_value  # This takes half the time of `encode_structure`.
    value.name, value.dtype = getattr(spec, "name", None) or "", spec.dtype.as_datatype_enum
    value.shape.CopyFrom(spec.shape.as_proto())


def parse_pbtxt(text: str) -> object:
    """The `StructuredValue` message in `text`."""
    text_format = _text_format()
    message = private.StructuredValue()
    # Protobuf splits at "\n" alone, and gives no place for some errors.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").rstrip().split("\n")
    unread = iter(lines)
    try:
        text_format.ParseLines(unread, message)
    except (text_format.ParseError, ValueError) as error:
        cause = str(error).rpartition("': ")[2].rpartition(" : ")[2]
        line = getattr(error, "GetLine", lambda: None)() or len(lines) - len(list(unread))
        column = getattr(error, "GetColumn", lambda: None)() or 1
        cut = " (is the file cut short?)" if line >= len(lines) > 1 else ""
        raise PlacedError(f"line {line}, column {column}: {shorten(cause, 200)}{cut}") from None
    return message


class ProtoDecoder:
    """Makes specs from a message. `other`, if given, decodes what is not a spec."""

    def __init__(
        self, find_class: ClassFinder, other: Callable[[object], object] | None = None
    ) -> None:
        self._find_class = find_class
        self._other = other
        self._elements_left = MAX_BYTES  # A few bytes of text can ask for bounds of any size.

    def decode(self, message: Any, path: Path = ()) -> Nest:
        with errors_at(path):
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
                cls = self._find_class(value.name, tuple(pair.key for pair in value.values))
                return cls(*[self.decode(pair.value, (*path, pair.key)) for pair in value.values])
            if field in ("tensor_spec_value", "bounded_tensor_spec_value"):
                return self._dense(value, is_bounded=field != "tensor_spec_value")
            if self._other is not None:
                return self._other(message)
            if field == "type_spec_value":
                return self._sparse_or_ragged(value, path)
            raise ValueError(f"a {field} is not a spec")

    def _dense(self, value: Any, is_bounded: bool) -> Spec:
        bounds = (self._bound(value.minimum), self._bound(value.maximum)) if is_bounded else None
        dtype = _dtype(value.dtype)
        if bounds and not all(np.can_cast(b.dtype, dtype.as_numpy_dtype) for b in bounds):
            raise ValueError(f"the bounds are not of the spec's dtype, {dtype.name}")
        return make_tensor_spec(_shape(value.shape), dtype, bounds, value.name or None)

    def _sparse_or_ragged(self, value: Any, path: Path) -> Spec:
        """TensorFlow's own decoder is not used, since it would build any registered class."""
        state = value.type_state.tuple_value.values
        sizes = {value.SPARSE_TENSOR_SPEC: (2,), value.RAGGED_TENSOR_SPEC: (4, 5)}
        if len(state) not in sizes.get(value.type_spec_class, ()):
            name = value.type_spec_class_name[:60] or "type_spec_value"
            raise ValueError(f"this {name} is not a dense, sparse or ragged spec")
        shape, dtype = _shape(state[0].tensor_shape_value), _dtype(state[1].tensor_dtype_value)
        if len(state) == 2:
            return tf.SparseTensorSpec(shape, dtype.tensorflow)
        splits = _dtype(state[3].tensor_dtype_value)
        flat_values = self.decode(state[4], path) if len(state) == 5 else None
        return ragged_spec(shape, dtype, state[2].int64_value, splits, flat_values)

    def _bound(self, tensor: Any) -> Array:
        shape = _shape(tensor.tensor_shape)
        if shape is None or None in shape or not tensor.dtype:
            raise ValueError("a bound is missing, or has no shape or dtype")
        self._elements_left -= math.prod(size or 0 for size in shape)
        if self._elements_left < 0:
            raise ValueError(f"the bounds pass the limit of {MAX_BYTES} elements")
        return tf.make_ndarray(tensor)


def _shape(message: Any) -> Shape | None:
    if message.unknown_rank:
        return None
    return tuple(None if dim.size == -1 else dim.size for dim in message.dim)


def _dtype(number: int) -> DType:
    if not number:
        raise ValueError("the dtype is missing")
    return as_dtype(tf.as_dtype(number))
