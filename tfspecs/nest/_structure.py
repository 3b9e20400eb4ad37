"""`Structure`, and the bounded cache that gives generated code to those that recur."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Path
from tfspecs.nest import _codegen, _compare, _text
from tfspecs.nest._kinds import LEAF_TYPES, Kind
from tfspecs.nest._paths import shorten
from tfspecs.nest._walk import (
    USUAL_DEPTH,
    Node,
    build,
    containers,
    descend,
    make_node,
    walk,
)

#: Generating code costs about as much as this many general walks lose.
_WARM_UP = 24
_MAX_NODES = 600
_MAX_TUNED = 256
_MAX_SIGHTINGS = 4096
_MAX_GUESSES = 4


@unconverted
class Structure:
    """The containers of a nest without its leaves. Get one from `structure` or `parse`.

    Two structures are equal when their containers have the same types and keys. As in
    Python, key order counts only for an OrderedDict. `tf.Module`'s wrappers and a
    defaultdict's factory do not count, and namedtuples go by name and fields.

    >>> s = structure({"b": 0, "a": [0, 0]})
    >>> str(s), s.paths
    ('D(b:*,a:L(*,*))', (('a', 0), ('a', 1), ('b',)))
    >>> s.pack([1, 2, 3])
    {'b': 3, 'a': [1, 2]}
    """

    def __init__(self, root: Node | None, num_leaves: int, is_simple: bool = False) -> None:
        self._root = root
        self._is_simple = is_simple  # As `walk` defines it.
        self._num_leaves = num_leaves
        self._uses = 0
        self._match: _codegen.Match | None = None
        self._pack: _codegen.Pack | None = None

    @property
    def num_leaves(self) -> int:
        return self._num_leaves

    @property
    def paths(self) -> tuple[Path, ...]:
        """The path of each leaf, in flatten order."""
        return self._paths

    def pack(self, leaves: Sequence[Any]) -> Any:
        """A nest of this structure that holds `leaves`, given in flatten order."""
        pack = self._pack
        if pack is not None:
            return pack(leaves)
        leaves = list(leaves)
        if len(leaves) != self._num_leaves:
            raise _miscount(self._num_leaves, leaves)
        self._uses += 1
        if self._uses == _WARM_UP and self._is_modest():
            self._generate_pack()
        return build(self._root, iter(leaves).__next__)

    def flatten(self, nest: Any) -> list[Any]:
        """The leaves of `nest`, paired with `paths` by key.

        Raises:
            ValueError, TypeError: as `assert_same_structure` does.
        """
        found, leaves = flatten_with_structure(nest)
        require_same_structure(self, found, ("the structure", "the nest"))
        return leaves

    @staticmethod
    def parse(text: str) -> Structure:
        """The inverse of `str`. Malformed text is a ValueError that gives the position."""
        return from_root(_text.parse(text))

    def __str__(self) -> str:
        return _text.write(self._root)

    def __repr__(self) -> str:
        try:
            return f"<Structure {shorten(str(self), 400)}>"
        except NotImplementedError:
            return f"<Structure of {self._num_leaves} leaves>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Structure):
            return NotImplemented
        return self is other or (
            self._labels == other._labels and all(map(_is_same_meta, self._metas, other._metas))
        )

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # A flat list, since pickle spends several stack frames on each level of a tree.
        return _unpickle, (list(_preorder(self._root)),)

    @functools.cached_property
    def _paths(self) -> tuple[Path, ...]:
        return tuple(path for path, node in descend(self._root) if node is None)

    @functools.cached_property
    def _families(self) -> list[Any]:
        return [
            (node.kind.family, node.order, tuple(map(bool, node.children)))
            for node in containers(self._root)
        ]

    @functools.cached_property
    def _labels(self) -> tuple[Any, ...]:
        return tuple(
            (
                _text.label(node.kind),
                tuple(node.keys if node.kind.tag == "O" else node.order),
                tuple(map(bool, node.children)),
            )
            for node in containers(self._root)
        )

    @functools.cached_property
    def _metas(self) -> list[Any]:
        return [node.meta for node in containers(self._root) if not node.kind.is_mapping]

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self._labels)

    @functools.cached_property
    def _plain(self) -> Structure:
        """This structure without `tf.Module`'s wrappers, which are slow to build."""
        return Structure(_unwrapped(self._root), self._num_leaves)

    def _is_modest(self) -> bool:
        if self._root is None or self._num_leaves > _MAX_NODES:
            return False
        return all(
            count < _MAX_NODES and len(path) <= USUAL_DEPTH
            for count, (path, _) in enumerate(descend(self._root))
        )

    def _generate_pack(self) -> None:
        assert self._root is not None
        miscount = functools.partial(_miscount, self._num_leaves)
        self._pack = _codegen.generate_pack(self._root, miscount)


