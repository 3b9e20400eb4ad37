"""Specs for people to read: one as a tree, and two as a list of changes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfspecs.checks._elements import first_false, show_bounds
from tfspecs.checks._hints import form_name
from tfspecs.checks._pairing import Pair, noun, pair_up
from tfspecs.checks._report import plain_path
from tfspecs.formats._json import encode_leaf
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import Path, show
from tfspecs.nest._structure import scan
from tfspecs.specs._algebra import fixed_bytes
from tfspecs.specs._leaves import DENSE, bounds_of, describe, show_shape


def _bytes(node: Any) -> tuple[int, int]:
    """The bytes that a step takes, and how many leaves add to that by their contents."""
    sizes = [fixed_bytes(describe(leaf)) for leaf in scan(node)[1]]
    return sum(filter(None, sizes)), sizes.count(None)


def _size(node: Any) -> str:
    fixed, varying = _bytes(node)
    if kind_of(node) is None and varying:
        return "size varies"
    return f"{fixed:,} bytes" + (f" + {varying} of varying size" if varying else "")


def _summary(node: Any) -> str:
    kind = kind_of(node)
    if kind is not None:
        return f"{kind.name}  ({_size(node)})" if kind.split(node)[0] else noun(node)
    form = "" if describe(node).form == DENSE else f"{form_name(describe(node))} "
    bounds = f" in {show_bounds(node)}" if bounds_of(node) else ""
    return f"{form}{noun(node)}{bounds}  ({_size(node)})"


def tree(specs: Any) -> Iterator[tuple[str, str, str]]:
    """For each line: the branches, the key and the description."""
    yield "", "", _summary(specs)
    yield from _branches(specs, "")
    yield "", "", f"{len(scan(specs)[1])} leaves, {_size(specs)} per step"


def _branches(node: Any, indent: str) -> Iterator[tuple[str, str, str]]:
    kind = kind_of(node)
    keys, children, _ = kind.split(node) if kind else ((), (), None)
    for index, (key, child) in enumerate(zip(keys, children), 1):
        is_last = index == len(keys)
        yield indent + ("`- " if is_last else "|- "), f"{show((key,))}: ", _summary(child)
        yield from _branches(child, indent + ("   " if is_last else "|  "))


def as_data(specs: Any) -> dict[str, Any]:
    """What `tree` shows, for scripts."""
    found, leaves = scan(specs)
    rows = []
    for path, leaf in zip(found.paths, leaves):
        ((form, fields),) = encode_leaf(leaf).items()
        size = fixed_bytes(describe(leaf))
        rows.append({"path": plain_path(path), "form": form, **fields, "bytes": size})
    return {"structure": str(found), "leaves": rows, "bytes_per_step": _bytes(specs)[0]}


class Change(NamedTuple):
    path: Path
    what: str  # added, removed, container, form, dtype, shape, bounds or name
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
