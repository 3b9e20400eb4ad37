"""The general walk: any nest to its leaves and a tree of nodes, and back."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from tfspecs._tensorflow import pass_through
from tfspecs._types import Key, Nest, Path
from tfspecs.nest._kinds import DICT_TYPES, LEAF_TYPES, SEQUENCE_TYPES, Keys, Kind, kind_of
from tfspecs.nest._paths import listing, show_path
from tfspecs.nest._rebuild import add_parent_key, rebuild

_T = TypeVar("_T")

#: The sets of key types that a mapping in a simple tree may have.
_SIMPLE_KEYS: tuple[set[type], ...] = ({str}, set(), {int}, {bytes})

MAX_DEPTH = 256
#: A walk that gets this deep stops to look for a cycle before it goes on.
USUAL_DEPTH = 24


@pass_through
class _DepthError(ValueError, RecursionError):
    """A ValueError, and the RecursionError that `tf.nest` raises for a cycle."""


class OutOfDepth(Exception):
    """Tells `within_depth` that a walk has used up its levels."""


class Node(NamedTuple):
    """A container without its leaves. A leaf is None."""

    kind: Kind
    keys: Keys  # In insertion order.
    meta: object
    order: Keys  # The keys in flatten order.
    children: tuple[Any, ...]  # Nodes, in flatten order.

    def entries(self) -> list[tuple[Key, Node | None]]:
        """The keys and children in insertion order."""
        return list(zip(self.keys, self.inserted(self.children)))

    def inserted(self, items: Sequence[_T]) -> Sequence[_T]:
        """Reorders `items`, one for each child, from flatten order into insertion order."""
        if self.order is self.keys:
            return items
        by_key = dict(zip(self.order, items))
        return [by_key[key] for key in self.keys]


def make_node(kind: Kind, keys: Keys, meta: object, children: Sequence[Node | None]) -> Node:
    """A node from children in insertion order."""
    order, children = in_flatten_order(kind, keys, children)
    return Node(kind, keys, meta, order, tuple(children))


def in_flatten_order(kind: Kind, keys: Keys, children: Sequence[_T]) -> tuple[Keys, Sequence[_T]]:
    """Sorts a mapping's entries. Keys that cannot be compared are sorted by type first."""
    if not kind.is_mapping:
        return keys, children
    try:
        order = tuple(sorted(keys))
    except TypeError:
        order = tuple(sorted(keys, key=_mixed_key))
    if order == keys:
        return keys, children
    by_key = dict(zip(keys, children))
    return order, [by_key[key] for key in order]


def _mixed_key(key: Key) -> tuple[str, object]:
    if isinstance(key, numbers.Real):
        return "", key
    return ("str", key) if isinstance(key, str) else (type(key).__name__, repr(key))


def check_depth(nest: Nest) -> None:
    """Raises if `nest` contains itself or has more than MAX_DEPTH levels."""
    _check_depth(nest, (), {}, {})


def _check_depth(
    nest: Nest, path: Path, above: dict[int, Path], done: dict[int, tuple[int, object]]
) -> None:
    kind = kind_of(nest)
    if kind is None or done.get(id(nest), (-1,))[0] >= len(path):
        return
    if id(nest) in above:
        raise _DepthError(
            f"the nest has a cycle: {show_path(path)}"
            f" is the container at {show_path(above[id(nest)])}"
        )
    if len(path) >= MAX_DEPTH:
        raise _DepthError(
            f"the nest is too deep: its depth passes the limit of {MAX_DEPTH} levels"
            f" at {show_path(path)}"
        )
    above[id(nest)] = path
    keys, children, _ = kind.split(nest)
    for key, child in zip(keys, children):
        if type(child) not in LEAF_TYPES:
            _check_depth(child, (*path, key), above, done)
    del above[id(nest)]
    done[id(nest)] = (len(path), nest)  # Holding `nest` keeps its id from being reused.


def within_depth(walk: Callable[[int], _T], *nests: Nest) -> _T:
    """Runs `walk(levels)`, which raises OutOfDepth when it runs out of levels."""
    try:
        return walk(USUAL_DEPTH)
    except OutOfDepth:
        pass
    for nest in nests:
        check_depth(nest)
    return walk(MAX_DEPTH)


