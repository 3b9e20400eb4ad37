"""A store's leaves and defaults, as the rule for a changed spec takes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tfspecs._types import Array, Nest, Path
from tfspecs.checks import SpecError, conform
from tfspecs.checks._stored_leaves import StoredLeaf, match_leaves
from tfspecs.nest import flatten
from tfspecs.replay._eager import as_plain_array
from tfspecs.replay._ragged import Ragged
from tfspecs.replay._settings import LeafLayout
from tfspecs.replay._step_validator import StepValidator

#: For each leaf of the spec: the index of the stored leaf, or the value for every step.
Sources = list["int | Array | Ragged"]


def match_layouts(
    saved: Sequence[LeafLayout],
    wanted: Sequence[LeafLayout],
    specs: Nest,
    defaults: Mapping[object, Nest] | None = None,
    renames: Mapping[object, object] | None = None,
    caller: str = "Store.load",
) -> Sources:
    """Raises a SpecError that lists each leaf for which neither argument accounts."""
    by_path = {leaf.path: leaf for leaf in wanted}

    def as_leaves(default: Nest, part: Nest, paths: list[Path]) -> list[Array | Ragged]:
        return _as_step(default, part, [by_path[path] for path in paths])

    old, new = (list(map(_stored_leaf, layouts)) for layouts in (saved, wanted))
    return match_leaves(old, new, specs, defaults, renames, caller, as_leaves)


def _stored_leaf(leaf: LeafLayout) -> StoredLeaf:
    return StoredLeaf(leaf.path, "ragged" * leaf.has_uneven_rows, leaf.dtype, leaf.shape)


def _as_step(value: Nest, specs: Nest, layouts: list[LeafLayout]) -> list[Array | Ragged]:
    """The leaves as `conform` gives them, or else, for rows, as `Store.add` takes them."""
    try:
        return list(map(as_plain_array, flatten(conform(value, specs, 0))))
    except SpecError:
        if not any(leaf.takes_rows for leaf in layouts):
            raise
    leaves = StepValidator(specs, True, layouts).arrays(value, 0)
    return [leaf[0] if isinstance(leaf, list) else leaf for leaf in leaves]
