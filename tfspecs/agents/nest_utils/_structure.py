"""The functions that look only at containers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs import nest
from tfspecs._tensorflow import is_tensor, unconverted
from tfspecs.nest._interface import components, is_composite, join_path


@unconverted
def assert_same_structure(
    nest1: Any,
    nest2: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    allow_shallow_nest1: bool = False,
    message: str | None = None,
) -> None:
    """`tf.nest`'s check. The error is `message`, and then the path that differs."""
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
    structure: Any, expand_composites: bool = False
) -> list[tuple[str, Any]]:
    """An `("a/b", leaf)` pair for each leaf."""
    pairs = nest.flatten_with_tuple_paths(structure, expand_composites)
    return [(join_path(path), leaf) for path, leaf in pairs]


@unconverted
def fast_map_structure_flatten(
    func: Callable[..., Any], structure: Any, *flat_structure: Any, **kwargs: Any
) -> Any:
    """`map_structure` over lists of leaves, which it pairs by position."""
    results = [func(*leaves) for leaves in zip(*flat_structure)]
    return nest.pack_sequence_as(structure, results, kwargs.get("expand_composites", False))


@unconverted
def fast_map_structure(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """`map_structure` that pairs leaves by position and does not compare the nests."""
    columns = [nest.flatten(one, kwargs.get("expand_composites", False)) for one in structure]
    return fast_map_structure_flatten(func, structure[0], *columns, **kwargs)


@unconverted
def has_tensors(*x: Any) -> Any:
    """Whether any leaf is or holds a tensor."""
    leaves = nest.flatten(x)
    if any(map(is_tensor, leaves)):
        return np.True_
    opened = [leaf for leaf in leaves if type(leaf) is not np.ndarray and is_composite(leaf)]
    return np.bool_(bool(opened) and any(map(is_tensor, components(opened))))
