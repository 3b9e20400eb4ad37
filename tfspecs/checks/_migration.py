"""The one rule for `defaults` and `renames`, which say how a spec has changed since data was made.

A rename or a default that the data does not need is left unused, so that one call takes data from
before and after a change. The paths here are plain: each key is an int or a str.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Optional, TypeVar

import numpy as np

from tfspecs._types import Nest, Path, Spec
from tfspecs.checks._report import SpecError, plain_path
from tfspecs.nest import flatten_with_tuple_paths, get_in
from tfspecs.nest._lookup import PathParser
from tfspecs.nest._paths import join_path, show_path
from tfspecs.nest._structure import flatten_with_structure

_T = TypeVar("_T")
Defaults = Optional[Mapping[object, Nest]]
Renames = Optional[Mapping[object, object]]
#: How errors name the data of a file.
STORED = "the stored steps"


def plain(path: Iterable[object]) -> Path:
    return tuple(plain_path(tuple(path)))


def require_mappings(defaults: object, renames: object) -> None:
    for name, given in (("defaults", defaults), ("renames", renames)):
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(f"{name} must be a dict whose keys are paths")


def moves_of(paths: Sequence[Path], specs: Nest, renames: Renames, owner: str) -> dict[Path, Path]:
    """The renames that data with leaves at `paths` needs, from the old path to the new.

    `owner` names the data in errors, as in "the values".
    """
    prefixes = {path[:depth] for path in paths for depth in range(len(path) + 1)}
    # Of two paths with one name, the one with fewer keys is meant.
    by_name = {join_path(p): p for p in sorted(prefixes, key=len, reverse=True) if p}
    parser = PathParser(specs)
    moves: dict[Path, Path] = {}
    for old, new in (renames or {}).items():
        target = plain(parser.existing(new))
        source = plain(old if isinstance(old, (tuple, list)) else (old,))
        if source not in prefixes and isinstance(old, str):
            source = by_name.get(old, source)
        if source in prefixes:
            moves[source] = target
        elif target not in prefixes:
            raise SpecError(f"renames has {show_path(source)}, which {owner} do not have")
    return moves


def renamed_paths(paths: Sequence[Path], moves: Mapping[Path, Path], owner: str) -> list[Path]:
    """The new path of each leaf. The rename of a container moves all that is in it."""
    renamed: dict[Path, Path] = {}
    for path in paths:
        depth = max((n for n in range(len(path) + 1) if path[:n] in moves), default=None)
        new_path = path if depth is None else moves[path[:depth]] + path[depth:]
        if new_path in renamed:
            raise leaf_clash(new_path, renamed[new_path], path, owner)
        renamed[new_path] = path
    return list(renamed)


def leaf_clash(target: Path, first: Path, second: Path, owner: str) -> SpecError:
    leaves = "stored leaves" if owner == STORED else f"leaves of {owner}"
    return SpecError(
        f"renames gives {show_path(target)} two {leaves}:"
        f" {show_path(first)} and {show_path(second)}"
    )


def default_values(
    specs: Nest, defaults: Defaults, as_leaves: Callable[[Nest, Nest, list[Path]], Sequence[_T]]
) -> dict[Path, _T]:
    """By leaf. A default may be a nest for a container, and one number fills a whole leaf.

    Of two defaults for one leaf, that with the longer path is used.
    `as_leaves(default, its specs, their paths)` checks one default, and gives its leaves.
    """
    parser = PathParser(specs)
    values: dict[Path, _T] = {}
    given = [(parser.existing(name), name, default) for name, default in (defaults or {}).items()]
    for path, name, default in sorted(given, key=lambda entry: len(entry[0])):
        part, key = get_in(specs, path), f"defaults[{name!r}]"
        leaf_specs = {plain(inner): spec for inner, spec in flatten_with_tuple_paths(part)}
        structure, leaves = flatten_with_structure(default)
        default = structure.pack(
            [_filled(leaf, leaf_specs.get(plain(at))) for at, leaf in zip(structure.paths, leaves)]
        )
        paths = [plain(path) + inner for inner in leaf_specs]
        values.update(zip(paths, as_leaves({key: default}, {key: part}, paths)))
    return values


def _filled(value: object, spec: Spec | None) -> object:
    """One number as the whole leaf that `spec` describes. Any other value stays as it is."""
    number = value[()] if isinstance(value, np.ndarray) and not value.ndim else value
    if spec is None or not spec.shape or not np.isscalar(number):
        return value
    filled = np.empty([size or 0 for size in spec.shape], object)
    filled[...] = number
    dtype = getattr(spec.dtype, "as_numpy_dtype", spec.dtype)
    return filled.tolist() if filled.size else np.zeros(filled.shape, dtype)
