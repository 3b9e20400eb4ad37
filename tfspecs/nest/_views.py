"""Live views of a nest's keys, items and values, in a guaranteed order."""

from __future__ import annotations

import itertools
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from typing import Any, Union

from tfspecs._tensorflow import unconverted
from tfspecs._types import Key, Nest, Path
from tfspecs.nest._equality import is_among, is_equal
from tfspecs.nest._kinds import Kind, kind_of
from tfspecs.nest._paths import shorten
from tfspecs.nest._walk import check_depth

IsLeaf = Union[Callable[[type], bool], tuple[type, ...], None]

_MOST_SHOWN = 50


@unconverted
class _View:
    def __init__(
        self, nest: Nest, include_nested: bool, leaves_only: bool, is_leaf: IsLeaf, members: bool
    ) -> None:
        if is_leaf is not None and not callable(is_leaf) and not isinstance(is_leaf, tuple):
            raise TypeError(f"is_leaf must be a function of a type, not {is_leaf!r:.40}")
        self._arguments = (nest, include_nested, leaves_only, is_leaf, members)
        self._nest = nest
        self._include_nested = include_nested
        self._leaves_only = leaves_only
        self._is_leaf = is_leaf
        self._members = members

    def _container_kind(self, node: Nest) -> Kind | None:
        kind, is_leaf = kind_of(node), self._is_leaf
        if kind is None or kind.is_view_leaf(node, self._members):
            return None
        if isinstance(is_leaf, (type, tuple)):
            return None if issubclass(kind.plain.cls, is_leaf) else kind
        return None if is_leaf is not None and is_leaf(kind.plain.cls) else kind

    def _items(self) -> Iterator[tuple[Key, Nest]]:
        kind = kind_of(self._nest)
        if kind is None:
            return
        if self._include_nested:
            check_depth(self._nest)
        for path, value in self._below(self._nest, kind, ()):
            yield path[0] if len(path) == 1 else path, value

    def _below(self, node: Nest, kind: Kind, path: Path) -> Iterator[tuple[Path, Nest]]:
        for key, child in kind.entries(node, self._members):
            inner = self._container_kind(child)
            if inner is not None and (self._include_nested or self._lists_members(kind)):
                yield from self._below(child, inner, (*path, key))
            if inner is None or not (self._leaves_only or self._lists_members(kind)):
                yield (*path, key), self._value(kind, child)

    def _value(self, kind: Kind, child: Nest) -> Nest:
        return kind.resolve(child)

    def _lists_members(self, kind: Kind) -> bool:
        """Whether `kind` is a stack whose members' entries are listed in place of the members."""
        return self._members and kind.has_members

    def _find(self, key: object) -> list[Nest]:
        """A list of the value that is listed under `key`: one item, or none."""
        paths = [key, (key,)] if isinstance(key, tuple) and key else [(key,)]
        for path in paths:
            node, kind, may_descend = self._nest, kind_of(self._nest), True
            try:
                for step in path:
                    if kind is None or not may_descend:
                        raise KeyError(step)
                    opened = self._lists_members(kind)
                    node = self._value(kind, kind.child(node, step, self._members))
                    kind = self._container_kind(node)
                    may_descend = self._include_nested or opened
            except (KeyError, TypeError):  # TypeError: the key is not hashable.
                continue
            if kind is None or not (self._leaves_only or opened):
                return [node]
        return []

    def __iter__(self) -> Iterator[Any]:
        return self._items()

    def __reversed__(self) -> Iterator[Any]:
        return reversed(list(self))

    def __bool__(self) -> bool:
        return any(True for _ in _Keys(*self._arguments))

    def __len__(self) -> int:
        kind = kind_of(self._nest)
        is_flat = not (self._include_nested or self._leaves_only)
        if is_flat and kind is not None and kind.is_indexed and not kind.has_members:
            return len(self._nest)
        return sum(1 for _ in _Keys(*self._arguments)._items())

    def __repr__(self) -> str:
        shown = [shorten(repr(item), 200) for item in itertools.islice(self, _MOST_SHOWN + 1)]
        if len(shown) > _MOST_SHOWN:
            shown[-1] = "..."
        return f"{type(self).__name__.lstrip('_').lower()}([{', '.join(shown)}])"


@unconverted
class _Keys(_View, KeysView[Any]):
    def _value(self, kind: Kind, child: Nest) -> Nest:
        return child

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._items())

    def __contains__(self, key: object) -> bool:
        return bool(self._find(key))


@unconverted
class _Items(_View, ItemsView[Any, Nest]):
    def __contains__(self, item: object) -> bool:
        if not isinstance(item, tuple) or len(item) != 2:
            return False
        return any(is_equal(value, item[1]) for value in self._find(item[0]))


@unconverted
class _Values(_View, ValuesView[Nest]):
    def __iter__(self) -> Iterator[Any]:
        return (value for _, value in self._items())

    def __contains__(self, value: object) -> bool:
        return is_among(value, self)


@unconverted
def keys(
    nest: Nest,
    include_nested: bool = False,
    leaves_only: bool = False,
    *,
    is_leaf: IsLeaf = None,
    members: bool = False,
) -> KeysView[Any]:
    """A live view of a nest's keys: a top-level key as itself, a deeper one as a tuple.

    Siblings come in insertion order, and every child comes before its parent. (`flatten`
    differs: it keeps `tf.nest`'s sorted order.)

    Args:
        nest: any nest. A leaf has no keys.
        include_nested: also list the keys inside containers.
        leaves_only: leave out the keys of containers.
        is_leaf: given a container's type, says whether to list it as a leaf. A class,
            or a tuple of classes, stands for "is a subclass of".
        members: list the entries of every member of a `LazyStack`, as `(str(i), key)`.

    >>> keys({"z": {"b": {"c": {}}, "x": 0}, "o": 0}, True)
    keys([('z', 'b', 'c'), ('z', 'b'), ('z', 'x'), 'z', 'o'])
    """
    return _Keys(nest, include_nested, leaves_only, is_leaf, members)


@unconverted
def items(
    nest: Nest,
    include_nested: bool = False,
    leaves_only: bool = False,
    *,
    is_leaf: IsLeaf = None,
    members: bool = False,
) -> ItemsView[Any, Nest]:
    """A live view of `(key, value)` pairs, with the arguments and order of `keys`.

    >>> items({"a": {"b": 1}, "c": 2}, True, True)
    items([(('a', 'b'), 1), ('c', 2)])
    """
    return _Items(nest, include_nested, leaves_only, is_leaf, members)


@unconverted
def values(
    nest: Nest,
    include_nested: bool = False,
    leaves_only: bool = False,
    *,
    is_leaf: IsLeaf = None,
    members: bool = False,
) -> ValuesView[Nest]:
    """A live view of the values, with the arguments and order of `keys`.

    >>> values({"a": {"b": 1}, "c": 2}, True)
    values([1, {'b': 1}, 2])
    """
    return _Values(nest, include_nested, leaves_only, is_leaf, members)
