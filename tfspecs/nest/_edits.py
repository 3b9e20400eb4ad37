"""Edits by path. Each returns a new nest of the same container types.

A path is a tuple of keys, one key, or a string such as "a/b/0". A string that is a key
of the root means that key.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tfspecs import _tf
from tfspecs._tf import unconverted
from tfspecs.nest._kinds import Kind, kind_of
from tfspecs.nest._paths import Path, join, nearest, show
from tfspecs.nest._structure import scan
from tfspecs.nest._walk import MAX_DEPTH, check_depth


@_tf.pass_through
class _PathError(KeyError, ValueError):
    __str__ = ValueError.__str__  # KeyError's would put the message in quotes.


def _entries(node: Any) -> dict[Any, Any]:
    kind = kind_of(node)
    return dict(zip(*kind.split(node)[:2])) if kind else {}


def _rebuild(node: Any, entries: dict[Any, Any]) -> Any:
    """`node` with other entries. A fixed field that is left out becomes `()`."""
    kind = kind_of(node)
    assert kind is not None
    keys, _, meta = kind.split(node)
    if kind.is_fixed:
        entries = {key: entries.get(key, ()) for key in keys}
    return kind.build(tuple(entries), list(entries.values()), meta)


def _copy(nest: Any) -> Any:
    found, leaves = scan(nest)
    return found.pack(leaves)


def _walk(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Everything in `node` and `node` itself, children first, in insertion order."""
    for key, child in _entries(node).items():
        yield from _walk(child, (*path, key))
    yield path, node


def unknown_path(nest: Any, path: Path) -> Exception:
    if lookup(nest, path):
        return _PathError(f"{show(path)} is shared by a stack's members: name one by its index")
    check_depth(nest)
    real = {join(other): other for other, _ in _walk(nest) if other}
    advice = "the nest has no entries"
    for name in nearest(join(path), real):
        advice = f"the nearest is {show(real[name])}"
        if name == join(path):
            advice += f", whose keys are {real[name]!r:.80}"
    return _PathError(f"there is no path {show(path)}: {advice}")


def lookup(node: Any, path: Path) -> list[Any]:
    """What is at `path` in a list, or no item."""
    try:
        for key in path:
            kind = kind_of(node)
            if kind is None:
                return []
            node = kind.resolve(kind.child(node, key))
    except KeyError:
        return []
    return [node]


def _parse(nest: Any, path: Any) -> Path:
    """Any spelling of a path as a tuple. The path need not exist."""
    if isinstance(path, (tuple, list)):
        return tuple(path)
    if not isinstance(path, str) or lookup(nest, (path,)):
        return (path,)
    keys = []
    for key in path.split("/"):
        entries = _entries(nest)
        keys.append(key if key in entries else next((k for k in entries if str(k) == key), key))
        nest = entries.get(keys[-1])
    return tuple(keys)


def _existing(nest: Any, path: Any) -> Path:
    """`path` as a tuple, if it leads to something stored in `nest`."""
    path, node = _parse(nest, path), nest
    for key in path:
        entries = _entries(node)
        if key not in entries:
            raise unknown_path(nest, path)
        node = entries[key]
    return path


@unconverted
def get_in(nest: Any, path: Any) -> Any:
    """What is at `path`. An unknown path is a KeyError that names the nearest real one.

    >>> get_in({"a": [1, 2]}, "a/1")
    2
    """
    path = _parse(nest, path)
    for value in lookup(nest, path):
        return value
    raise unknown_path(nest, path)


@unconverted
def set_in(nest: Any, path: Any, value: Any) -> Any:
    """`nest` with `value` at `path`. Mappings get the keys and mappings that are missing.

    >>> set_in({"a": (1, 2)}, ("a", 0), 9), set_in({}, "a/b", 9)
    ({'a': (9, 2)}, {'a': {'b': 9}})
    """
    return _set(_copy(nest), _parse(nest, path), value)


def _set(nest: Any, path: Path, value: Any) -> Any:
    if len(path) > MAX_DEPTH:
        raise ValueError(f"the path {show(path)} passes the depth limit of {MAX_DEPTH} levels")
    trail, node = [], nest
    for key in path:
        kind, entries = kind_of(node), _entries(node)
        if key not in entries and (kind is None or not kind.is_mapping):
            raise unknown_path(nest, path)
        trail.append((node, entries, key))
        node = entries.get(key, {})
    for node, entries, key in reversed(trail):
        value = _rebuild(node, {**entries, key: value})
    return value


