"""Edits by path. Each returns a new nest of the same container types.

A path is a tuple of keys, one key, or a string such as "a/b/0". A string that is a key
of the root means that key.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs._types import Path
from tfspecs.nest._kinds import Kind, kind_of
from tfspecs.nest._lookup import PathParser, children_first, entries_of, lookup, unknown_path
from tfspecs.nest._paths import join_path, show_path
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.nest._walk import MAX_DEPTH, check_depth


def _with_entries(node: Any, entries: dict[Any, Any], path: Path) -> Any:
    """`node` with other entries. A fixed field that is left out becomes `()`."""
    kind = kind_of(node)
    assert kind is not None
    keys, _, meta = kind.split(node)
    if kind.is_fixed:
        entries = {key: entries.get(key, ()) for key in keys}
    return rebuild(kind, tuple(entries), list(entries.values()), meta, path)


def _copy(nest: Any) -> Any:
    found, leaves = flatten_with_structure(nest)
    return found.pack(leaves)


@unconverted
def get_in(nest: Any, path: Any) -> Any:
    """What is at `path`. An unknown path is a KeyError that names the nearest real one.

    >>> get_in({"a": [1, 2]}, "a/1")
    2
    """
    if isinstance(path, str):
        for value in lookup(nest, (path,)):
            return value
    path = PathParser(nest).parse(path)
    for value in lookup(nest, path):
        return value
    raise unknown_path(nest, path)


@unconverted
def set_in(nest: Any, path: Any, value: Any) -> Any:
    """`nest` with `value` at `path`. Mappings get the keys and mappings that are missing.

    >>> set_in({"a": (1, 2)}, ("a", 0), 9), set_in({}, "a/b", 9)
    ({'a': (9, 2)}, {'a': {'b': 9}})
    """
    return _set(_copy(nest), PathParser(nest).parse(path), value)


def _set(nest: Any, path: Path, value: Any) -> Any:
    if len(path) > MAX_DEPTH:
        raise ValueError(f"the path {show_path(path)} passes the depth limit of {MAX_DEPTH} levels")
    trail, node = [], nest
    for key in path:
        kind, entries = kind_of(node), entries_of(node)
        if key not in entries and (kind is None or not kind.is_mapping):
            raise unknown_path(nest, path)
        trail.append((node, entries))
        node = entries.get(key, {})
    for depth, (node, entries) in reversed(list(enumerate(trail))):
        value = _with_entries(node, {**entries, path[depth]: value}, path[:depth])
    return value


@unconverted
def select(nest: Any, *paths: Any) -> Any:
    """Only the given paths. A namedtuple's other fields become `()`.

    >>> select({"a": {"x": 1, "y": 2}, "b": 3}, "a/y")
    {'a': {'y': 2}}
    """
    return _filter(_copy(nest), map(PathParser(nest).existing, paths), keep=True)


@unconverted
def exclude(nest: Any, *paths: Any) -> Any:
    """All but the given paths. A namedtuple's excluded field becomes `()`.

    >>> exclude({"a": {"x": 1, "y": 2}, "b": 3}, "a/y", "b")
    {'a': {'x': 1}}
    """
    return _filter(_copy(nest), map(PathParser(nest).existing, paths), keep=False)


def _filter(node: Any, paths: Iterable[Path], keep: bool, place: Path = ()) -> Any:
    paths = list(paths)
    if () in paths:
        if not keep:
            raise ValueError("the root of a nest cannot be removed")
        return node
    below: dict[Any, list[Path]] = {}
    for path in paths:
        below.setdefault(path[0], []).append(path[1:])
    kept = {}
    for key, child in entries_of(node).items():
        if key in below and () not in below[key]:
            kept[key] = _filter(child, below[key], keep, (*place, key))
        elif (key in below) == keep:
            kept[key] = child
    return _with_entries(node, kept, place) if kind_of(node) else node


@unconverted
def rename(nest: Any, old: Any, new: Any) -> Any:
    """Moves a mapping's entry from the path `old` to the path `new`.

    Within one mapping, the entry keeps its place. `new` must be free.

    >>> rename({"a": {"x": 1, "y": 2}}, "a/x", "a/z")
    {'a': {'z': 1, 'y': 2}}
    """
    nest = _copy(nest)
    parser = PathParser(nest)
    old, new = parser.existing(old), parser.parse(new)
    parent = get_in(nest, old[:-1])
    kind = kind_of(parent)
    if not old or kind is None or not kind.is_mapping:
        raise TypeError(f"cannot rename {show_path(old)}: only the keys of a mapping can change")
    if old == new:
        return nest
    if lookup(nest, new):
        raise ValueError(f"cannot rename {show_path(old)} to {show_path(new)}: that path is taken")
    if old[:-1] != new[:-1]:
        return _set(_filter(nest, [old], keep=False), new, get_in(nest, old))
    entries = {new[-1] if key == old[-1] else key: v for key, v in entries_of(parent).items()}
    return _set(nest, old[:-1], _with_entries(parent, entries, old[:-1]))


@unconverted
def merge(first: Any, *others: Any, overwrite: bool = False) -> Any:
    """The entries of all the nests, at any depth, in the containers of the first.

    `()` gives way to anything. Two values at one path are a ValueError, unless
    `overwrite` lets the later one win.

    >>> merge({"a": {"x": 1}}, {"a": {"y": 2}, "b": 3})
    {'a': {'x': 1, 'y': 2}, 'b': 3}
    """
    merged = _copy(first)
    for other in others:
        merged = _merge(merged, _copy(other), overwrite, ())
    return _built(merged, ())


class _Draft:
    """A container that `merge` adds entries to. It is built once, after the last nest."""

    def __init__(self, node: object) -> None:
        self.node, self.entries = node, entries_of(node)


def _built(node: object, path: Path) -> Any:
    if not isinstance(node, _Draft):
        return node
    entries = {key: _built(child, (*path, key)) for key, child in node.entries.items()}
    return _with_entries(node.node, entries, path)


def _merge(first: object, second: object, overwrite: bool, path: Path) -> object:
    draft = first if isinstance(first, _Draft) else _Draft(first)
    one, other = kind_of(draft.node), kind_of(second)
    entries, added = draft.entries, entries_of(second)
    if _is_unit(other, added):
        return draft if one else first
    if _is_unit(one, entries):
        return second
    is_alike = one and other and one.family == other.family
    if one and is_alike and (one.is_mapping or len(entries) == len(added)):
        for key, child in added.items():
            if key in entries:
                child = _merge(entries[key], child, overwrite, (*path, key))
            entries[key] = child
        return draft
    if one and other and not overwrite:
        raise ValueError(
            f"cannot merge a {one.name} of {len(entries)} with a {other.name} of {len(added)}"
            f" at {show_path(path)}: give both the same container and length"
        )
    if not overwrite:
        raise ValueError(
            f"cannot merge: both nests have {show_path(path)}; pass overwrite=True to keep the later"
        )
    return second


def _is_unit(kind: Kind | None, entries: dict[Any, Any]) -> bool:
    return kind is not None and kind.family is tuple and not entries


@unconverted
def to_flat_dict(nest: Any, separator: str = "/") -> dict[str, Any]:
    """The leaves by joined path, in insertion order. Two paths with one name are an error.

    >>> to_flat_dict({"b": [1], "a": {"x": 2}})
    {'b/0': 1, 'a/x': 2}
    """
    check_depth(nest)
    flat: dict[str, Any] = {}
    paths: dict[str, Path] = {}
    for path, value in children_first(nest):
        if kind_of(value) is None:
            name = join_path(path, separator)
            if name in flat:
                raise ValueError(
                    f"the paths {paths[name]!r:.80} and {path!r:.80} collide as {name!r:.80}"
                )
            flat[name], paths[name] = value, path
    return flat


@unconverted
def from_flat_dict(flat: Mapping[str, Any], separator: str = "/", *, like: Any = None) -> Any:
    """The inverse of `to_flat_dict`: nested dicts, or the containers of the nest `like`.

    >>> from_flat_dict({"a/0": 1}), from_flat_dict({"a/0": 1}, like={"a": [0], "b": ()})
    ({'a': {'0': 1}}, {'a': [1], 'b': ()})
    """
    if like is not None:
        names = to_flat_dict(like, separator)
        for name in flat:
            if name not in names:
                raise unknown_path(names, (name,))
        for name in names:
            if name not in flat:
                raise unknown_path(flat, (name,))
        found = flatten_with_structure(like)[0]
        return found.pack([flat[join_path(path, separator)] for path in found.paths])
    nest: dict[str, Any] = {}
    for name, leaf in flat.items():
        if not isinstance(name, str):
            raise TypeError(f"the keys of a flat dict are strings, and {name!r:.40} is not")
        *parents, last = name.split(separator, MAX_DEPTH)  # Any more fails `check_depth`.
        node = nest
        for depth, key in enumerate(parents):
            if (prefix := separator.join(parents[: depth + 1])) in flat:
                raise ValueError(f"{prefix!r:.80} is a leaf, so it collides with {name!r:.80}")
            node = node.setdefault(key, {})
        node[last] = leaf
    check_depth(nest)
    return nest
