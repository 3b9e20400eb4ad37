"""Comparing the bounds of a file's spec with those of another spec."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfspecs._types import Array, Spec
from tfspecs.checks import SpecError
from tfspecs.nest._paths import shorten, show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.records._features import Schema
from tfspecs.specs._any_spec import bounds_of
from tfspecs.specs._uniform import inclusive_bounds


def require_bounds(
    stored: Schema,
    wanted: Schema,
    sources: Sequence[object],
    start: str,
    advice: str,
    must_equal: bool,
) -> None:
    """Raises a SpecError unless the wanted bounds include the stored ones, or equal them.

    `sources` has, for each wanted leaf that is stored, the index of that leaf.
    """
    old, new = (flatten_with_structure(schema.arrays)[1] for schema in (stored, wanted))
    for source, leaf, spec in zip(sources, wanted.leaves, new):
        if not isinstance(source, int) or not (bounds_of(old[source]) or bounds_of(spec)):
            continue
        theirs, ours = (inclusive_bounds(leaf.dtype, bounds_of(x)) for x in (old[source], spec))
        if not _includes(ours, theirs) or (must_equal and not _includes(theirs, ours)):
            raise SpecError(
                f"{start}: {show_path(leaf.path)} is stored with {_in_words(old[source])}, and the"
                f" spec has {_in_words(spec)}: {advice}"
            )


def _includes(outer: Sequence[Array], inner: Sequence[Array]) -> bool:
    return not (np.any(outer[0] > inner[0]) or np.any(outer[1] < inner[1]))


def _in_words(spec: Spec) -> str:
    if (bounds := bounds_of(spec)) is None:
        return "no bounds"
    low, high = (shorten(str(bound.tolist()), 60) for bound in bounds)
    return f"bounds from {low} to {high}"
