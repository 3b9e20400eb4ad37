"""The functions that look only at containers."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from tfspecs import nest
from tfspecs._tensorflow import is_tensor, unconverted
from tfspecs._types import Nest
from tfspecs.nest._paths import join_path
from tfspecs.nest._tf_nest import is_composite


@unconverted
def assert_same_structure(
    nest1: Nest,
    nest2: Nest,
    check_types: bool = True,
    expand_composites: bool = False,
    allow_shallow_nest1: bool = False,
    message: str | None = None,
) -> None:
    """`tf.nest`'s check. The error is `message`, and then the path that differs.

    >>> assert_same_structure({"a": [1, 2]}, {"a": [3, 4]})
    """
    if type(check_types) is not bool or type(expand_composites) is not bool:
        name = "expand_composites" if type(check_types) is bool else "check_types"
        raise TypeError(f"{name} must be a bool")
    check = nest.assert_shallow_structure if allow_shallow_nest1 else nest.assert_same_structure
    try:
        check(nest1, nest2, check_types, expand_composites)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{message or 'The two structures do not match'}: {error}") from None


@unconverted
def flatten_with_joined_paths(
    structure: Nest, expand_composites: bool = False
) -> list[tuple[str, object]]:
    """An `("a/b", leaf)` pair for each leaf.

    >>> flatten_with_joined_paths({"a": [1, 2]})
    [('a/0', 1), ('a/1', 2)]
    """
    pairs = nest.flatten_with_tuple_paths(structure, expand_composites)
    return [(join_path(path), leaf) for path, leaf in pairs]


@unconverted
def fast_map_structure_flatten(
    func: Callable[..., object], structure: Nest, *flat_structure: Iterable[object], **kwargs: bool
) -> Nest:
    """`map_structure` over lists of leaves, which it pairs by position.

    >>> fast_map_structure_flatten(max, {"a": 0, "b": 0}, [1, 4], [2, 3])
    {'a': 2, 'b': 4}
    """
    results = [func(*leaves) for leaves in zip(*flat_structure)]
    return nest.pack_sequence_as(structure, results, kwargs.get("expand_composites", False))


@unconverted
def fast_map_structure(func: Callable[..., object], *structure: Nest, **kwargs: bool) -> Nest:
    """`map_structure` that pairs leaves by position and does not compare the nests.

    >>> fast_map_structure(max, {"a": 1, "b": 4}, {"a": 2, "b": 3})
    {'a': 2, 'b': 4}
    """
    columns = [nest.flatten(tree, kwargs.get("expand_composites", False)) for tree in structure]
    return fast_map_structure_flatten(func, structure[0], *columns, **kwargs)


@unconverted
def has_tensors(*x: Nest) -> np.bool_:
    """Whether any leaf is or holds a tensor.

    >>> print(has_tensors({"a": np.zeros(3)}), has_tensors({"a": tf.zeros([3])}))
    False True
    """
    leaves = nest.flatten(x)
    if any(map(is_tensor, leaves)):
        return np.True_
    composites = [leaf for leaf in leaves if type(leaf) is not np.ndarray and is_composite(leaf)]
    return np.bool_(bool(composites) and any(map(is_tensor, nest.flatten(composites, True))))
