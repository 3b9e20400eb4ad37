"""Refusing a spec that is narrower than the steps that are read with it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfspecs._storage.rows import chunks
from tfspecs._types import Path, Spec
from tfspecs.checks import SpecError, explain
from tfspecs.formats._json_leaves import encode_leaf
from tfspecs.nest._paths import show_path
from tfspecs.replay._migration import Sources
from tfspecs.replay._settings import Settings
from tfspecs.replay._steps import Steps

#: The index, the path and the spec of a leaf.
ChangedLeaf = tuple[int, Path, Spec]


def _limits(spec: Spec) -> dict[str, object]:
    """What a spec says about its values, besides their dtype and shape."""
    (fields,) = encode_leaf(spec).values()
    return {key: value for key, value in fields.items() if key not in ("dtype", "shape", "name")}


def changed_bounds(saved: Settings, wanted: Settings, sources: Sources) -> list[ChangedLeaf]:
    """The leaves that have bounds or choices, and other ones than they were stored with.

    A store does not check bounds when it adds, so under an unchanged spec any value is read.
    """
    old, new = saved.leaf_specs(), wanted.leaf_specs()
    if old is None or new is None:
        return []
    return [
        (index, leaf.path, spec)
        for index, (leaf, spec, source) in enumerate(zip(wanted.leaves, new, sources))
        if isinstance(source, int) and _limits(spec) not in ({}, _limits(old[source]))
    ]


def require_within(steps: Steps, stored: range, leaves: Sequence[ChangedLeaf]) -> None:
    for index, path, spec in leaves:
        column, is_padded = steps.columns[index], None in spec.shape
        row_bytes = column.read(np.array([stored.start % steps.size])).nbytes if stored else 1
        # Steps of different sizes are read one by one, since their padding is no data.
        for part in chunks(stored, 2**62 if is_padded else row_bytes):
            values = column.read(np.arange(part.start, part.stop, dtype=np.int64) % steps.size)
            for fault in explain(values, spec, 1).faults:
                raise SpecError(
                    f"the stored steps do not match the spec\n  {show_path(path)}: the spec allows"
                    f" {fault.expected}, and the stored steps have {fault.found.split(' at ')[0]}:"
                    " widen the spec"
                )
