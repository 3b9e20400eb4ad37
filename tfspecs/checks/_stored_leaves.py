"""Matching the leaves of stored data with those of a spec that has changed since."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, TypeVar

from tfspecs._types import Nest, Path, Shape
from tfspecs.checks._migration import (
    STORED,
    Defaults,
    Renames,
    default_values,
    moves_of,
    plain,
    renamed_paths,
    require_mappings,
)
from tfspecs.checks._report import SpecError
from tfspecs.nest._paths import join_path, nearest, show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._describe import RAGGED, SPARSE, describe, show_shape
from tfspecs.specs._dtypes import as_dtype

_T = TypeVar("_T")
_MOST_PROBLEMS = 10


class StoredLeaf(NamedTuple):
    """All that must stay the same for a stored leaf to be read. The path is plain."""

    path: Path
    form: str  # "ragged", "sparse", or "" for a leaf of which one step is one array.
    dtype: str
    shape: Shape | None

    def __str__(self) -> str:
        return f"{self.form} {self.dtype} {show_shape(self.shape)}".lstrip()

    def difference(self, wanted: StoredLeaf) -> str:
        """Why it cannot be read as `wanted`, or "" if it can."""
        return "" if self[1:] == wanted[1:] else f"stored as {self}, and the spec has {wanted}"


class Matching(NamedTuple):
    """Which stored leaf each wanted leaf comes from."""

    indexes: dict[Path, int]  # By the path after the renames.
    left_over: list[Path]  # The stored leaves that nothing wants.

    @classmethod
    def of(
        cls,
        saved: Sequence[StoredLeaf],
        wanted: Sequence[StoredLeaf],
        specs: Nest,
        renames: Renames,
    ) -> Matching:
        paths = [leaf.path for leaf in saved]
        paths = renamed_paths(paths, moves_of(paths, specs, renames, STORED), STORED)
        known = {leaf.path for leaf in wanted}
        return cls(
            {path: index for index, path in enumerate(paths)},
            [leaf.path for leaf, path in zip(saved, paths) if path not in known],
        )


def stored_leaves(specs: Nest) -> list[StoredLeaf]:
    """In flatten order."""
    structure, leaves = flatten_with_structure(specs)
    stored = []
    for path, spec in zip(structure.paths, leaves):
        leaf = describe(spec)
        is_uneven = leaf.form == RAGGED and (leaf.shape is None or None in leaf.shape[1:])
        form = RAGGED if is_uneven else SPARSE if leaf.form == SPARSE else ""
        stored.append(StoredLeaf(plain(path), form, as_dtype(spec.dtype).name, leaf.shape))
    return stored


def match_leaves(
    saved: Sequence[StoredLeaf],
    wanted: Sequence[StoredLeaf],
    specs: Nest,
    defaults: Defaults,
    renames: Renames,
    caller: str,
    as_leaves: Callable[[Nest, Nest, list[Path]], Sequence[_T]],
) -> list[int | _T]:
    """For each wanted leaf: the index of the stored leaf, or the value for every step.

    `caller` is the function to which the user passes `defaults`. `as_leaves` is as for
    `default_values`. A SpecError lists each leaf for which neither argument accounts.
    """
    require_mappings(defaults, renames)
    matching = Matching.of(saved, wanted, specs, renames)
    values = default_values(specs, defaults, as_leaves)
    problems = _problems(saved, wanted, matching, values, caller)
    if problems:
        lines = ["the stored steps do not match the spec", *problems[:_MOST_PROBLEMS]]
        raise SpecError("\n  ".join(lines))
    indexes = matching.indexes
    return [indexes[leaf.path] if leaf.path in indexes else values[leaf.path] for leaf in wanted]


def _problems(
    saved: Sequence[StoredLeaf],
    wanted: Sequence[StoredLeaf],
    matching: Matching,
    defaults: Container[Path],
    caller: str,
) -> list[str]:
    problems = []
    for leaf in wanted:
        if leaf.path in matching.indexes:
            if difference := saved[matching.indexes[leaf.path]].difference(leaf):
                problems.append(f"{show_path(leaf.path)}: {difference}")
        elif leaf.path not in defaults and len(problems) < _MOST_PROBLEMS:
            name = join_path(leaf.path)
            advice = f"pass defaults={{{name!r}: value}} to {caller}"
            for other in nearest(name, map(join_path, matching.left_over)):
                advice += f", or renames={{{other!r}: {name!r}}}"
            problems.append(f"{show_path(leaf.path)}: not in the stored steps: {advice}")
    return problems + [
        f"{show_path(path)}: stored, and not in the spec: keep it in the spec, or rename it"
        for path in matching.left_over
    ]
