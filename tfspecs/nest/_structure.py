"""`Structure`, and how a nest gets one. `_cache.py` explains the generated code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Path
from tfspecs.nest import _codegen, _compare
from tfspecs.nest._cache import MAX_NODES, RECENT, USES_BEFORE_CODE, is_small, record_use
from tfspecs.nest._kinds import LEAF_TYPES, TAGS_WITH_CLASS, Keys, Kind
from tfspecs.nest._paths import shorten
from tfspecs.nest._walk import (
    Node,
    build,
    containers,
    descend,
    make_node,
    walk,
)

_PickledNode = tuple[Kind, Keys, object]


@unconverted
class Structure:
    """The containers of a nest without its leaves. Get one from `structure` or `parse`.

    Two structures are equal when their containers have the same types and keys. As in
    Python, key order counts only for an OrderedDict. `tf.Module`'s wrappers and a
    defaultdict's factory do not count, and namedtuples go by name and fields.

    It is hashable and picklable. `str` gives its string form, which `parse` reads.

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
        """How many leaves a nest of this structure has."""
        return self._num_leaves

    @property
    def paths(self) -> tuple[Path, ...]:
        """The path of each leaf, in flatten order."""
        return self._paths

    def pack(self, leaves: Sequence[object]) -> Nest:
        """A nest of this structure that holds `leaves`, given in flatten order.

        >>> structure({"a": 0, "b": (0,)}).pack([1, 2])
        {'a': 1, 'b': (2,)}
        """
        pack = self._pack
        if pack is not None:
            return pack(leaves)
        leaves = list(leaves)
        if len(leaves) != self._num_leaves:
            raise _miscount(self._num_leaves, leaves)
        self._uses += 1
        if self._uses == USES_BEFORE_CODE and self._root and is_small(self._root):
            self._generate_pack(self._root)
        return build(self._root, iter(leaves).__next__)

    def flatten(self, nest: Nest) -> list[Any]:
        """The leaves of `nest`, paired with `paths` by key.

        Raises:
            ValueError, TypeError: as `assert_same_structure` does.

        >>> structure({"a": 0, "b": 0}).flatten({"b": 2, "a": 1})
        [1, 2]
        """
        other, leaves = flatten_with_structure(nest)
        require_same_structure(self, other, ("the structure", "the nest"))
        return leaves

    @staticmethod
    def parse(text: str) -> Structure:
        """The inverse of `str`. Malformed text is a ValueError that gives the position.

        >>> Structure.parse("D(a:L(*,*))").pack([1, 2])
        {'a': [1, 2]}
        """
        from tfspecs.nest._string_form import parse  # Imported late, as it needs `json`.

        return _from_root(parse(text))

    def __str__(self) -> str:
        return _writer()(self._root)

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

    def __reduce__(self) -> tuple[object, ...]:
        # A flat list, since pickle spends several stack frames on each level of a tree.
        return _unpickle, (list(_preorder(self._root)),)

    @functools.cached_property
    def _paths(self) -> tuple[Path, ...]:
        return tuple(path for path, node in descend(self._root) if node is None)

    @functools.cached_property
    def _families(self) -> list[object]:
        """What `tf.nest` compares of each container."""
        return [
            (node.kind.family, node.order, tuple(map(bool, node.children)))
            for node in containers(self._root)
        ]

    @functools.cached_property
    def _labels(self) -> tuple[object, ...]:
        """What `==` compares of each container, besides its `meta`."""
        return tuple(
            (
                _label(node.kind),
                tuple(node.keys if node.kind.tag == "O" else node.order),
                tuple(map(bool, node.children)),
            )
            for node in containers(self._root)
        )

    @functools.cached_property
    def _metas(self) -> list[object]:
        return [node.meta for node in containers(self._root) if not node.kind.is_mapping]

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self._labels)

    @functools.cached_property
    def _plain(self) -> Structure:
        return Structure(_unwrapped(self._root), self._num_leaves)

    def _generate_pack(self, root: Node) -> None:
        miscount = functools.partial(_miscount, self._num_leaves)
        self._pack = _codegen.generate_pack(root, miscount)


@functools.cache
def _writer() -> Callable[[Node | None], str]:
    """Imports the string form once, since an import statement would slow each `str`."""
    from tfspecs.nest._string_form import write

    return write


def _label(kind: Kind) -> tuple[object, ...]:
    """What `==` compares of a kind, which is what the string form says of it."""
    if kind.tag == "N":
        return kind.tag, kind.family
    return (kind.tag, kind.plain.cls) if kind.tag in TAGS_WITH_CLASS else (kind.tag,)


def _is_same_meta(first: object, second: object) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(np.asarray(first), np.asarray(second))
    return first is second or bool(first == second)


def _miscount(expected: int, leaves: Sequence[object]) -> ValueError:
    given = len(leaves) if hasattr(leaves, "__len__") else "another number"
    return ValueError(f"Could not pack: the structure has {expected} leaves, but got {given}")


def _unwrapped(node: Node | None) -> Node | None:
    return node and node._replace(
        kind=node.kind.plain, children=tuple(map(_unwrapped, node.children))
    )


def _preorder(node: Node | None) -> Iterator[_PickledNode | None]:
    yield None if node is None else (node.kind, node.keys, node.meta)
    for _, child in node.entries() if node else ():
        yield from _preorder(child)


def _unpickle(items: list[_PickledNode | None]) -> Structure:
    built: list[Node | None] = []
    for item in reversed(items):
        if item is None:
            built.append(None)
        else:
            kind, keys, meta = item
            built.append(make_node(kind, keys, meta, [built.pop() for _ in keys]))
    return _from_root(built[0])


def _from_root(root: Node | None) -> Structure:
    count = sum(node.children.count(None) for node in containers(root)) if root else 1
    return Structure(root, count)


_LEAF = Structure(None, 1, True)


def flatten_with_structure(nest: Nest) -> tuple[Structure, list[Any]]:
    """The structure of `nest`, and its leaves in flatten order."""
    cls = type(nest)
    for recent in RECENT.get(cls, ()):
        leaves = recent._match(nest)  # type: ignore[misc]  # It is never None in `RECENT`.
        if leaves is not None:
            return recent, leaves
    if cls in LEAF_TYPES:
        return _LEAF, [nest]
    root, leaves, is_simple = walk(nest)
    structure = Structure(root, len(leaves), is_simple)
    if root is None or len(leaves) > MAX_NODES or not is_simple:
        return structure, leaves
    return record_use(root, structure), leaves


def copy_containers(nest: Nest) -> Nest:
    """New containers at every depth, around the same leaves."""
    structure, leaves = flatten_with_structure(nest)
    return structure.pack(leaves)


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


@unconverted
def structure(nest: Nest) -> Structure:
    """The `Structure` of `nest`: its containers and their keys, without its leaves.

    >>> structure([1, (2, {})]) == structure(["a", ("b", {})])
    True
    """
    return flatten_with_structure(nest)[0]
