"""The five functions of `tf.nest`. They open composite tensors only if TensorFlow is loaded."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tfspecs._tensorflow import classes, is_loaded, tf, unconverted
from tfspecs._types import Nest, Path
from tfspecs.nest import _compare
from tfspecs.nest._cache import FLATTEN_MATCHERS
from tfspecs.nest._kinds import LEAF_TYPES, kind_of
from tfspecs.nest._paths import shorten, show_path
from tfspecs.nest._structure import Structure, are_alike, flatten_with_structure
from tfspecs.nest._walk import USUAL_DEPTH, Node, OutOfDepth, collect, require_sortable

#: `flatten` needs no `Structure`, so it looks for generated code only once in this many calls.
_LOOK_EVERY = 53
_flatten_calls = itertools.count()


def flatten_sortable(nest: Nest) -> tuple[Structure, list[object]]:
    """`flatten_with_structure`, refusing the keys that `tf.nest` cannot sort."""
    flattened = flatten_with_structure(nest)
    if not flattened[0]._is_simple:
        require_sortable(flattened[0]._root)
    return flattened


def is_composite(leaf: object) -> bool:
    """Whether `expand_composites` opens this leaf."""
    if isinstance(leaf, classes.TypeSpec):
        return not isinstance(leaf, classes.TensorSpec)
    return isinstance(leaf, classes.CompositeTensor)


def components(leaves: Sequence[object]) -> list[Any]:
    """The leaves, with each composite tensor or spec replaced by its dense parts."""
    return tf.nest.flatten(leaves, expand_composites=True) if is_loaded() else list(leaves)


def pack_components(leaves: Sequence[object], parts: Sequence[object]) -> Sequence[object]:
    """The inverse of `components`: new leaves like `leaves`, made of `parts`."""
    return tf.nest.pack_sequence_as(leaves, parts, expand_composites=True) if is_loaded() else parts


@unconverted
def is_nested(seq: object) -> bool:
    """Whether `seq` is a container and not a leaf.

    >>> is_nested({"a": 1}), is_nested("abc"), is_nested(None)
    (True, False, False)
    """
    return kind_of(seq) is not None


@unconverted
def flatten(structure: Nest, expand_composites: bool = False) -> list[Any]:
    """The leaves in a list. A mapping's leaves come in the sorted order of its keys.

    Args:
        structure: a nest. A leaf gives a list of one.
        expand_composites: whether sparse, ragged and other composite tensors count as containers of
            their dense parts.

    >>> flatten({"b": 1, "a": (2, 3)})
    [2, 3, 1]
    """
    if expand_composites:
        return components(flatten(structure))
    cls = type(structure)
    match = FLATTEN_MATCHERS.get(cls)
    if match is not None:
        leaves = match(structure)
        if leaves is not None:
            return leaves
        FLATTEN_MATCHERS.pop(cls, None)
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
            FLATTEN_MATCHERS[cls] = match
    return leaves


@unconverted
def pack_sequence_as(
    structure: Nest, flat_sequence: Sequence[object], expand_composites: bool = False
) -> Nest:
    """A nest like `structure` with the leaves of `flat_sequence` in place of its own.

    Args:
        structure: the nest whose containers are copied.
        flat_sequence: the new leaves, in the order of `flatten`.
        expand_composites: whether sparse, ragged and other composite tensors count as containers of
            their dense parts.

    >>> pack_sequence_as({"b": 0, "a": (0, 0)}, [2, 3, 1])
    {'b': 1, 'a': (2, 3)}
    """
    if type(flat_sequence) is not list:
        if not (is_nested(flat_sequence) or (expand_composites and is_composite(flat_sequence))):
            raise TypeError(
                f"flat_sequence must be a list or a tuple, not {type(flat_sequence).__name__}"
            )
        flat_sequence = [flat_sequence[i] for i in range(len(flat_sequence))]
    layout, leaves = flatten_with_structure(structure)
    if not layout._is_simple:
        require_sortable(layout._root)
    if expand_composites:
        flat_sequence = pack_components(leaves, flat_sequence)
    return layout.pack(flat_sequence)


@unconverted
def map_structure(func: Callable[..., object], *structure: Nest, **kwargs: bool) -> Nest:
    """Calls `func` on the leaves of one or more nests, and returns a nest of the results.

    Args:
        func: takes one leaf from each nest.
        *structure: nests of the same structure. The result has the containers of the first.
        **kwargs: `check_types` and `expand_composites`, as for `assert_same_structure`.

    >>> map_structure(lambda x, y: x + y, {"a": 1, "b": [2]}, {"b": [20], "a": 10})
    {'a': 11, 'b': [22]}
    """
    if not callable(func):
        raise TypeError(f"func must be callable, got: {shorten(repr(func), 80)}")
    if len(structure) == 1 and not kwargs:
        layout, leaves = flatten_with_structure(structure[0])
        if not layout._is_simple:
            require_sortable(layout._root)
        return layout.pack([func(leaf) for leaf in leaves])
    if not structure:
        raise ValueError("Must provide at least one structure")
    check_types = kwargs.pop("check_types", True)
    expand = kwargs.pop("expand_composites", False)
    if kwargs:
        raise ValueError(
            f"The only keywords are check_types and expand_composites, not {', '.join(kwargs)}"
        )
    first, *others = flattened = list(map(flatten_sortable, structure))
    for other in others:
        _require_same(first, other, check_types, expand)
    columns = [components(leaves) if expand else leaves for _, leaves in flattened]
    results = [func(*leaves) for leaves in zip(*columns)]
    return first[0].pack(pack_components(first[1], results) if expand else results)


@unconverted
def assert_same_structure(
    nest1: Nest, nest2: Nest, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises unless the two nests have the same containers.

    Args:
        nest1: a nest. Its leaves are not compared.
        nest2: the other nest.
        check_types: whether containers must also agree in type, and mappings in their keys.
        expand_composites: whether sparse, ragged and other composite tensors count as containers of
            their dense parts.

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
    first: tuple[Structure, list[object]],
    second: tuple[Structure, list[object]],
    check_types: bool,
    expand: bool,
) -> None:
    expand = expand and any(map(is_composite, first[1] + second[1]))
    if expand or not are_alike(first[0], second[0]):
        at_leaf = _composite_check(first[1], second[1], check_types) if expand else None
        _compare.require_same(first[0]._root, second[0]._root, check_types, at_leaf=at_leaf)


def _composite_check(
    first: list[object], second: list[object], check_types: bool
) -> Callable[[Path, Node | None, Node | None], None]:
    pairs = itertools.zip_longest(first, second)

    def at_leaf(path: Path, left: Node | None, right: Node | None) -> None:
        left_leaf, right_leaf = next(pairs)
        try:
            # An empty list stands for a container that faces a leaf.
            tf.nest.assert_same_structure(
                [] if left else left_leaf,
                [] if right else right_leaf,
                check_types,
                expand_composites=True,
            )
        except (TypeError, ValueError) as error:
            cause = shorten(str(error).partition("\n")[0], 400)
            raise type(error)(f"The structures differ at {show_path(path)}: {cause}") from None

    return at_leaf
