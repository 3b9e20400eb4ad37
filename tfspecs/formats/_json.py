"""The JSON format. docs/files.md describes it."""

from __future__ import annotations

import collections
import json
import math
import re
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Path
from tfspecs.formats._common import PlacedError, Records, at, is_json_key, ragged_spec
from tfspecs.formats._version1 import restored_order
from tfspecs.nest import Composite
from tfspecs.nest._interface import kind_of, listing
from tfspecs.specs import LazyStack
from tfspecs.specs._interface import (
    RAGGED,
    SPARSE,
    TextLimits,
    TextSpec,
    as_dtype,
    bounds_of,
    describe,
    is_real,
    is_spec,
    make_tensor_spec,
)

FORMAT, VERSION = "tfspecs", 2

#: A container's name in a file, and its class.
_MAPPINGS: dict[str, Any] = {
    "dict": dict,
    "ordered_dict": collections.OrderedDict,
    "composite": Composite,
}
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "lazy_stack": LazyStack}
_NAMES = {cls: name for name, cls in {**_MAPPINGS, **_SEQUENCES}.items()}
_LEAF_FIELDS = {
    "tensor": ("name", "minimum", "maximum", "text"),
    SPARSE: (),
    RAGGED: ("ragged_rank", "row_splits_dtype", "flat_values"),
}
_NOT_FINITE = ("inf", "-inf", "nan")
#: Tools that hold every JSON number as a double would round a larger integer.
_LARGEST_EXACT = 2**53
_INTEGER = re.compile(r"-?[0-9]{1,20}")


def write(specs: Any) -> str:
    return _layout({"format": FORMAT, "version": VERSION, "specs": _encode(specs, ())}, "") + "\n"


class _Inline(dict[str, Any]):
    """A leaf, which takes one line."""


def _layout(data: Any, indent: str) -> str:
    """JSON text with one line for each entry of a container. A tuple is a key and its node."""
    if isinstance(data, tuple):
        return f"[{json.dumps(data[0])}, {_layout(data[1], indent)}]"
    if isinstance(data, _Inline) or not isinstance(data, (dict, list)) or not data:
        return json.dumps(data, allow_nan=False)
    inner = indent + "  "
    if isinstance(data, list):
        return (
            "[" + ",".join([f"\n{inner}{_layout(item, inner)}" for item in data]) + f"\n{indent}]"
        )
    if "format" in data:
        lines = [f'\n{inner}"{key}": {_layout(item, inner)}' for key, item in data.items()]
        return "{" + ",".join(lines) + f"\n{indent}}}"
    return "{" + ", ".join(f'"{key}": {_layout(item, indent)}' for key, item in data.items()) + "}"


def _encode(node: Any, path: Path) -> Any:
    with at(path):
        kind = kind_of(node)
        if kind is None:
            return encode_leaf(node, _LARGEST_EXACT)
        keys, children, _ = kind.split(node)
        parts = [_encode(child, (*path, key)) for key, child in zip(keys, children)]
        if kind.tag == "N":
            return {"namedtuple": kind.name, "fields": list(zip(keys, parts))}
        if kind.plain.cls not in _NAMES:
            raise TypeError(f"a spec file cannot hold a {kind.name}: use a dict or a namedtuple")
        body = list(zip(map(_key, keys), parts)) if kind.is_mapping else parts
        return {_NAMES[kind.plain.cls]: body}


def _key(key: Any) -> Any:
    if is_json_key(key):
        return key
    raise TypeError(f"a spec file holds string, integer, bool and None keys, not {key!r:.40}")


def encode_leaf(spec: Any, largest_number: float = math.inf) -> dict[str, Any]:
    """One spec as JSON data. An integer bound beyond `largest_number` becomes a string."""
    if not is_spec(spec):
        raise TypeError(f"a spec file cannot hold a {type(spec).__name__}")
    leaf = describe(spec)
    fields = {"dtype": leaf.dtype.name, "shape": None if leaf.shape is None else list(leaf.shape)}
    if leaf.form == RAGGED:
        fields.update(ragged_rank=spec.ragged_rank, row_splits_dtype=spec.row_splits_dtype.name)
        if spec.flat_values_spec is not None:
            fields["flat_values"] = encode_leaf(spec.flat_values_spec, largest_number)
    if getattr(spec, "name", None) is not None:
        fields["name"] = spec.name
    if isinstance(spec, TextSpec):
        fields["text"] = spec.limits._asdict() if spec.limits else {}
    for name, bound in zip(("minimum", "maximum"), bounds_of(spec) or ()):
        if not is_real(leaf.dtype):
            raise TypeError(f"a spec file cannot hold bounds of {leaf.dtype.name}")
        fields[name] = _encode_bound(bound, leaf.dtype, largest_number)
    return _Inline({leaf.form if leaf.form in _LEAF_FIELDS else "tensor": fields})