@unconverted
def select(nest: Any, *paths: Any) -> Any:
    """Only the given paths. A namedtuple's other fields become `()`.

    >>> select({"a": {"x": 1, "y": 2}, "b": 3}, "a/y")
    {'a': {'y': 2}}
    """
    return _filter(_copy(nest), [_existing(nest, path) for path in paths], keep=True)


@unconverted
def exclude(nest: Any, *paths: Any) -> Any:
    """All but the given paths. A namedtuple's excluded field becomes `()`.

    >>> exclude({"a": {"x": 1, "y": 2}, "b": 3}, "a/y", "b")
    {'a': {'x': 1}}
    """
    return _filter(_copy(nest), [_existing(nest, path) for path in paths], keep=False)


def _filter(node: Any, paths: Iterable[Path], keep: bool) -> Any:
    below: dict[Any, list[Path]] = {}
    for path in paths:
        if not path and not keep:
            raise ValueError("the root of a nest cannot be removed")
        if not path:
            return node
        below.setdefault(path[0], []).append(path[1:])
    kept = {}
    for key, child in _entries(node).items():
        if key in below and () not in below[key]:
            kept[key] = _filter(child, below[key], keep)
        elif (key in below) == keep:
            kept[key] = child
    return _rebuild(node, kept) if kind_of(node) else node


@unconverted
def rename(nest: Any, old: Any, new: Any) -> Any:
    """Moves a mapping's entry from the path `old` to the path `new`.

    Within one mapping, the entry keeps its place. `new` must be free.

    >>> rename({"a": {"x": 1, "y": 2}}, "a/x", "a/z")
    {'a': {'z': 1, 'y': 2}}
    """
    nest = _copy(nest)
    old, new = _existing(nest, old), _parse(nest, new)
    parent = get_in(nest, old[:-1])
    if not old or not isinstance(parent, Mapping):
        raise TypeError(f"cannot rename {show(old)}: only the keys of a mapping can change")
    if old == new:
        return nest
    if lookup(nest, new):
        raise ValueError(f"cannot rename {show(old)} to {show(new)}: that path is taken")
    if old[:-1] != new[:-1]:
        return _set(_filter(nest, [old], keep=False), new, get_in(nest, old))
    entries = {new[-1] if key == old[-1] else key: v for key, v in _entries(parent).items()}
    return _set(nest, old[:-1], _rebuild(parent, entries))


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
    return merged


def _merge(first: Any, second: Any, overwrite: bool, path: Path) -> Any:
    one, other = kind_of(first), kind_of(second)
    entries, added = _entries(first), _entries(second)
    if _is_unit(one, entries) or _is_unit(other, added):
        return first if _is_unit(other, added) else second
    is_alike = one and other and one.family == other.family
    if is_alike and (isinstance(first, Mapping) or len(entries) == len(added)):
        for key, child in added.items():
            if key in entries:
                child = _merge(entries[key], child, overwrite, (*path, key))
            entries[key] = child
        return _rebuild(first, entries)
    if one and other and not overwrite:
        raise ValueError(
            f"cannot merge a {one.name} of {len(entries)} with a {other.name} of {len(added)}"
            f" at {show(path)}: give both the same container"
        )
    if not overwrite:
        raise ValueError(
            f"cannot merge: both nests have {show(path)}; pass overwrite=True to keep the later"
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
    for path, value in _walk(nest):
        if kind_of(value) is None:
            name = join(path, separator)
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
        found = scan(like)[0]
        return found.pack([flat[join(path, separator)] for path in found.paths])
    nest: dict[str, Any] = {}
    for name, leaf in flat.items():
        if not isinstance(name, str):
            raise TypeError(f"the keys of a flat dict are strings, and {name!r:.40} is not")
        *parents, last = name.split(separator)
        node = nest
        for depth, key in enumerate(parents):
            if (prefix := separator.join(parents[: depth + 1])) in flat:
                raise ValueError(f"{prefix!r:.80} is a leaf, so it collides with {name!r:.80}")
            node = node.setdefault(key, {})
        node[last] = leaf
    check_depth(nest)
    return nest
