"""Specs for people to read: one as a tree, and two as a list of changes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfspecs._types import Path
from tfspecs.checks._interface import (
    Pair,
    first_false,
    form_name,
    in_words,
    pair_up,
    plain_path,
    show_bounds,
)
from tfspecs.formats._common import POLICY_STATE, step_specs
from tfspecs.formats._json import encode_leaf
from tfspecs.nest._interface import flatten_with_structure, kind_of, show_path
from tfspecs.specs._interface import (
    DENSE,
    bounds_of,
    describe,
    fixed_bytes,
    show_shape,
    text_limits,
)

_Line = tuple[str, str, str]


class _Size(NamedTuple):
    fixed: int  # Bytes.
    varying: int  # How many leaves add to that by their contents.

    def __str__(self) -> str:
        more = f" + {self.varying} of varying size" if self.varying else ""
        return f"{self.fixed:,} bytes{more}"


def _size(node: Any) -> _Size:
    sizes = [fixed_bytes(describe(leaf)) for leaf in flatten_with_structure(node)[1]]
    return _Size(sum(filter(None, sizes)), sizes.count(None))


def _summary(node: Any, size: _Size) -> str:
    kind = kind_of(node)
    if kind is not None:
        return f"{kind.name}  ({size})" if kind.split(node)[0] else in_words(node)
    form = "" if describe(node).form == DENSE else f"{form_name(describe(node))} "
    bounds = f" in {show_bounds(node)}" if bounds_of(node) else ""
    return f"{form}{in_words(node)}{bounds}  ({'size varies' if size.varying else size})"


def tree(specs: Any) -> list[_Line]:
    """For each line: the branches, the key and the description."""
    lines: list[_Line] = []
    _add_lines(lines, specs, "", "", "")
    step = step_specs(specs)
    total = f"{len(flatten_with_structure(step)[1])} leaves, {_size(step)} per step"
    if step is not specs and flatten_with_structure(specs[POLICY_STATE])[1]:
        total += f"; the policy's state takes {_size(specs[POLICY_STATE])}"
    return [*lines, ("", "", total)]


def _add_lines(lines: list[_Line], node: Any, branches: str, label: str, indent: str) -> _Size:
    """Adds the lines of `node`, and returns its size so that no leaf is measured twice."""
    place, kind = len(lines), kind_of(node)
    lines.append((branches, label, ""))
    keys, children, _ = kind.split(node) if kind else ((), (), None)
    size = _Size(0, 0) if kind else _size(node)
    for index, (key, child) in enumerate(zip(keys, children), 1):
        branch, below = ("`- ", "   ") if index == len(keys) else ("|- ", "|  ")
        part = _add_lines(lines, child, indent + branch, f"{show_path((key,))}: ", indent + below)
        size = _Size(size.fixed + part.fixed, size.varying + part.varying)
    lines[place] = (branches, label, _summary(node, size))
    return size


def as_data(specs: Any) -> dict[str, Any]:
    """What `tree` shows, for scripts."""
    found, leaves = flatten_with_structure(specs)
    rows = []
    for path, leaf in zip(found.paths, leaves):
        ((form, fields),) = encode_leaf(leaf).items()
        size = fixed_bytes(describe(leaf))
        rows.append({"path": plain_path(path), "form": form, **fields, "bytes": size})
    step = step_specs(specs)
    data = {"structure": str(found), "leaves": rows, "bytes_per_step": _size(step).fixed}
    if step is not specs:
        data["policy_state_bytes"] = _size(specs[POLICY_STATE]).fixed
    return data


class Change(NamedTuple):
    path: Path
    what: str  # added, removed, container, form, dtype, shape, bounds, name, text or flat_values
    before: str
    after: str


def changes(before: Any, after: Any) -> Iterator[Change]:
    for item in pair_up(after, before, allow_extra=False):
        if isinstance(item, Pair):
            for what, old, new in _leaf_changes(item.spec, item.value):
                if old != new:
                    yield Change(item.path, what, old, new)
        else:
            what = {"missing": "removed", "extra": "added"}.get(item.kind, item.kind)
            yield Change(item.path, what, item.expected, item.found)


def _leaf_changes(*specs: Any) -> Iterator[tuple[str, ...]]:
    leaves = list(map(describe, specs))
    yield "form", *map(form_name, leaves)
    yield "dtype", *(leaf.dtype.name for leaf in leaves)
    yield "shape", *(show_shape(leaf.shape) for leaf in leaves)
    yield "bounds", *_bounds_change(specs)
    yield "name", *(repr(getattr(spec, "name", None) or None) for spec in specs)
    yield "text", *(str(text_limits(spec) or "none") for spec in specs)
    yield "flat_values", *map(_flat_values, specs)


def _flat_values(spec: Any) -> str:
    flat_values = getattr(spec, "flat_values_spec", None)
    return "none" if flat_values is None else repr(flat_values)


def _bounds_change(specs: tuple[Any, ...]) -> list[str]:
    """Both sides at the first element where they differ, however little."""
    old, new = map(bounds_of, specs)
    try:
        arrays = np.broadcast_arrays(*old, *new) if old and new else None
    except ValueError:
        arrays = None
    if arrays is None:
        return [show_bounds(spec) if bounds_of(spec) else "none" for spec in specs]
    pairs = ((arrays[0], arrays[2]), (arrays[1], arrays[3]))
    same = np.all([(a == b) | ((a != a) & (b != b)) for a, b in pairs], axis=0)
    if same.all():
        return ["", ""]
    index = first_false(same)
    place = f" at index {show_shape(index)}" if index else ""
    return [show_bounds(spec, index, same.shape) + place for spec in specs]