def _encode_bound(bound: Any, dtype: Any, largest_number: float) -> Any:
    if not bound.size and bound.ndim > 1:
        return {"empty": list(bound.shape)}
    if not dtype.is_floating:
        exact = [str(n) if abs(n) > largest_number else n for n in bound.ravel().tolist()]
        return np.array(exact, object).reshape(bound.shape).tolist()

    def number(value: Any) -> Any:
        if not math.isfinite(value):
            return str(float(value))
        short = float(str(value))  # 0.1, and not the float32's 0.10000000149011612.
        return (
            short
            if abs(short) <= as_dtype(dtype).limits[1] and type(value)(short) == value
            else float(value)
        )

    return np.array([number(value) for value in bound.flat], object).reshape(bound.shape).tolist()


def read(text: str, records: Records) -> Any:
    try:
        data = json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise PlacedError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f'this is not a spec file: it has no "format": "{FORMAT}"')
    version = _typed(data.get("version"), int, "a whole number for the version")
    if not 1 <= version <= VERSION:
        advice = ": upgrade tfspecs" if version > VERSION else ""
        raise ValueError(
            f"the format version is {version!r:.20}, and this tfspecs reads 1 to {VERSION}{advice}"
        )
    specs = _fields(data, ("format", "version", "specs"))["specs"]
    return _Decoder(records, version, is_sorted=list(data) == sorted(data)).decode(specs, ())


class _Repeating(dict[Any, Any]):
    """An object with a repeated key, which is reported once its path is known."""

    key: Any


