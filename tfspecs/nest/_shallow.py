"""The path and `up_to` functions that TF-Agents takes from TensorFlow's private `nest`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tfspecs._tensorflow import private, tf, unconverted
from tfspecs._types import Path
from tfspecs.nest._api import components, flatten_sortable, is_composite
from tfspecs.nest._compare import difference, key_difference
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import join_path
from tfspecs.nest._structure import Structure
from tfspecs.nest._walk import Node, in_flatten_order

_NAMES = ("the shallow tree", "the input")


@unconverted
def flatten_with_tuple_paths(
    structure: Any, expand_composites: bool = False
) -> list[tuple[Path, Any]]:
    """A `(path, leaf)` pair for each leaf, in flatten order.

    >>> flatten_with_tuple_paths({"b": 1, "a": [2]})
    [(('a', 0), 2), (('b',), 1)]
    """
    found, leaves = flatten_sortable(structure)
    if expand_composites:
        return list(zip(_component_paths(found, leaves), components(leaves)))
    return list(zip(found.paths, leaves))


@unconverted
def assert_shallow_structure(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises unless `input_tree` has every container of `shallow_tree`.

    >>> assert_shallow_structure({"a": 0}, {"a": [1, 2]})
    """
    found, leaves = flatten_sortable(shallow_tree)
    subtrees = list(_cut(found._root, input_tree, check_types, False, ()))
    if expand_composites:
        private.flatten_components_up_to(leaves, subtrees, check_types, True)


@unconverted
def flatten_up_to(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> list[Any]:
    """The parts of `input_tree` that sit where `shallow_tree` has leaves.

    >>> flatten_up_to([0, 0], [(1, 2), 3])
    [(1, 2), 3]
    """
    return _up_to(*flatten_sortable(shallow_tree), input_tree, check_types, expand_composites)


@unconverted
def map_structure_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, **kwargs: Any
) -> Any:
    """`map_structure` that goes no deeper than `shallow_tree`.

    Keywords other than `check_types` and `expand_composites` go to `func`.

    >>> map_structure_up_to({"a": 0}, sum, {"a": [1, 2]})
    {'a': 3}
    """
    return _map(shallow_tree, func, inputs, kwargs, with_paths=False)


@unconverted
def map_structure_with_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """`map_structure` that passes `func` each leaf's path, as a string, first.

    >>> map_structure_with_paths(lambda path, leaf: path, {"a": [1]})
    {'a': ['a/0']}
    """
    return _map(structure[0], func, structure, kwargs, with_paths=True)


def _map(
    shallow_tree: Any,
    func: Callable[..., Any],
    inputs: tuple[Any, ...],
    kwargs: dict[str, Any],
    with_paths: bool,
) -> Any:
    if not inputs:
        raise ValueError("Cannot map over no sequences")
    check_types = kwargs.pop("check_types", True)
    expand = kwargs.pop("expand_composites", False)
    found, leaves = flatten_sortable(shallow_tree)
    columns = [_up_to(found, leaves, tree, check_types, expand) for tree in inputs]
    if with_paths:
        paths = _component_paths(found, leaves) if expand else found.paths
        columns.insert(0, [join_path(path) for path in paths])
    results = [func(*arguments, **kwargs) for arguments in zip(*columns)]
    if expand:
        results = tf.nest.pack_sequence_as(leaves, results, expand_composites=True)
    return found.pack(results)


def _component_paths(found: Structure, leaves: list[Any]) -> list[Path]:
    return [
        (*path, *inner)
        for path, leaf in zip(found.paths, leaves)
        for inner in (private.component_paths(leaf, True) if is_composite(leaf) else [()])
    ]


def _up_to(
    shallow: Structure, leaves: list[Any], tree: Any, check_types: bool, expand: bool
) -> list[Any]:
    subtrees = shallow._match(tree) if shallow._match else None
    if subtrees is None:
        subtrees = list(_cut(shallow._root, tree, check_types, True, ()))
    if expand and any(map(is_composite, leaves)):
        return private.flatten_components_up_to(leaves, subtrees, check_types, True)
    return subtrees


def _cut(
    node: Node | None, tree: Any, check_types: bool, by_key: bool, path: Path
) -> Iterator[Any]:
    """Checks `tree` against `node` and yields what lies under each of its leaves."""
    if node is None:
        yield tree
        return
    kind = kind_of(tree)
    if kind is None or (
        check_types
        and kind.family != node.kind.family
        and not isinstance(tree, node.kind.plain.cls)
    ):
        found = f"a {kind.name}" if kind else f"a leaf ({type(tree).__name__})"
        raise TypeError(difference(path, _NAMES, f"a {node.kind.name}", found))
    keys, children = in_flatten_order(kind, *kind.split(tree)[:2])
    if len(keys) != len(node.keys):
        raise ValueError(difference(path, _NAMES, f"length {len(node.keys)}", f"{len(keys)}"))
    if keys != node.order:
        entries = dict(zip(keys, children))
        if all(key in entries for key in node.order):
            children = [entries[key] for key in node.order]
        elif node.kind.is_mapping or by_key:
            error = ValueError if node.kind.is_mapping else KeyError
            raise error(key_difference(path, _NAMES, node.keys, keys))
    for key, inner, child in zip(node.order, node.children, children):
        if inner is None:
            yield child
        else:
            yield from _cut(inner, child, check_types, by_key, (*path, key))
