"""The path and `up_to` functions that TF-Agents takes from TensorFlow's private `nest`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tfspecs._tensorflow import private, unconverted
from tfspecs._types import Nest, Path
from tfspecs.nest._compare import difference, key_difference
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import join_path
from tfspecs.nest._structure import Structure
from tfspecs.nest._tf_nest import components, flatten_sortable, is_composite, pack_components
from tfspecs.nest._walk import Node, in_flatten_order

_NAMES = ("the shallow tree", "the input")


@unconverted
def flatten_with_tuple_paths(
    structure: Nest, expand_composites: bool = False
) -> list[tuple[Path, Any]]:
    """A `(path, leaf)` pair for each leaf, in flatten order.

    Args:
        structure: a nest.
        expand_composites: whether sparse, ragged and other composite tensors count as containers of
            their dense parts.

    >>> flatten_with_tuple_paths({"b": 1, "a": [2]})
    [(('a', 0), 2), (('b',), 1)]
    """
    layout, leaves = flatten_sortable(structure)
    if expand_composites:
        return list(zip(_component_paths(layout, leaves), components(leaves)))
    return list(zip(layout.paths, leaves))


@unconverted
def assert_shallow_structure(
    shallow_tree: Nest, input_tree: Nest, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises unless `input_tree` has every container of `shallow_tree`.

    Args:
        shallow_tree: a nest whose containers must all be in the other.
        input_tree: a nest that may have more containers where `shallow_tree` has leaves.
        check_types: whether containers must also agree in type.
        expand_composites: whether sparse, ragged and other composite tensors count as containers of
            their dense parts.

    >>> assert_shallow_structure({"a": 0}, {"a": [1, 2]})
    """
    layout, leaves = flatten_sortable(shallow_tree)
    subtrees = list(_subtrees(layout._root, input_tree, check_types, False, ()))
    if expand_composites and any(map(is_composite, leaves)):
        private.flatten_components_up_to(leaves, subtrees, check_types, True)


@unconverted
def flatten_up_to(
    shallow_tree: Nest, input_tree: Nest, check_types: bool = True, expand_composites: bool = False
) -> list[Nest]:
    """The parts of `input_tree` that sit where `shallow_tree` has leaves.

    Args:
        shallow_tree: a nest whose containers must all be in the other.
        input_tree: a nest that may have more containers where `shallow_tree` has leaves.
        check_types: whether containers must also agree in type.
        expand_composites: whether sparse, ragged and other composite tensors count as containers of
            their dense parts.

    >>> flatten_up_to([0, 0], [(1, 2), 3])
    [(1, 2), 3]
    """
    return _up_to(*flatten_sortable(shallow_tree), input_tree, check_types, expand_composites)


@unconverted
def map_structure_up_to(
    shallow_tree: Nest, func: Callable[..., object], *inputs: Nest, **kwargs: object
) -> Nest:
    """`map_structure` that goes no deeper than `shallow_tree`.

    Args:
        shallow_tree: the nest whose containers the result has.
        func: takes, from each input, the part that is at one leaf of `shallow_tree`.
        *inputs: nests that have every container of `shallow_tree`.
        **kwargs: `check_types` and `expand_composites`, as for `flatten_up_to`. Any other keyword
            is passed to `func`.

    >>> map_structure_up_to({"a": 0}, sum, {"a": [1, 2]})
    {'a': 3}
    """
    return _map(shallow_tree, func, inputs, kwargs, with_paths=False)


@unconverted
def map_structure_with_paths(
    func: Callable[..., object], *structure: Nest, **kwargs: object
) -> Nest:
    """`map_structure` that passes `func` each leaf's path, as a string, first.

    Args:
        func: takes a path such as "a/0", and then one leaf from each nest.
        *structure: nests that have every container of the first.
        **kwargs: `check_types` and `expand_composites`, as for `flatten_up_to`. Any other keyword
            is passed to `func`.

    >>> map_structure_with_paths(lambda path, leaf: path, {"a": [1]})
    {'a': ['a/0']}
    """
    return _map(structure[0], func, structure, kwargs, with_paths=True)


def _map(
    shallow_tree: Nest,
    func: Callable[..., object],
    inputs: tuple[Nest, ...],
    kwargs: dict[str, object],
    with_paths: bool,
) -> Nest:
    if not inputs:
        raise ValueError("Cannot map over no sequences")
    check_types = bool(kwargs.pop("check_types", True))
    expand = bool(kwargs.pop("expand_composites", False))
    layout, leaves = flatten_sortable(shallow_tree)
    columns = [_up_to(layout, leaves, tree, check_types, expand) for tree in inputs]
    if with_paths:
        paths = _component_paths(layout, leaves) if expand else layout.paths
        columns.insert(0, [join_path(path) for path in paths])
    results = [func(*arguments, **kwargs) for arguments in zip(*columns)]
    return layout.pack(pack_components(leaves, results) if expand else results)


def _component_paths(layout: Structure, leaves: list[object]) -> list[Path]:
    return [
        (*path, *inner)
        for path, leaf in zip(layout.paths, leaves)
        for inner in (private.component_paths(leaf, True) if is_composite(leaf) else [()])
    ]


def _up_to(
    shallow: Structure, leaves: list[object], tree: Nest, check_types: bool, expand: bool
) -> list[Nest]:
    subtrees = shallow._match(tree) if shallow._match else None
    if subtrees is None:
        subtrees = list(_subtrees(shallow._root, tree, check_types, True, ()))
    if expand and any(map(is_composite, leaves)):
        return private.flatten_components_up_to(leaves, subtrees, check_types, True)
    return subtrees


def _subtrees(
    node: Node | None, tree: Nest, check_types: bool, by_key: bool, path: Path
) -> Iterator[Nest]:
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
        actual = f"a {kind.name}" if kind else f"a leaf ({type(tree).__name__})"
        raise TypeError(difference(path, _NAMES, f"a {node.kind.name}", actual))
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
            yield from _subtrees(inner, child, check_types, by_key, (*path, key))
