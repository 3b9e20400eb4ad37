"""Edits by path. Each returns a new nest of the same container types.

A path is a tuple of keys, one key, or a string such as "a/b/0". A string that is a key
of the root means that key.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs._types import Key, Nest, Path
from tfspecs.nest._kinds import Kind, kind_of
from tfspecs.nest._lookup import PathParser, children_first, entries_of, lookup, unknown_path
from tfspecs.nest._paths import join_path, show_path
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._structure import copy_containers, flatten_with_structure
from tfspecs.nest._walk import MAX_DEPTH, check_depth


def _with_entries(node: Nest, entries: dict[Key, Nest], path: Path) -> Nest:
    """`node` with other entries. A fixed field that is left out becomes `()`."""
    kind = kind_of(node)
    assert kind is not None
    keys, _, meta = kind.split(node)
    if kind.is_fixed:
        entries = {key: entries.get(key, ()) for key in keys}
    return rebuild(kind, tuple(entries), list(entries.values()), meta, path)


@unconverted
def get_in(nest: Nest, path: object) -> Nest:
    """What is at `path`. An unknown path is a KeyError that names the nearest real one.

    Args:
        nest: a nest.
        path: a tuple of keys, one key, or a string such as "a/b/0". A string that is a key of
            `nest` means that key.

    >>> get_in({"a": [1, 2]}, "a/1")
    2
    """
    if isinstance(path, str):
        for value in lookup(nest, (path,)):
            return value
    keys = PathParser(nest).parse(path)
    for value in lookup(nest, keys):
        return value
    raise unknown_path(nest, keys)


@unconverted
def set_in(nest: Nest, path: object, value: Nest) -> Nest:
    """`nest` with `value` at `path`. Missing keys of mappings are added, at any depth.

    Args:
        nest: a nest, which is not changed.
        path: a tuple of keys, one key, or a string such as "a/b/0".
        value: a leaf or a nest.

    >>> set_in({"a": (1, 2)}, ("a", 0), 9), set_in({}, "a/b", 9)
    ({'a': (9, 2)}, {'a': {'b': 9}})
    """
    return _set(copy_containers(nest), PathParser(nest).parse(path), value)


def _set(nest: Nest, path: Path, value: Nest) -> Nest:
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
def select(nest: Nest, *paths: object) -> Nest:
    """Only the given paths. A namedtuple's other fields become `()`.

    Args:
        nest: a nest, which is not changed.
        *paths: each is a tuple of keys, one key, or a string such as "a/b/0". An unknown path is a
            KeyError.

    >>> select({"a": {"x": 1, "y": 2}, "b": 3}, "a/y")
    {'a': {'y': 2}}
    """
    return _filter(copy_containers(nest), map(PathParser(nest).existing, paths), keep=True)


@unconverted
def exclude(nest: Nest, *paths: object) -> Nest:
    """All but the given paths. A namedtuple's excluded field becomes `()`.

    Args:
        nest: a nest, which is not changed.
        *paths: each is a tuple of keys, one key, or a string such as "a/b/0". An unknown path is a
            KeyError.

    >>> exclude({"a": {"x": 1, "y": 2}, "b": 3}, "a/y", "b")
    {'a': {'x': 1}}
    """
    return _filter(copy_containers(nest), map(PathParser(nest).existing, paths), keep=False)


def _filter(node: Nest, paths: Iterable[Path], keep: bool, place: Path = ()) -> Nest:
    paths = list(paths)
    if () in paths:
        if not keep:
            raise ValueError("the root of a nest cannot be removed")
        return node
    below: dict[Key, list[Path]] = {}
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
def rename(nest: Nest, old: object, new: object) -> Nest:
    """Moves a mapping's entry from the path `old` to the path `new`.

    Within one mapping, the entry keeps its place in the order of the keys.

    Args:
        nest: a nest, which is not changed.
        old: a tuple of keys, one key, or a string such as "a/b/0".
        new: a path, written in the same way, at which there is nothing yet.

    >>> rename({"a": {"x": 1, "y": 2}}, "a/x", "a/z")
    {'a': {'z': 1, 'y': 2}}
    """
    nest = copy_containers(nest)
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
def merge(first: Nest, *others: Nest, overwrite: bool = False) -> Nest:
    """The entries of all the nests, at any depth, in the containers of the first.

    An empty tuple counts as no value, so it never conflicts.

    Args:
        first: a nest, which is not changed.
        *others: the nests whose entries are added, in order.
        overwrite: whether the later of two values at one path is kept. If not, they are a
            ValueError.

    >>> merge({"a": {"x": 1}}, {"a": {"y": 2}, "b": 3})
    {'a': {'x': 1, 'y': 2}, 'b': 3}
    """
    merged = copy_containers(first)
    for other in others:
        merged = _merge(merged, copy_containers(other), overwrite, ())
    return _built(merged, ())


class _Draft:
    """A container that `merge` adds entries to. It is built once, after the last nest."""

    def __init__(self, node: object) -> None:
        self.node, self.entries = node, entries_of(node)


def _built(node: object, path: Path) -> Nest:
    if not isinstance(node, _Draft):
        return node
    entries = {key: _built(child, (*path, key)) for key, child in node.entries.items()}
    return _with_entries(node.node, entries, path)


def _merge(first: object, second: object, overwrite: bool, path: Path) -> object:
    draft = first if isinstance(first, _Draft) else _Draft(first)
    first_kind, second_kind = kind_of(draft.node), kind_of(second)
    entries, added = draft.entries, entries_of(second)
    if _is_empty_tuple(second_kind, added):
        return draft if first_kind else first
    if _is_empty_tuple(first_kind, entries):
        return second
    is_alike = first_kind and second_kind and first_kind.family == second_kind.family
    if first_kind and is_alike and (first_kind.is_mapping or len(entries) == len(added)):
        for key, child in added.items():
            if key in entries:
                child = _merge(entries[key], child, overwrite, (*path, key))
            entries[key] = child
        return draft
    if first_kind and second_kind and not overwrite:
        raise ValueError(
            f"cannot merge a {first_kind.name} of {len(entries)}"
            f" with a {second_kind.name} of {len(added)}"
            f" at {show_path(path)}: give both the same container and length"
        )
    if not overwrite:
        raise ValueError(
            f"cannot merge: both nests have {show_path(path)};"
            " pass overwrite=True to keep the later"
        )
    return second


def _is_empty_tuple(kind: Kind | None, entries: dict[Key, Nest]) -> bool:
    return kind is not None and kind.family is tuple and not entries


@unconverted
def to_flat_dict(nest: Nest, separator: str = "/") -> dict[str, Any]:
    """The leaves by joined path, in insertion order. Two paths with one name are an error.

    Args:
        nest: a nest. Its empty containers are left out.
        separator: the text between the keys of a path.

    >>> to_flat_dict({"b": [1], "a": {"x": 2}})
    {'b/0': 1, 'a/x': 2}
    """
    check_depth(nest)
    flat: dict[str, object] = {}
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
def from_flat_dict(flat: Mapping[str, object], separator: str = "/", *, like: Nest = None) -> Nest:
    """The inverse of `to_flat_dict`: nested dicts, or the containers of the nest `like`.

    Args:
        flat: the leaves by joined path.
        separator: the text between the keys of a path.
        like: a nest that has a leaf at each of these paths, and at no other.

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
        structure = flatten_with_structure(like)[0]
        return structure.pack([flat[join_path(path, separator)] for path in structure.paths])
    nest: dict[str, Nest] = {}
    for name, leaf in flat.items():
        if not isinstance(name, str):
            raise TypeError(f"the keys of a flat dict are strings, and {name!r:.40} is not")
        *parents, last = name.split(separator, MAX_DEPTH)  # A longer path fails `check_depth`.
        node = nest
        for depth, key in enumerate(parents):
            if (prefix := separator.join(parents[: depth + 1])) in flat:
                raise ValueError(f"{prefix!r:.80} is a leaf, so it collides with {name!r:.80}")
            node = node.setdefault(key, {})
        node[last] = leaf
    check_depth(nest)
    return nest
