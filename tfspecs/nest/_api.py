"""The five functions of `tf.nest`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tfspecs._tensorflow import classes, is_loaded, tf, unconverted
from tfspecs._types import Path
from tfspecs.nest import _compare
from tfspecs.nest._kinds import LEAF_TYPES, kind_of
from tfspecs.nest._paths import shorten, show_path
from tfspecs.nest._structure import FLATTENERS, Structure, are_alike, flatten_with_structure
from tfspecs.nest._walk import USUAL_DEPTH, Node, OutOfDepth, collect, require_sortable

#: `flatten` has no use for the structure, so it looks only once in this many calls.
_LOOK_EVERY = 53
_flatten_calls = itertools.count()


def flatten_sortable(nest: Any) -> tuple[Structure, list[Any]]:
    """`flatten_with_structure`, refusing the keys that `tf.nest` cannot sort."""
    found = flatten_with_structure(nest)
    if not found[0]._is_simple:
        require_sortable(found[0]._root)
    return found


def is_composite(leaf: Any) -> bool:
    """Whether `expand_composites` opens this leaf."""
    if isinstance(leaf, classes.TypeSpec):
        return not isinstance(leaf, classes.TensorSpec)
    return isinstance(leaf, classes.CompositeTensor)


def components(leaves: Sequence[Any]) -> list[Any]:
    return tf.nest.flatten(leaves, expand_composites=True) if is_loaded() else list(leaves)


@unconverted
def is_nested(seq: Any) -> bool:
    """Whether `seq` is a container and not a leaf.

    >>> is_nested({"a": 1}), is_nested("abc"), is_nested(None)
    (True, False, False)
    """
    return kind_of(seq) is not None


@unconverted
def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves in a list. A mapping's leaves come in the sorted order of its keys.

    >>> flatten({"b": 1, "a": (2, 3)})
    [2, 3, 1]
    """
    if expand_composites:
        return components(flatten(structure))
    cls = type(structure)
    match = FLATTENERS.get(cls)
    if match is not None:
        leaves = match(structure)
        if leaves is not None:
            return leaves
        FLATTENERS.pop(cls, None)  # Against this walk, wrong guesses cost too much to repeat.
    elif cls in LEAF_TYPES:
        return [structure]
    leaves = []
    try:
        collect(structure, leaves, USUAL_DEPTH)
    except (OutOfDepth, TypeError):
        return flatten_sortable(structure)[1]
    if not next(_flatten_calls) % _LOOK_EVERY and len(leaves) < 200:
        match = flatten_with_structure(structure)[0]._match
        if match is not None:
            FLATTENERS[cls] = match
    return leaves


@unconverted
def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """A nest like `structure` with the leaves of `flat_sequence`: `flatten` undone.

    >>> pack_sequence_as({"b": 0, "a": (0, 0)}, [2, 3, 1])
    {'b': 1, 'a': (2, 3)}
    """
    if type(flat_sequence) is not list:
        if not (is_nested(flat_sequence) or (expand_composites and is_composite(flat_sequence))):
            raise TypeError(
                f"flat_sequence must be a list or a tuple, not {type(flat_sequence).__name__}"
            )
        flat_sequence = [flat_sequence[i] for i in range(len(flat_sequence))]
    found, leaves = flatten_with_structure(structure)
    if not found._is_simple:
        require_sortable(found._root)
    if expand_composites and is_loaded():
        flat_sequence = tf.nest.pack_sequence_as(leaves, flat_sequence, expand_composites=True)
    return found.pack(flat_sequence)


@unconverted
def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """Calls `func` on the leaves of one or more like nests, and nests the results.

    The keywords are `check_types` and `expand_composites`.

    >>> map_structure(lambda x, y: x + y, {"a": 1, "b": [2]}, {"b": [20], "a": 10})
    {'a': 11, 'b': [22]}
    """
    if not callable(func):
        raise TypeError(f"func must be callable, got: {shorten(repr(func), 80)}")
    if len(structure) == 1 and not kwargs:
        found, leaves = flatten_with_structure(structure[0])
        if not found._is_simple:
            require_sortable(found._root)
        return found.pack([func(leaf) for leaf in leaves])
    if not structure:
        raise ValueError("Must provide at least one structure")
    check_types = kwargs.pop("check_types", True)
    expand = kwargs.pop("expand_composites", False) and is_loaded()
    if kwargs:
        raise ValueError(
            f"The only keywords are check_types and expand_composites, not {', '.join(kwargs)}"
        )
    first, *others = flattened = list(map(flatten_sortable, structure))
    for other in others:
        _require_same(first, other, check_types, expand)
    columns = [components(leaves) if expand else leaves for _, leaves in flattened]
    results = [func(*leaves) for leaves in zip(*columns)]
    if expand:
        results = tf.nest.pack_sequence_as(first[1], results, expand_composites=True)
    return first[0].pack(results)


@unconverted
def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises unless the two nests have the same containers.

    Raises:
        TypeError: two containers differ in type, with `check_types`.
        ValueError: they differ in size or keys, or one side has a leaf.

    >>> assert_same_structure({"a": [1, 2]}, {"a": [1]})
    Traceback (most recent call last):
    ValueError: The structures differ at a: the first has a list of 2, the second has a list of 1
    """
    if expand_composites or not _compare.are_plainly_same(nest1, nest2):
        _require_same(
            flatten_sortable(nest1), flatten_sortable(nest2), check_types, expand_composites
        )


def _require_same(
    first: tuple[Structure, list[Any]],
    second: tuple[Structure, list[Any]],
    check_types: bool,
    expand: bool,
) -> None:
    expand = expand and any(map(is_composite, first[1] + second[1]))
    if expand or not are_alike(first[0], second[0]):
        at_leaf = _composite_check(first[1], second[1], check_types) if expand else None
        _compare.require_same(first[0]._root, second[0]._root, check_types, at_leaf=at_leaf)


def _composite_check(
    first: list[Any], second: list[Any], check_types: bool
) -> Callable[[Path, Node | None, Node | None], None]:
    pairs = itertools.zip_longest(first, second)

    def at_leaf(path: Path, left: Node | None, right: Node | None) -> None:
        one, other = next(pairs)
        try:
            # An empty list stands for a container that faces a leaf.
            tf.nest.assert_same_structure(
                [] if left else one, [] if right else other, check_types, expand_composites=True
            )
        except (TypeError, ValueError) as error:
            cause = shorten(str(error).partition("\n")[0], 400)
            raise type(error)(f"The structures differ at {show_path(path)}: {cause}") from None

    return at_leaf