def _is_same_meta(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return first is second or bool(first == second)


def _miscount(expected: int, leaves: Sequence[Any]) -> ValueError:
    found = len(leaves) if hasattr(leaves, "__len__") else "another number"
    return ValueError(f"Could not pack: the structure has {expected} leaves, but got {found}")


def _unwrapped(node: Node | None) -> Node | None:
    return node and node._replace(
        kind=node.kind.plain, children=tuple(map(_unwrapped, node.children))
    )


def _preorder(node: Node | None) -> Iterator[Any]:
    yield node and (node.kind, node.keys, node.meta)
    for _, child in node.entries() if node else ():
        yield from _preorder(child)


def _unpickle(items: list[Any]) -> Structure:
    built: list[Node | None] = []
    for item in reversed(items):
        if item is not None:
            kind, keys, meta = item
            item = make_node(kind, keys, meta, [built.pop() for _ in keys])
        built.append(item)
    return from_root(built[0])


def from_root(root: Node | None) -> Structure:
    count = sum(node.children.count(None) for node in containers(root)) if root else 1
    return Structure(root, count)


_LEAF = Structure(None, 1, True)
_lock = threading.Lock()
#: How often each structure without code was seen, by hash so that it holds nothing.
_sightings: dict[int, int] = {}
_tuned: dict[Node, Structure] = {}
#: By the root's class: the tuned structures seen last, tried before any walk.
_guesses: dict[type, tuple[Any, ...]] = {}
#: The one guess that `flatten` makes.
FLATTENERS: dict[type, _codegen.Match] = {}


def flatten_with_structure(nest: Any) -> tuple[Structure, list[Any]]:
    """The structure of `nest` and its leaves. Everything else is built on this."""
    cls = type(nest)
    guesses = _guesses.get(cls, ())
    for guess in guesses:
        leaves = guess._match(nest)
        if leaves is not None:
            return guess, leaves
    if cls in LEAF_TYPES:
        return _LEAF, [nest]
    root, leaves, is_simple = walk(nest)
    if root is None or len(leaves) > _MAX_NODES or not is_simple:
        return Structure(root, len(leaves), is_simple), leaves
    found = _tuned.get(root) or _count_sighting(Structure(root, len(leaves), True))
    if found._match is not None:
        _guesses[cls] = (found, *guesses[: _MAX_GUESSES - 1])
    return found, leaves


def _count_sighting(found: Structure) -> Structure:
    root = found._root
    assert root is not None
    key = hash(root)
    if len(_sightings) >= _MAX_SIGHTINGS:
        _sightings.clear()
    count = _sightings[key] = _sightings.get(key, 0) + 1
    if count < _WARM_UP:
        return found
    _sightings.pop(key, None)
    if found._is_modest():
        found._generate_pack()
        found._match = _codegen.generate_match(root)
        with _lock:
            if len(_tuned) >= _MAX_TUNED:
                oldest = next(iter(_tuned))
                del _tuned[oldest]
                _guesses.pop(oldest.kind.cls, None)
                FLATTENERS.pop(oldest.kind.cls, None)
            _tuned[root] = found
    return found


def are_alike(first: Structure, second: Structure) -> bool:
    """Whether `assert_same_structure` would pass for nests of these structures."""
    return first is second or first._families == second._families


def require_same_structure(first: Structure, second: Structure, names: tuple[str, str]) -> None:
    """Raises as `assert_same_structure` does. The message calls the two sides by `names`."""
    if not are_alike(first, second):
        _compare.require_same(first._root, second._root, names=names)


def without_wrappers(structure: Structure) -> Structure:
    """The structure without `tf.Module`'s wrappers, which are slow to build."""
    return structure._plain


def is_cached(structure: Structure) -> bool:
    """Whether `flatten_with_structure` gives this very object for every such nest."""
    return structure._match is not None or structure is _LEAF


def container_kinds(structure: Structure) -> dict[Path, Kind]:
    """The kind of each container, by its path."""
    return {path: node.kind for path, node in descend(structure._root) if node is not None}


def forget_generated_code() -> None:
    with _lock:
        _tuned.clear()
        _guesses.clear()
        FLATTENERS.clear()


@unconverted
def structure(nest: Any) -> Structure:
    """The `Structure` of a nest.

    >>> structure([1, (2, {})]) == structure(["a", ("b", {})])
    True
    """
    return flatten_with_structure(nest)[0]
