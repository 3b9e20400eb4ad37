"""The JSON format of spec files, version 2. `_json_leaves.py` reads and writes the leaves.

A JSON object has `format`, `version` and `specs`. No order rests on the order of an object's keys,
so a formatter may sort them. `specs` is a node:

- sequence: `{"list": [node, ...]}`; or `"tuple"`, `"lazy_stack"`.
- mapping: `{"dict": [[key, node], ...]}`; or `"ordered_dict"`, `"composite"`.
- namedtuple: `{"namedtuple": name, "fields": [[field, node], ...]}`.
- dense: `{"tensor": {"dtype", "shape"}}`, and optionally `"name"`, `"minimum"` with `"maximum"`, or
  `"text": {"min_length", "max_length", "characters"}`; `"text": {}` is any `str`. A one-hot or
  masked spec has `"choices": {"dtype", "shape", "minimum", "maximum", "one_hot", "mask"}`, which
  describes its discrete values.
- sparse: `{"sparse": {"dtype", "shape"}}`.
- ragged: `{"ragged": {"dtype", "shape", "ragged_rank", "row_splits_dtype"}}`, and optionally
  `"flat_values": node`.

`null` is an unknown dim, or an unknown rank. A bound is a number or nested lists of them, where
`"inf"`, `"-inf"` and `"nan"` count as numbers; one with no element is `{"empty": shape}`. An
integer bound beyond 2^53 is a string of digits, since many JSON tools would round it.

Version 1 files still open. They may hold an object, `{key: node}`, in place of a list of pairs.
When `"specs"` comes before `"version"` in one, a tool has sorted its keys, and then:

- The fields of a `TimeStep`, `Trajectory`, `PolicyStep` or `Transition` get TF-Agents' order back.
- Another namedtuple or an `OrderedDict` with two or more entries is refused by path. Save the specs
  again, or write the entries as pairs.
- A dict or a `Composite` has the sorted order, which is the order of its leaves anyway.
"""

from __future__ import annotations

import collections
import json

from tfspecs._types import Key, Nest, Path
from tfspecs.formats._errors import errors_at
from tfspecs.formats._json_data import expect, expect_fields, from_pairs, only_entry, parse
from tfspecs.formats._json_leaves import LEAF_FIELDS, SpecTypes, decode_leaf, encode_leaf
from tfspecs.formats._json_version1 import restored_order
from tfspecs.formats._namedtuples import ClassFinder
from tfspecs.nest import Composite
from tfspecs.nest._kinds import kind_of
from tfspecs.specs import LazyStack

FORMAT, VERSION = "tfspecs", 2

#: A container's name in a file, and its class.
_MAPPINGS: dict[str, type] = {
    "dict": dict,
    "ordered_dict": collections.OrderedDict,
    "composite": Composite,
}
_SEQUENCES: dict[str, type] = {"list": list, "tuple": tuple, "lazy_stack": LazyStack}
_NAMES = {cls: name for name, cls in {**_MAPPINGS, **_SEQUENCES}.items()}
#: Tools that hold every JSON number as a double would round a larger integer.
_LARGEST_EXACT = 2**53


def write(specs: Nest, records: object = None) -> str:
    """`records` is what the spec of a TFRecord file says of that file."""
    head = {"format": FORMAT, "version": VERSION, **({"records": records} if records else {})}
    return _layout({**head, "specs": _encode(specs, ())}, "") + "\n"


class _Inline(dict[str, object]):
    """A leaf, which is written on one line."""


def _layout(data: object, indent: str) -> str:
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


def _encode(node: Nest, path: Path) -> object:
    with errors_at(path):
        kind = kind_of(node)
        if kind is None:
            return _Inline(encode_leaf(node, _LARGEST_EXACT))
        keys, children, _ = kind.split(node)
        parts = [_encode(child, (*path, key)) for key, child in zip(keys, children)]
        if kind.tag == "N":
            return {"namedtuple": kind.name, "fields": list(zip(keys, parts))}
        if kind.plain.cls not in _NAMES:
            raise TypeError(f"a spec file cannot hold a {kind.name}: use a dict or a namedtuple")
        body = list(zip(map(_key, keys), parts)) if kind.is_mapping else parts
        return {_NAMES[kind.plain.cls]: body}


def is_json_key(key: object) -> bool:
    return key is None or isinstance(key, str) or type(key) in (int, bool)


def _key(key: Key) -> Key:
    if is_json_key(key):
        return key
    raise TypeError(f"a spec file holds string, integer, bool and None keys, not {key!r:.40}")


def read(text: str, find_class: ClassFinder, types: SpecTypes) -> Nest:
    data = parse(text)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f'this is not a spec file: it has no "format": "{FORMAT}"')
    version = expect(data.get("version"), int, "a whole number for the version")
    if not 1 <= version <= VERSION:
        advice = ": upgrade tfspecs" if version > VERSION else ""
        raise ValueError(
            f"the format version is {version!r:.20}, and this tfspecs reads 1 to {VERSION}{advice}"
        )
    specs = expect_fields(data, ("format", "version", "specs"), ("records",))["specs"]
    return _Decoder(find_class, types, version, is_sorted=list(data) == sorted(data)).decode(
        specs, ()
    )


class _Decoder:
    """Makes specs from JSON data. `is_sorted` says that a tool has sorted the file's keys."""

    def __init__(
        self, find_class: ClassFinder, types: SpecTypes, version: int, is_sorted: bool
    ) -> None:
        self._find_class = find_class
        self._types = types
        self._version = version
        self._is_sorted = is_sorted

    def decode(self, data: object, path: Path) -> Nest:
        with errors_at(path):
            if "namedtuple" in expect(data, dict, "a container or a spec"):
                record = expect_fields(data, ("namedtuple", "fields"))
                name = expect(record["namedtuple"], str, "a name")
                fields = self._entries(record["fields"], ordered_as=name)
                cls = self._find_class(name, tuple(expect(key, str, "a field") for key in fields))
                return cls(*[self.decode(item, (*path, key)) for key, item in fields.items()])
            name, body = only_entry(data, [*_NAMES.values(), "namedtuple", *LEAF_FIELDS])
            if name in LEAF_FIELDS:
                return decode_leaf(name, body, self._types)
            if name in _SEQUENCES:
                items = enumerate(expect(body, list, "a list"))
                return _SEQUENCES[name]([self.decode(item, (*path, i)) for i, item in items])
            entries = self._entries(body, "OrderedDict" if name == "ordered_dict" else None)
            return _MAPPINGS[name]([(k, self.decode(v, (*path, k))) for k, v in entries.items()])

    def _entries(self, body: object, ordered_as: str | None) -> dict[Key, object]:
        """A container's entries. `ordered_as` names its class if their order is part of it."""
        if self._version == 1 and not isinstance(body, list):
            entries = expect(body, dict, "an object")
            if ordered_as is None or not self._is_sorted:
                return entries
            return {key: entries[key] for key in restored_order(ordered_as, list(entries))}
        pairs = expect(body, list, "a list of [key, node] pairs")
        for pair in pairs:
            if len(expect(pair, list, "a [key, node] pair")) != 2:
                raise ValueError(f"expected a [key, node] pair, found a list of {len(pair)}")
        return expect(from_pairs([(_key(key), item) for key, item in pairs]), dict, "pairs")
