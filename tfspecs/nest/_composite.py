"""`Composite`: a nested mapping that is indexed by path."""

from __future__ import annotations

import collections
from collections.abc import (
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    MutableMapping,
    Sequence,
    ValuesView,
)
from typing import Any, Union

from tfspecs._tensorflow import Saveable, classes, private, unconverted
from tfspecs._types import Key, Nest, Path
from tfspecs.nest import _kinds, _views
from tfspecs.nest._edits import set_in
from tfspecs.nest._equality import is_equal
from tfspecs.nest._keras_tree import register_with_keras
from tfspecs.nest._kinds import Split, kind_of
from tfspecs.nest._lookup import lookup, unknown_path
from tfspecs.nest._paths import shorten, show_path
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._structure import copy_containers, flatten_with_structure
from tfspecs.nest._walk import check_depth

_Entries = Union[Mapping[Any, Nest], Iterable[tuple[Key, Nest]]]


@unconverted
class HasViews:
    """`keys`, `items` and `values` as methods, with the arguments of `tfspecs.keys`."""

    def keys(
        self, include_nested: bool = False, leaves_only: bool = False, **options: Any
    ) -> KeysView[Any]:
        """A live view of the keys. See `tfspecs.keys` for the arguments."""
        return _views.keys(self, include_nested, leaves_only, **options)

    def items(
        self, include_nested: bool = False, leaves_only: bool = False, **options: Any
    ) -> ItemsView[Any, Nest]:
        """A live view of the keys and values. See `tfspecs.keys` for the arguments."""
        return _views.items(self, include_nested, leaves_only, **options)

    def values(
        self, include_nested: bool = False, leaves_only: bool = False, **options: Any
    ) -> ValuesView[Nest]:
        """A live view of the values. See `tfspecs.keys` for the arguments."""
        return _views.values(self, include_nested, leaves_only, **options)

    def is_empty(self) -> bool:
        """Whether there is no leaf at any depth."""
        return not flatten_with_structure(self)[1]


@unconverted
class Composite(HasViews, dict[Any, Any], Saveable):  # type: ignore[misc]
    """A dict of specs or values whose nested dicts are Composites too.

    Wherever a key is taken, a tuple means a path. Setting a path creates the Composites on the
    way to it. Variables in a Composite are checkpointed as those in a dict are.

    It serves as an `input_signature`, a `tf.data` element, a buffer's spec or a `tf.Module`
    attribute. `==` compares arrays and bounds exactly.

    Args:
        entries: a mapping, or pairs of a key and a value, as for `dict`.
        **named: more entries.

    >>> c = Composite({"arm": {"angle": 1}})
    >>> c["arm", "speed"] = 2
    >>> c
    Composite(
        arm: Composite(
            angle: 1,
            speed: 2))
    >>> c.keys(include_nested=True, leaves_only=True)
    keys([('arm', 'angle'), ('arm', 'speed')])
    """

    _loads_as_dict = True

    def __init__(self, entries: _Entries = (), /, **named: Nest) -> None:
        super().__init__()
        self.update(entries, **named)

    def __getitem__(self, key: Key) -> Nest:
        if not isinstance(key, tuple) and dict.__contains__(self, key):
            return dict.__getitem__(self, key)
        path = _as_path(key)
        for value in lookup(self, path):
            return value
        raise unknown_path(self, path)

    def __contains__(self, key: object) -> bool:
        if isinstance(key, tuple):
            return bool(key and lookup(self, key))
        return dict.__contains__(self, key)

    def __setitem__(self, key: Key, value: Nest) -> None:
        if _is_dict(value):
            check_depth(value)
            value = _from_dict(value)
        path = _as_path(key)
        owner, rest = self._owner(path)
        if len(rest) > 1 and dict.__contains__(owner, rest[0]):
            # A list or a namedtuple lies on the way: replace it with an edited copy.
            value = set_in({rest[0]: owner[rest[0]]}, rest, value)[rest[0]]
        else:
            for step in reversed(rest[1:]):
                value = _KIND.build((step,), [value], None)
        dict.__setitem__(owner, rest[0], value)
        # Only a save or a restore gives a Composite attributes.
        if vars(owner) and (child := owner._tracked(rest[0])) is not None:
            owner._restore_late(str(rest[0]), child)

    def __delitem__(self, key: Key) -> None:
        path = _as_path(key)
        if path not in self:
            raise unknown_path(self, path)
        parent = self[path[:-1]] if len(path) > 1 else self
        if isinstance(parent, Composite):
            dict.__delitem__(parent, path[-1])
        elif isinstance(parent, (MutableMapping, list)):
            del parent[path[-1]]  # type: ignore[arg-type]  # In a list, it is an index.
        else:
            raise TypeError(f"cannot delete {show_path(path)}: it is in a {type(parent).__name__}")

    def _owner(self, path: Path) -> tuple[Composite, Path]:
        """The deepest Composite on the way to `path`, and the rest of the path."""
        owner = self
        while len(path) > 1 and isinstance(dict.get(owner, path[0]), Composite):
            owner, path = owner[path[0]], path[1:]
        return owner, path

    # dict's own versions of these would bypass paths and the conversion of dicts.
    def get(self, key: Key, default: Nest = None) -> Nest:
        return next(iter(lookup(self, _as_path(key))), default)

    def setdefault(self, key: Key, default: Nest = None) -> Nest:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: Key, *default: Nest) -> Nest:
        if default and key not in self:
            return default[0]
        value = self[key]
        del self[key]
        return value

    def update(self, entries: Any = (), /, **named: Nest) -> None:
        pairs = entries.items() if isinstance(entries, Mapping) else entries
        for key, value in (*pairs, *named.items()):
            self[key] = value

    def __ior__(self, other: Any) -> Composite:
        self.update(other)
        return self

    def __or__(self, other: Any) -> Composite:
        return self.copy().__ior__(other)

    def copy(self) -> Composite:
        """New containers at every depth, around the same leaves."""
        return copy_containers(self)

    __copy__ = copy

    def to_dict(self) -> dict[Key, Nest]:
        """The same entries with a plain dict for every Composite."""
        check_depth(self)
        return _to_dicts(self, ())

    def __eq__(self, other: object) -> bool:
        return is_equal(self, other) if isinstance(other, Mapping) else NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (), None, None, iter(dict.items(self))

    def __repr__(self) -> str:
        check_depth(self)
        return draw(self, "")

    def _children(self, for_saved_model: bool) -> dict[str, object]:
        """The entries that hold variables, under the names that a dict's would have."""
        children = {str(key): self._tracked(key) for key in self}
        return {name: child for name, child in children.items() if child is not None}

    def _tracked(self, key: Key) -> object:
        """The entry under `key` in a form that a checkpoint can track, or None."""
        value = dict.__getitem__(self, key)
        if isinstance(value, classes.Trackable):
            return value
        structure, leaves = flatten_with_structure(value)
        if not any(isinstance(leaf, classes.Trackable) for leaf in leaves):
            return None
        # A list or a tuple needs a wrapper, and the same one each time that a save asks.
        wrappers, contents = (
            self.__dict__.setdefault("_wrappers", {}),
            (structure, *map(id, leaves)),
        )
        if wrappers.get(key, (None,))[0] != contents:
            wrappers[key] = contents, private.as_trackable(structure.pack(leaves))
        return wrappers[key][1] if isinstance(wrappers[key][1], classes.Trackable) else None


