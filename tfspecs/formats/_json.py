"""The JSON format. docs/files.md describes it."""

from __future__ import annotations

import collections
import json
import math
from typing import Any

import numpy as np

from tfspecs._tf import tf
from tfspecs.formats._common import PlacedError, Records, at, ragged_spec
from tfspecs.nest import Composite
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import Path, listing
from tfspecs.specs import LazyStack
from tfspecs.specs._algebra import limits
from tfspecs.specs._leaves import RAGGED, SPARSE, bounds_of, dense_spec, describe, is_real
from tfspecs.specs._text_spec import TextLimits, TextSpec, text_limits

FORMAT, VERSION = "tfspecs", 1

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
    RAGGED: ("ragged_rank", "row_splits_dtype"),
}
_NOT_FINITE = ("inf", "-inf", "nan")


def write(specs: Any) -> str:
    return _layout({"format": FORMAT, "version": VERSION, "specs": _encode(specs, ())}, "") + "\n"


class _Inline(dict[str, Any]):
    """A leaf, which takes one line."""


def _layout(data: Any, indent: str) -> str:
    if isinstance(data, _Inline) or not isinstance(data, (dict, list)) or not data:
        return json.dumps(data, allow_nan=False)
    inner = indent + "  "
    if isinstance(data, list):
        return (
            "[" + ",".join([f"\n{inner}{_layout(item, inner)}" for item in data]) + f"\n{indent}]"
        )
    if len(data) == 1 and next(iter(data)) in _NAMES.values():
        ((name, body),) = data.items()
        return f'{{"{name}": {_layout(body, indent)}}}'
    lines = [f"\n{inner}{json.dumps(key)}: {_layout(item, inner)}" for key, item in data.items()]
    return "{" + ",".join(lines) + f"\n{indent}}}"


def _encode(node: Any, path: Path) -> Any:
    with at(path):
        kind = kind_of(node)
        if kind is None:
            return encode_leaf(node)
        keys, children, _ = kind.split(node)
        parts = [_encode(child, (*path, key)) for key, child in zip(keys, children)]
        if kind.tag == "N":
            return {"namedtuple": kind.name, "fields": dict(zip(keys, parts))}
        if kind.plain.cls not in _NAMES:
            raise TypeError(f"a spec file cannot hold a {kind.name}: use a dict or a namedtuple")
        name = _NAMES[kind.plain.cls]
        if not kind.is_mapping:
            return {name: parts}
        if all(isinstance(key, str) for key in keys):
            return {name: dict(zip(keys, parts))}
        return {name: [[_key(key), part] for key, part in zip(keys, parts)]}


def _key(key: Any) -> Any:
    if key is None or isinstance(key, str) or type(key) in (int, bool):
        return key
    raise TypeError(f"a spec file holds string, integer, bool and None keys, not {key!r:.40}")


def encode_leaf(spec: Any) -> dict[str, Any]:
    leaf = describe(spec)
    fields = {"dtype": leaf.dtype.name, "shape": None if leaf.shape is None else list(leaf.shape)}
    if leaf.form == RAGGED:
        fields.update(ragged_rank=spec.ragged_rank, row_splits_dtype=spec.row_splits_dtype.name)
    if getattr(spec, "name", None) is not None:
        fields["name"] = spec.name
    if text := text_limits(spec):
        fields["text"] = text._asdict()
    for name, bound in zip(("minimum", "maximum"), bounds_of(spec) or ()):
        if not is_real(leaf.dtype):
            raise TypeError(f"a spec file cannot hold bounds of {leaf.dtype.name}")
        fields[name] = _encode_bound(bound, leaf.dtype)
    return _Inline({leaf.form if leaf.form in _LEAF_FIELDS else "tensor": fields})


def _encode_bound(bound: Any, dtype: Any) -> Any:
    if not bound.size and bound.ndim > 1:
        return {"empty": list(bound.shape)}
    if not dtype.is_floating:
        return bound.tolist()

    def number(value: Any) -> Any:
        if not math.isfinite(value):
            return str(float(value))
        short = float(str(value))  # 0.1, and not the float32's 0.10000000149011612.
        return (
            short
            if abs(short) <= limits(dtype)[1] and type(value)(short) == value
            else float(value)
        )

    return np.array([number(value) for value in bound.flat], object).reshape(bound.shape).tolist()


