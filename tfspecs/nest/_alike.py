"""Flattening nests that must have the same structure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tfspecs._types import Nest
from tfspecs.nest._structure import Structure, flatten_with_structure, require_same_structure


def flatten_all(
    nests: Iterable[Nest], names: Sequence[str] = ()
) -> tuple[Structure, list[list[Any]]]:
    """The structure that some nests must share, and the leaves of each.

    An error calls the nests by `names`, or else by their indexes.
    """
    nests = list(nests)
    if not nests:
        raise ValueError("expected at least one nest")
    first, leaves = flatten_with_structure(nests[0])
    others = nests[1:]
    leaves_of: list[Any] = [
        leaves,
        *(map(first._match, others) if first._match else [None] * len(others)),
    ]
    if None not in leaves_of:
        return first, leaves_of
    for index, nest in enumerate(nests):
        if leaves_of[index] is None:
            structure, leaves_of[index] = flatten_with_structure(nest)
            labels = (names[0], names[index]) if names else ("nest 0", f"nest {index}")
            require_same_structure(first, structure, labels)
    return first, leaves_of