class _CompositeKind(_kinds.MappingKind):
    def split(self, node: Nest) -> Split:
        return tuple(node), tuple(dict.values(node)), None

    def build(self, keys: _kinds.Keys, children: Sequence[Nest], meta: object) -> Composite:
        node = Composite.__new__(Composite)
        dict.update(node, zip(keys, map(_converted, children)))
        return node

    def entries(self, node: Nest, members: bool) -> Iterator[tuple[Key, Nest]]:
        return iter(dict.items(node))

    def child(self, node: Nest, key: Key, members: bool | None = None) -> Nest:
        if isinstance(key, tuple):  # Unlike `stored`, this takes a tuple for a path.
            return super().stored(node, key)
        return dict.__getitem__(node, key)

    def stored(self, node: Nest, key: object) -> Nest:
        return dict.__getitem__(node, key)


_KIND = _CompositeKind(Composite, "C")
_kinds.declare(_KIND)
register_with_keras(_KIND)


def _as_path(key: Key) -> Path:
    if isinstance(key, tuple) and not key:
        raise KeyError("a path needs at least one key")
    return key if isinstance(key, tuple) else (key,)


def _is_dict(value: Nest) -> bool:
    kind = kind_of(value)
    return kind is not None and kind.plain.cls in (
        dict,
        collections.OrderedDict,
        collections.defaultdict,
    )


def _converted(value: Nest) -> Nest:
    return Composite(value) if _is_dict(value) else value


def _from_dict(entries: Mapping[Key, Nest]) -> Composite:
    node = Composite()
    for key, value in entries.items():
        node[key] = _from_dict(value) if _is_dict(value) else value
    return node


def _to_dicts(node: Nest, path: Path) -> Nest:
    kind = kind_of(node)
    if kind is None:
        return node
    keys, children, meta = kind.split(node)
    children = [_to_dicts(child, (*path, key)) for key, child in zip(keys, children)]
    if isinstance(node, Composite):
        return dict(zip(keys, children))
    return node if kind.has_members else rebuild(kind, keys, children, meta, path)


def draw(node: Nest, indent: str) -> str:
    """A tree-shaped `repr`, one line an entry."""
    if not isinstance(node, HasViews):
        return shorten(" ".join(repr(node).split()), 200)
    kind, inner, lines = kind_of(node), indent + "    ", []
    assert kind is not None
    for key, child in zip(*kind.split(node)[:2]):
        lines.append(f"\n{inner}{show_path((key,))}: {draw(child, inner)}")
    return f"{type(node).__name__}({','.join(lines)})"
