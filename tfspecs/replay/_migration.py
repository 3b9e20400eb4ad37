"""Matching the leaves of stored data with those of a spec that has changed since."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from tfspecs._types import Array, Nest, Path
from tfspecs.checks import SpecError, conform
from tfspecs.checks._interface import plain_path
from tfspecs.nest import flatten, flatten_with_tuple_paths, get_in
from tfspecs.nest._interface import PathParser, join_path, nearest, show_path
from tfspecs.replay._eager import as_plain_array
from tfspecs.replay._ragged import Ragged
from tfspecs.replay._settings import LeafLayout
from tfspecs.replay._step_validator import StepValidator

_MOST_PROBLEMS = 10
#: For each leaf of the spec: the index of the stored leaf, or the value for every step.
Sources = list["int | Array | Ragged"]


def match_leaves(
    saved: Sequence[LeafLayout],
    wanted: Sequence[LeafLayout],
    specs: Nest,
    defaults: Mapping[object, Nest] | None = None,
    renames: Mapping[object, object] | None = None,
) -> Sources:
    """Raises a SpecError that lists each leaf for which neither argument accounts.

    A rename or a default that the stored data does not need is left unused, so that one call
    loads data from before and after a change.
    """
    for name, given in (("defaults", defaults), ("renames", renames)):
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(f"{name} must be a dict whose keys are paths")
    paths = _renamed([leaf.path for leaf in saved], specs, renames or {})
    indexes = {path: index for index, path in enumerate(paths)}
    values = _default_values(specs, wanted, defaults or {})
    known = {leaf.path for leaf in wanted}
    left_over = [saved[index].path for path, index in indexes.items() if path not in known]
    sources: Sources = []
    problems = []
    for leaf in wanted:
        if leaf.path in indexes:
            old = saved[indexes[leaf.path]]
            sources.append(indexes[leaf.path])
            if _stored_form(old) != _stored_form(leaf):
                problems.append(f"{show_path(leaf.path)}: stored as {old}, and the spec has {leaf}")
        elif leaf.path in values:
            sources.append(values[leaf.path])
        elif len(problems) < _MOST_PROBLEMS:
            name = join_path(leaf.path)
            advice = f"pass defaults={{{name!r}: value}} to Store.load"
            for other in nearest(name, map(join_path, left_over)):
                advice += f", or renames={{{other!r}: {name!r}}}"
            problems.append(f"{show_path(leaf.path)}: not in the stored steps: {advice}")
    problems += [
        f"{show_path(path)}: stored, and not in the spec: keep it in the spec, or rename it"
        for path in left_over
    ]
    if problems:
        lines = ["the stored steps do not match the spec", *problems[:_MOST_PROBLEMS]]
        raise SpecError("\n  ".join(lines))
    return sources


def _stored_form(leaf: LeafLayout) -> tuple[object, ...]:
    return leaf.dtype, leaf.shape, leaf.has_uneven_rows


def _renamed(paths: list[Path], specs: Nest, renames: Mapping[object, object]) -> list[Path]:
    """A rename may name a container, and then moves all that is in it."""
    prefixes = {path[:depth] for path in paths for depth in range(len(path) + 1)}
    by_name = {join_path(prefix): prefix for prefix in prefixes if prefix}
    parser = PathParser(specs)
    moves: dict[Path, Path] = {}
    for old, new in renames.items():
        target = tuple(plain_path(parser.existing(new)))
        source: Path = tuple(plain_path(tuple(old) if isinstance(old, (tuple, list)) else (old,)))
        if source not in prefixes and isinstance(old, str):
            source = by_name.get(old, source)
        if source in prefixes:
            moves[source] = target
        elif target not in prefixes:
            raise SpecError(f"renames has {show_path(source)}, which the stored steps do not have")
    renamed: dict[Path, Path] = {}
    for path in paths:
        depth = max((n for n in range(len(path) + 1) if path[:n] in moves), default=None)
        new_path = path if depth is None else moves[path[:depth]] + path[depth:]
        if new_path in renamed:
            raise SpecError(
                f"renames gives {show_path(new_path)} two stored leaves:"
                f" {show_path(renamed[new_path])} and {show_path(path)}"
            )
        renamed[new_path] = path
    return list(renamed)


def _default_values(
    specs: Nest, layouts: Sequence[LeafLayout], defaults: Mapping[object, Nest]
) -> dict[Path, Array | Ragged]:
    """By leaf. A default may be a nest for a container, and one number fills a whole leaf."""
    parser, by_path = PathParser(specs), {leaf.path: leaf for leaf in layouts}
    values: dict[Path, Array | Ragged] = {}
    for name, default in defaults.items():
        path = parser.existing(name)
        part = get_in(specs, path)
        shape = getattr(part, "shape", None)
        if shape and np.isscalar(default):
            filled = np.empty([size or 0 for size in shape], object)
            filled[...] = default
            default = filled.tolist() if filled.size else np.zeros(filled.shape, part.dtype)
        key = f"defaults[{name!r}]"
        paths = [tuple(plain_path(path + inner)) for inner, _ in flatten_with_tuple_paths(part)]
        leaves = _as_step({key: default}, {key: part}, [by_path[own] for own in paths])
        values.update(zip(paths, leaves))
    return values


def _as_step(value: Nest, specs: Nest, layouts: list[LeafLayout]) -> list[Array | Ragged]:
    """The leaves as `conform` gives them, or else, for rows, as `Store.add` takes them."""
    try:
        return list(map(as_plain_array, flatten(conform(value, specs, 0))))
    except SpecError:
        if not any(leaf.takes_rows for leaf in layouts):
            raise
    leaves = StepValidator(specs, True, layouts).arrays(value, 0)
    return [leaf[0] if isinstance(leaf, list) else leaf for leaf in leaves]