def read(text: str, records: Records) -> Any:
    try:
        data = json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise PlacedError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f'this is not a spec file: it does not start with "format": "{FORMAT}"')
    version = _typed(data.get("version"), int, "a whole number for the version")
    if version != VERSION:
        raise ValueError(
            f"the format version is {version!r:.20}, and this tfspecs reads {VERSION}: upgrade it"
        )
    return _decode(_fields(data, ("format", "version", "specs"))["specs"], records, ())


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


def _decode(data: Any, records: Records, path: Path) -> Any:
    with at(path):
        if "namedtuple" in _typed(data, dict, "a container or a spec"):
            fields = _typed(_fields(data, ("namedtuple", "fields"))["fields"], dict, "an object")
            cls = records(_typed(data["namedtuple"], str, "a name"), tuple(fields))
            return cls(*[_decode(item, records, (*path, key)) for key, item in fields.items()])
        known = [*_NAMES.values(), "namedtuple", *_LEAF_FIELDS]
        if len(data) != 1 or next(iter(data)) not in known:
            raise ValueError(f"expected one of {', '.join(known)}; found {listing(data) or '{}'}")
        ((name, body),) = data.items()
        if name in _LEAF_FIELDS:
            return _decode_leaf(name, _fields(body, ("dtype", "shape"), _LEAF_FIELDS[name]))
        if name in _SEQUENCES:
            items = enumerate(_typed(body, list, "a list"))
            return _SEQUENCES[name]([_decode(item, records, (*path, i)) for i, item in items])
        if isinstance(body, list):
            pairs = [_typed(pair, list, "a key and a value") for pair in body]
            body = _object([(_key(key), item) for key, item in pairs])
        entries = _typed(body, dict, "an object").items()
        return _MAPPINGS[name]([(k, _decode(item, records, (*path, k))) for k, item in entries])


def _dtype(name: Any) -> Any:
    try:
        dtype = tf.as_dtype(_typed(name, str, "the name of a dtype"))
    except TypeError:
        dtype = None
    if dtype is None or dtype.base_dtype.name != name:
        raise ValueError(f"{name!r:.40} is not the name of a dtype")
    return dtype


def _decode_leaf(form: str, fields: dict[str, Any]) -> Any:
    dtype, shape = _dtype(fields["dtype"]), fields["shape"]
    for size in [] if shape is None else _typed(shape, list, "a shape"):
        if size is not None and not 0 <= _typed(size, int, "a size or null") < 2**63:
            raise ValueError(f"{size} is not a size")
    if form == SPARSE:
        return tf.SparseTensorSpec(shape, dtype)
    if form == RAGGED:
        splits = _dtype(fields.get("row_splits_dtype", "int64"))
        return ragged_spec(shape, dtype, fields.get("ragged_rank"), splits)
    name = None if fields.get("name") is None else _typed(fields["name"], str, "a name")
    if "text" in fields:
        text = _fields(fields["text"], TextLimits._fields)
        parts = zip(TextLimits._fields, (int, int, str))
        return TextSpec(shape, dtype, name, TextLimits(*(_typed(text[k], c, k) for k, c in parts)))
    if "minimum" not in fields and "maximum" not in fields:
        return dense_spec(shape, dtype, None, name)
    _fields(fields, ("minimum", "maximum"), tuple(fields))
    low, high = (_decode_bound(fields[bound], dtype) for bound in ("minimum", "maximum"))
    return dense_spec(shape, dtype, (low, high), name)


def _decode_bound(data: Any, dtype: Any) -> Any:
    if not is_real(dtype):
        raise ValueError(f"{dtype.name} cannot have bounds")
    if isinstance(data, dict):
        return np.zeros(0, dtype.as_numpy_dtype).reshape(_fields(data, ("empty",))["empty"])
    array, (low, high) = np.array(data, object), limits(dtype)
    if dtype.is_floating:  # A limit as it prints lies a little outside itself.
        low, high = low * (1 + 2**-25), high * (1 + 2**-25)
    allowed = (int, float) if dtype.is_floating else (bool if dtype.is_bool else int,)
    for value in array.ravel():
        is_special = dtype.is_floating and str(value) in _NOT_FINITE
        if not is_special and (type(value) not in allowed or not low <= value <= high):
            raise ValueError(f"the bound {json.dumps(value):.40} is not a {dtype.name}")
    return (array.astype(np.float64) if dtype.is_floating else array).astype(dtype.as_numpy_dtype)