def collect(nest: Nest, leaves: list[object], levels: int) -> None:
    """Appends the leaves to `leaves`. Unsortable keys are a TypeError, as in `tf.nest`."""
    cls = type(nest)
    if cls in DICT_TYPES and levels:
        for key in sorted(nest):
            child = nest[key]
            if type(child) in LEAF_TYPES:
                leaves.append(child)
            else:
                collect(child, leaves, levels - 1)
        return
    if cls not in SEQUENCE_TYPES or not levels:
        kind = kind_of(nest)
        if kind is None:
            leaves.append(nest)
            return
        if not levels:
            raise OutOfDepth
        keys, nest, _ = kind.split(nest)
        if kind.is_mapping:
            collect(dict(zip(keys, nest)), leaves, levels)
            return
    for child in nest:
        if type(child) in LEAF_TYPES:
            leaves.append(child)
        else:
            collect(child, leaves, levels - 1)


def walk(nest: Nest) -> tuple[Node | None, list[Any], bool]:
    """The tree of nodes, the leaves in flatten order, and whether the tree is simple.

    A simple tree has no `meta`, and each mapping's keys are of one built-in type. So its
    keys sort, it holds no tensor, and a tree that is equal to it is the same in every way.
    """

    def attempt(levels: int) -> tuple[Node | None, list[object], bool]:
        leaves: list[object] = []
        not_simple: list[Kind] = []
        return _walk(nest, leaves, not_simple, levels), leaves, not not_simple

    return within_depth(attempt, nest)


def _walk(nest: Nest, leaves: list[object], not_simple: list[Kind], levels: int) -> Node | None:
    kind = kind_of(nest)
    if kind is None:
        leaves.append(nest)
        return None
    if not levels:
        raise OutOfDepth
    keys, children, meta = kind.split(nest)
    order = keys
    if kind.is_mapping:
        order, children = in_flatten_order(kind, keys, children)
        if set(map(type, keys)) not in _SIMPLE_KEYS:
            not_simple.append(kind)
    if meta is not None:
        not_simple.append(kind)
    nodes: list[Node | None] = []
    last = None
    for child in children:
        if type(child) in LEAF_TYPES:
            leaves.append(child)
            nodes.append(None)
        else:
            node = _walk(child, leaves, not_simple, levels - 1)
            # Equal siblings share one node. Otherwise a huge nest allocates so many objects
            # that garbage collection takes most of the time.
            last = node if not_simple or node != last else last
            nodes.append(last)
    return tuple.__new__(Node, (kind, keys, meta, order, tuple(nodes)))


def build(node: Node | None, take: Callable[[], object]) -> Nest:
    """The nest for `node`, with `take()` for each leaf in flatten order."""
    if node is None:
        return take()
    kind, keys, meta, order, nodes = node
    children: list[object] = []
    try:
        for child in nodes:
            children.append(take() if child is None else build(child, take))
    except Exception as error:
        add_parent_key(error, order[len(children)])
        raise
    inserted = children if order is keys else node.inserted(children)
    if kind.can_fail:
        return rebuild(kind, keys, inserted, meta)
    return kind.build(keys, inserted, meta)


def descend(root: Node | None) -> Iterator[tuple[Path, Node | None]]:
    """Every node and leaf with its path, parents first, in flatten order."""
    stack: list[tuple[Path, Node | None]] = [((), root)]
    while stack:
        path, node = stack.pop()
        yield path, node
        if node is not None:
            stack += reversed([((*path, k), c) for k, c in zip(node.order, node.children)])


def containers(root: Node | None) -> list[Node]:
    """Every node that is not a leaf, parents first."""
    nodes = [root] if root else []
    for node in nodes:
        nodes += filter(None, node.children)
    return nodes


def require_sortable(root: Node | None) -> None:
    """Raises unless the keys of each mapping compare with each other, as `tf.nest` demands."""
    if any(map(_has_mixed_keys, containers(root))):
        path, node = next(item for item in descend(root) if item[1] and _has_mixed_keys(item[1]))
        assert node is not None
        raise TypeError(
            f"{show_path(path)}: a nest's keys must be sortable, and"
            f" {listing(map(repr, node.keys))} are not"
        )


def _has_mixed_keys(node: Node) -> bool:
    try:
        if node.kind.is_mapping:
            sorted(node.order)
    except TypeError:
        return True
    return False
