"""The codec for each kind of space."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from tfspecs._types import Array, Key, Nest, Path
from tfspecs.convert import _gym, _rows
from tfspecs.convert._codec import Codec, Source, is_listing, misfit, shown
from tfspecs.convert._inbound import as_specs
from tfspecs.convert._numbers import as_numbers
from tfspecs.convert._registry import Registration, registration_for
from tfspecs.nest import flatten_up_to, map_structure
from tfspecs.nest._kinds import Kind, kind_of
from tfspecs.specs import ArraySpec
from tfspecs.specs._any_spec import holds_text
from tfspecs.specs._values import NUMPY


def codec_for(space: Any) -> Codec:
    """The codec for a space, a spec, or a nest of them, which `as_specs` has accepted."""
    if registration := registration_for(space):
        return Registered(space, registration)
    if _gym.is_a(space, "Sequence"):
        return SequenceOf(space, space.feature_space, getattr(space, "stack", False))
    if _gym.is_a(space, "Graph"):
        return Graph(space)
    if _gym.is_a(space, "Dict"):
        return Container(dict(space.spaces))
    if _gym.is_a(space, "Tuple"):
        return Container(tuple(space.spaces))
    if kind_of(space):
        return Container(space)
    specs = as_specs(space)
    if kind_of(specs):
        return Container(specs)
    return Text(space) if holds_text(specs) and specs.shape == () else Numbers(space)


class Numbers(Codec):
    """A space or a spec of one array."""

    is_plain = True

    def __init__(self, space: object) -> None:
        super().__init__(space)
        self._is_choice = _gym.is_a(space, "Discrete")
        self._gives_scalars = self.specs.shape == () and not _gym.is_a(space, "Box")

    def _as_numbers(self, value: object) -> Nest:
        dtype = self.specs.dtype
        if dtype.hasobject or (type(value) is np.ndarray and value.dtype == dtype):
            return value
        try:
            return as_numbers(value, dtype, self.space)
        except (TypeError, ValueError, OverflowError):
            return value

    def tidy(self, arrays: Nest) -> Nest:
        array = self._as_numbers(arrays)
        if type(array) is not np.ndarray:
            return array
        if array.shape == (0,) and self.specs.shape[:1] == (None,):
            return array.reshape([size or 0 for size in self.specs.shape])
        return array.reshape(()) if self._is_choice and array.size == 1 else array

    def encode(self, value: Nest, path: Path) -> Nest:
        return self.tidy(value)

    def decode(self, arrays: Nest, path: Path) -> Nest:
        return arrays[()] if self._gives_scalars else arrays

    def encode_items(self, items: Sequence[Any], path: Path) -> Nest:
        exact = self.specs.shape, self.specs.dtype
        are_exact = all(isinstance(x, NUMPY) and (x.shape, x.dtype) == exact for x in items)
        if are_exact and len(items) and not self.specs.dtype.hasobject:
            return np.array(items)
        return super().encode_items(items, path)

    def encode_stacked(self, values: Nest, path: Path) -> Nest:
        if None in self.specs.shape or not getattr(values, "ndim", 0) or not len(values):
            return super().encode_stacked(values, path)
        return self._as_numbers(values)

    def decode_stacked(self, columns: Nest, path: Path) -> Nest:
        return self.decode_items(columns, path) if None in self.specs.shape else columns


class Text(Codec):
    """A space of one `str`."""

    def tidy(self, arrays: Nest) -> Nest:
        # `str` would drop NumPy's trailing NULs.
        return str.__str__(arrays) if isinstance(arrays, str) else arrays

    def encode(self, value: Nest, path: Path) -> Nest:
        return self.tidy(value)

    def decode(self, arrays: Nest, path: Path) -> Nest:
        text = arrays.item()
        return text.decode() if isinstance(text, bytes) else str.__str__(text)


class Container(Codec):
    """A nest of spaces or specs."""

    def __init__(self, nest: Nest) -> None:
        super().__init__(nest)
        self._kind = cast(Kind, kind_of(nest))
        self._keys, children, self._meta = self._kind.split(nest)
        self._codecs = list(map(codec_for, children))
        self.is_plain = all(codec.is_plain for codec in self._codecs)

    def _children(self, value: Nest) -> Sequence[Nest] | None:
        """The entries of `value` in the order of the keys, or None if it does not have them."""
        keys, kind = self._keys, kind_of(value)
        if isinstance(keys, range) and (isinstance(value, tuple) or is_listing(value)):
            return list(value) if len(value) == len(keys) else None
        if kind is None:
            return None
        entries = value if isinstance(value, Mapping) else dict(zip(*kind.split(value)[:2]))
        return [entries[key] for key in keys] if all(key in entries for key in keys) else None

    def _map(self, value: Nest, convert: Callable[[Codec, Nest, Key], Nest]) -> Nest:
        children = self._children(value)
        if children is None:
            return value
        converted = list(map(convert, self._codecs, children, self._keys))
        return self._kind.build(self._keys, converted, self._meta)

    def encode(self, value: Nest, path: Path) -> Nest:
        return self._map(value, lambda codec, child, key: codec.encode(child, (*path, key)))

    def tidy(self, arrays: Nest) -> Nest:
        return self._map(arrays, lambda codec, child, key: codec.tidy(child))

    def decode(self, arrays: Nest, path: Path) -> Nest:
        return self._map(arrays, lambda codec, child, key: codec.decode(child, (*path, key)))

    def encode_stacked(self, values: Nest, path: Path) -> Nest:
        return self._map(values, lambda codec, x, key: codec.encode_stacked(x, (*path, key)))

    def decode_stacked(self, columns: Nest, path: Path) -> Nest:
        return self._map(columns, lambda codec, x, key: codec.decode_stacked(x, (*path, key)))

    def sources(self) -> Nest:
        return self._map(self.specs, lambda codec, child, key: codec.sources())


class Registered(Codec):
    """A space that `register_space` describes by other spaces or by specs."""

    def __init__(self, space: object, registration: Registration) -> None:
        super().__init__(space)
        self._functions = {"encode": registration.encode, "decode": registration.decode}
        self._inner = codec_for(registration.spec(space))
        self.has_functions = any(f is not None for f in self._functions.values())
        self.is_plain = self._inner.is_plain and not self.has_functions

    def _call(self, name: str, value: Nest, path: Path) -> Nest:
        if not self.has_functions:
            return value
        function, cls = self._functions[name], type(self.space).__name__
        if function is None:
            hint = f"pass {name} to tfspecs.register_space({cls}, ...)"
            raise misfit(path, f"a way to {name} a value of {cls}", "none", hint)
        try:
            return function(value, self.space)
        except Exception as error:
            hint = f"the {name} function raised {shown(error)}"
            raise misfit(path, f"a value of {cls}", shown(value), hint) from error

    def encode(self, value: Nest, path: Path) -> Nest:
        return self._inner.encode(self._call("encode", value, path), path)

    def tidy(self, arrays: Nest) -> Nest:
        return self._inner.tidy(arrays)

    def decode(self, arrays: Nest, path: Path) -> Nest:
        return self._call("decode", self._inner.decode(arrays, path), path)

    def encode_stacked(self, values: Nest, path: Path) -> Nest:
        if self.has_functions or isinstance(values, (list, tuple)):
            return super().encode_stacked(values, path)
        return self._inner.encode_stacked(values, path)

    def decode_stacked(self, columns: Nest, path: Path) -> Nest:
        items = self.decode_items(columns, path)
        return np.array(items) if _gym.is_a(self.space, "Box", "Discrete") else items


class SequenceOf(Codec):
    """Any number of values of one space, as a tuple or stacked."""

    def __init__(self, space: object, item: object, is_stacked: bool) -> None:
        super().__init__(space)
        self._item, self._is_stacked = codec_for(item), is_stacked

    def encode(self, value: Nest, path: Path) -> Nest:
        if is_listing(value) and not (self._is_stacked and len(value)):
            return self._item.encode_items(value, path)
        columns = self.pack(self._checked(self._item.encode_stacked(value, path), path))
        self.count(columns, path)
        return columns

    def decode(self, arrays: Nest, path: Path) -> Nest:
        self.count(arrays, path)
        decode = self._item.decode_stacked if self._is_stacked else self._item.decode_items
        return decode(arrays, path)

    def count(self, columns: Nest, path: Path) -> int:
        """The number of items, on which the columns must agree."""
        counts = [
            len(column["lengths"] if isinstance(column, dict) else column)
            for column in flatten_up_to(self._item.specs, columns)
        ]
        if len(set(counts)) > 1:
            hint = "each array has one row for each item"
            raise misfit(path, "arrays of one length", f"the lengths {shown(counts)}", hint)
        return counts[0] if counts else 0

    def sources(self) -> Nest:
        def for_column(source: Source, spec: ArraySpec) -> Nest:
            is_joined = None in (spec.shape or ())
            return {"values": source, "lengths": Source(self.space)} if is_joined else source

        return map_structure(for_column, self._item.sources(), self._item.specs)


class Graph(Codec):
    """A `GraphInstance` has None for the edges and their links where it has no edge."""

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._instance = type(self.specs)
        self._nodes = _stacked(space.node_space)
        self._edges = None if space.edge_space is None else _stacked(space.edge_space)
        self._links = _stacked(_gym.EDGE_LINK)

    def encode(self, value: Nest, path: Path) -> Nest:
        if getattr(value, "_fields", None) != self._instance._fields:
            hint = "give GraphInstance(nodes, edges, edge_links)"
            raise misfit(path, "a GraphInstance", shown(value), hint)
        nodes = self._nodes.encode(value.nodes, (*path, "nodes"))
        edges, links = (() if part is None else part for part in value[1:])
        if self._edges is None:
            if not all(is_listing(part) and not len(part) for part in (edges, links)):
                hint = "the Graph has no edge_space"
                raise misfit(path, "None for edges and edge_links", shown(value[1:]), hint)
            return self._instance(nodes, (), ())
        edges = self._edges.encode(edges, (*path, "edges"))
        links = self._links.encode(links, (*path, "edge_links"))
        self._require_links(self._edges.count(edges, path), links, path)
        return self._instance(nodes, edges, links)

    def decode(self, arrays: Nest, path: Path) -> Nest:
        nodes = self._nodes.decode(arrays.nodes, (*path, "nodes"))
        count = self._edges.count(arrays.edges, (*path, "edges")) if self._edges else 0
        self._require_links(count, arrays.edge_links, path)
        if self._edges is None or not count:
            return self._instance(nodes, None, None)
        edges = self._edges.decode(arrays.edges, (*path, "edges"))
        return self._instance(nodes, edges, arrays.edge_links)

    def _require_links(self, count: int, links: Array, path: Path) -> None:
        if len(links) != count:
            hint = "each edge has one pair of nodes"
            raise misfit((*path, "edge_links"), f"{count} links", str(len(links)), hint)

    def sources(self) -> Nest:
        edges = (self._edges.sources(), Source(self.space)) if self._edges else ((), ())
        return self._instance(self._nodes.sources(), *edges)


def _stacked(item: object) -> SequenceOf:
    return SequenceOf(_rows.Rows(item), item, is_stacked=True)
