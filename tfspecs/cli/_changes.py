"""The differences between two nests of specs, for `tfspecs diff`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfspecs._types import Nest, Path, Spec
from tfspecs.checks._elements import show_bounds
from tfspecs.checks._leaf_hints import form_name
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.specs._any_spec import bounds_of, own_choices, text_limits
from tfspecs.specs._choices import are_same_choices
from tfspecs.specs._dense_math import first_false
from tfspecs.specs._describe import describe, show_shape
from tfspecs.specs._dtypes import as_dtype


class Change(NamedTuple):
    path: Path
    what: str  # added, removed, container, or a property that `_leaf_changes` names
    before: str
    after: str


def changes(before: Nest, after: Nest) -> Iterator[Change]:
    for item in pair_up(after, before, allow_extra=False):
        if isinstance(item, Pair):
            for what, old, new in _leaf_changes(item.spec, item.value):
                if old != new:
                    yield Change(item.path, what, old, new)
        else:
            what = {"missing": "removed", "extra": "added"}.get(item.kind, item.kind)
            yield Change(item.path, what, item.expected, item.found)


def _leaf_changes(*specs: Spec) -> Iterator[tuple[str, ...]]:
    """For each property of a leaf: its name, and its text for each of the two specs."""
    leaves = list(map(describe, specs))
    yield "form", *map(form_name, leaves)
    yield "dtype", *(as_dtype(spec.dtype).name for spec in specs)
    yield "shape", *(show_shape(leaf.shape) for leaf in leaves)
    yield "bounds", *_bounds_change(specs)
    yield "name", *(repr(getattr(spec, "name", None) or None) for spec in specs)
    yield "text", *(str(text_limits(spec) or "none") for spec in specs)
    yield "flat_values", *map(_flat_values, specs)
    yield "choices", *_choices_change(specs)


def _choices_change(specs: tuple[Spec, ...]) -> tuple[str, str]:
    """The masks and one-hot forms. The text of a long mask leaves entries out."""
    old, new = map(own_choices, specs)
    before, after = (repr(choices) if choices else "none" for choices in (old, new))
    shape, other = (describe(spec).shape for spec in specs)
    is_hidden = before == after and shape == other and not are_same_choices(old, new, shape)
    return before, after + ", with other entries" * is_hidden


def _flat_values(spec: Spec) -> str:
    flat_values = getattr(spec, "flat_values_spec", None)
    return "none" if flat_values is None else repr(flat_values)


def _bounds_change(specs: tuple[Spec, ...]) -> list[str]:
    """The two specs' bounds at the first element where they are not exactly equal."""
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
