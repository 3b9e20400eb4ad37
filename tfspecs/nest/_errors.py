"""Putting the path of a leaf in front of an error that was raised for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tfspecs._tensorflow import classes
from tfspecs._types import Nest, Path
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import Structure, flatten_with_structure

_T = TypeVar("_T")


def with_path(path: Path, error: Exception) -> Exception:
    """`error` with `path` in front of its message, as its nearest built-in class.

    An error of TensorFlow's runtime keeps its class. One with a report names its leaves itself.
    """
    if hasattr(error, "report"):
        return error
    if isinstance(error, classes.InvalidArgumentError):
        return type(error)(error.node_def, error.op, f"{show_path(path)}: {error.message}")
    cls: type[Exception] = next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
    cls = ValueError if issubclass(cls, UnicodeError) else cls
    return cls(f"{show_path(path)}: {error}").with_traceback(error.__traceback__)


def map_flat(
    structure: Structure, function: Callable[..., _T], *columns: Iterable[object]
) -> list[_T]:
    """`map` over lists that have one item for each leaf. An error starts with the leaf's path."""
    results: list[_T] = []
    try:
        for items in zip(*columns):
            results.append(function(*items))
    except (TypeError, ValueError, NotImplementedError, classes.InvalidArgumentError) as error:
        raise with_path(structure.paths[len(results)], error) from error.__cause__
    return results


def map_leaves(function: Callable[[Any], object], nest: Nest) -> Nest:
    """`map_structure` for one nest. An error starts with the leaf's path."""
    structure, leaves = flatten_with_structure(nest)
    return structure.pack(map_flat(structure, function, leaves))
