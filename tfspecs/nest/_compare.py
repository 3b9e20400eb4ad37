"""Whether two structures are the same to `tf.nest`, and where they are not."""

from __future__ import annotations

from collections.abc import Callable

from tfspecs._types import Nest, Path
from tfspecs.nest._kinds import DICT_TYPES, LEAF_TYPES, SEQUENCE_TYPES, Keys, kind_of
from tfspecs.nest._paths import listing, nearest, shorten, show_path
from tfspecs.nest._walk import USUAL_DEPTH, Node

Names = tuple[str, str]
_ORDINALS = ("the first", "the second")


def are_plainly_same(first: Nest, second: Nest, levels: int = USUAL_DEPTH) -> bool:
    """A quick test for nests of built-in containers. After False, `require_same` must decide."""
    cls = type(first)
    if cls in DICT_TYPES and type(second) in DICT_TYPES and levels:
        if len(first) != len(second):
            return False
        key_type = None
        for key, child in first.items():
            key_type = key_type or type(key)
            if type(key) is not key_type or key not in second:
                return False
            other = second[key]
            is_leaf = type(child) in LEAF_TYPES and type(other) in LEAF_TYPES
            if not (is_leaf or are_plainly_same(child, other, levels - 1)):
                return False
        return key_type is str or key_type is int or key_type is None  # These keys sort.
    if cls not in SEQUENCE_TYPES or type(second) is not cls or not levels:
        return kind_of(first) is None and kind_of(second) is None
    for child, other in zip(first, second):
        is_leaf = type(child) in LEAF_TYPES and type(other) in LEAF_TYPES
        if not (is_leaf or are_plainly_same(child, other, levels - 1)):
            return False
    return len(first) == len(second)


def require_same(
    first: Node | None,
    second: Node | None,
    check_types: bool = True,
    names: Names = _ORDINALS,
    at_leaf: Callable[[Path, Node | None, Node | None], None] | None = None,
    path: Path = (),
) -> None:
    """Raises as `tf.nest.assert_same_structure` does, naming the first path that differs.

    `at_leaf` is called, in flatten order, wherever either side has a leaf.
    """
    if first is None or second is None:
        if at_leaf is not None:
            at_leaf(path, first, second)
        if first is not second:
            raise ValueError(difference(path, names, _noun(first), _noun(second)))
        return
    if check_types and first.kind.family != second.kind.family:
        raise TypeError(difference(path, names, _noun(first), _noun(second)))
    if check_types and first.kind.is_mapping and set(first.keys) != set(second.keys):
        raise ValueError(key_difference(path, names, first.keys, second.keys))
    for key, left, right in zip(first.order, first.children, second.children):
        if left or right or at_leaf:
            require_same(left, right, check_types, names, at_leaf, (*path, key))
    if len(first.keys) != len(second.keys):
        raise ValueError(difference(path, names, _noun(first), _noun(second)))


def _noun(node: Node | None) -> str:
    if node is None:
        return "a leaf"
    if node.kind.tag == "N":
        return f"a {node.kind.name}({listing(node.keys, 8)})"
    return f"a {node.kind.name} of {len(node.keys)}"


def difference(path: Path, names: Names, first: str, second: str) -> str:
    sides = f"{names[0]} has {first}, {names[1]} has {second}"
    return f"The structures differ at {show_path(path)}: {sides}"


def key_difference(path: Path, names: Names, first: Keys, second: Keys) -> str:
    sides = []
    for keys, other in ((first, set(second)), (second, set(first))):
        sides.append([key for key in keys if key not in other])
    text = "; ".join(
        f"only {name} has {listing(show_path((*path, key)) for key in keys)}"
        for name, keys in zip(names, sides)
        if keys
    )
    for key in sides[0][:1]:
        for similar in nearest(key, sides[1], 0.5):
            text += f" (was {shorten(repr(key), 40)} renamed {shorten(repr(similar), 40)}?)"
    return f"The structures differ in their keys: {text}"