def _object(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    entries = dict(pairs)
    if len(entries) != len(pairs):
        entries = _Repeating(entries)
        entries.key = collections.Counter(key for key, _ in pairs).most_common(1)[0][0]
    return entries


def _typed(data: Any, cls: type, what: str) -> Any:
    if isinstance(data, _Repeating):
        raise ValueError(f"the key {data.key!r:.60} is repeated")
    if type(data) is not cls:
        raise ValueError(f"expected {what}, found {json.dumps(data):.60}")
    return data


def _fields(data: Any, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    _typed(data, dict, f"an object with {listing(required)}")
    for problem, names in (
        ("is missing", [name for name in required if name not in data]),
        ("is not a known field", [name for name in data if name not in required + optional]),
    ):
        if names:
            raise ValueError(f"{names[0]!r:.60} {problem}")
    return data


class _Decoder:
    """Makes specs of JSON data. `is_sorted` says that a tool has sorted the file's keys."""

    def __init__(self, records: Records, version: int, is_sorted: bool) -> None:
        self._records = records
        self._version = version
        self._is_sorted = is_sorted

    def decode(self, data: Any, path: Path) -> Any:
        with at(path):
            if "namedtuple" in _typed(data, dict, "a container or a spec"):
                name = _typed(_fields(data, ("namedtuple", "fields"))["namedtuple"], str, "a name")
                fields = self._entries(data["fields"], ordered_as=name)
                cls = self._records(name, tuple(_typed(key, str, "a field") for key in fields))
                return cls(*[self.decode(item, (*path, key)) for key, item in fields.items()])
            name, body = _only_entry(data, [*_NAMES.values(), "namedtuple", *_LEAF_FIELDS])
            if name in _LEAF_FIELDS:
                return _decode_leaf(name, body)
            if name in _SEQUENCES:
                items = enumerate(_typed(body, list, "a list"))
                return _SEQUENCES[name]([self.decode(item, (*path, i)) for i, item in items])
            entries = self._entries(body, "OrderedDict" if name == "ordered_dict" else None)
            return _MAPPINGS[name]([(k, self.decode(v, (*path, k))) for k, v in entries.items()])

    def _entries(self, body: Any, ordered_as: str | None) -> dict[Any, Any]:
        """A container's entries. `ordered_as` names its class if their order is part of it."""
        if self._version == 1 and not isinstance(body, list):
            entries = _typed(body, dict, "an object")
            if ordered_as is None or not self._is_sorted:
                return entries
            return {key: entries[key] for key in restored_order(ordered_as, list(entries))}
        for pair in _typed(body, list, "a list of [key, node] pairs"):
            if len(_typed(pair, list, "a [key, node] pair")) != 2:
                raise ValueError(f"expected a [key, node] pair, found a list of {len(pair)}")
        return _typed(_object([(_key(key), item) for key, item in body]), dict, "pairs")


def _only_entry(data: Any, known: list[str]) -> tuple[str, Any]:
    if len(_typed(data, dict, "a spec")) != 1 or next(iter(data)) not in known:
        raise ValueError(f"expected one of {', '.join(known)}; found {listing(data) or '{}'}")
    return next(iter(data.items()))


def _dtype(name: Any) -> Any:
    try:
        dtype = tf.as_dtype(_typed(name, str, "the name of a dtype"))
    except TypeError:
        dtype = None
    if dtype is None or dtype.base_dtype.name != name:
        raise ValueError(f"{name!r:.40} is not the name of a dtype")
    return dtype


def _decode_leaf(form: str, body: Any) -> Any:
    fields = _fields(body, ("dtype", "shape"), _LEAF_FIELDS[form])
    dtype, shape = _dtype(fields["dtype"]), fields["shape"]
    for size in [] if shape is None else _typed(shape, list, "a shape"):
        if size is not None and not 0 <= _typed(size, int, "a size or null") < 2**63:
            raise ValueError(f"{size} is not a size")
    if form == SPARSE:
        return tf.SparseTensorSpec(shape, dtype)
    if form == RAGGED:
        splits = _dtype(fields.get("row_splits_dtype", "int64"))
        flat = fields.get("flat_values")
        flat_values = None if flat is None else _decode_leaf(*_only_entry(flat, [*_LEAF_FIELDS]))
        return ragged_spec(shape, dtype, fields.get("ragged_rank"), splits, flat_values)
    name = None if fields.get("name") is None else _typed(fields["name"], str, "a name")
    if "text" in fields:
        if dtype != tf.string or "minimum" in fields or "maximum" in fields:
            raise ValueError("'text' is only for a string spec without bounds")
        if fields["text"] == {}:
            return TextSpec(shape, dtype, name)
        text = _fields(fields["text"], TextLimits._fields)
        parts = zip(TextLimits._fields, (int, int, str))
        return TextSpec(shape, dtype, name, TextLimits(*(_typed(text[k], c, k) for k, c in parts)))
    if "minimum" not in fields and "maximum" not in fields:
        return make_tensor_spec(shape, dtype, None, name)
    _fields(fields, ("minimum", "maximum"), tuple(fields))
    low, high = (_decode_bound(fields[bound], dtype) for bound in ("minimum", "maximum"))
    return make_tensor_spec(shape, dtype, (low, high), name)


def _decode_bound(data: Any, dtype: Any) -> Any:
    if not is_real(dtype):
        raise ValueError(f"{dtype.name} cannot have bounds")
    if isinstance(data, dict):
        return np.zeros(0, dtype.as_numpy_dtype).reshape(_fields(data, ("empty",))["empty"])
    array, (low, high) = np.array(data, object), as_dtype(dtype).limits
    if dtype.is_floating:  # A limit as it prints lies a little outside itself.
        low, high = low * (1 + 2**-25), high * (1 + 2**-25)
    allowed = (int, float) if dtype.is_floating else (bool if dtype.is_bool else int,)
    values = array.ravel().tolist()
    if dtype.is_integer:
        values = [int(v) if type(v) is str and _INTEGER.fullmatch(v) else v for v in values]
    for value in values:
        is_special = dtype.is_floating and str(value) in _NOT_FINITE
        if not is_special and (type(value) not in allowed or not low <= value <= high):
            raise ValueError(f"the bound {json.dumps(value):.40} is not a {dtype.name}")
    array = np.array(values, object).reshape(array.shape)
    return (array.astype(np.float64) if dtype.is_floating else array).astype(dtype.as_numpy_dtype)
