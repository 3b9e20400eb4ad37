"""Joining nests along an outer dim that they have, and cutting one along it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tfspecs._types import Array, Nest, Operand, Path, Size
from tfspecs.nest._alike import flatten_all
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.ops import _dense
from tfspecs.ops._arguments import as_parts
from tfspecs.ops._operands import require_alike, require_same_outer_dims
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._outer_axes import rearrange
from tfspecs.specs._replicas import per_replica


@per_replica
def concat(nests: Iterable[Nest], axis: int = 0) -> Nest:
    """Joins nests along an outer dim. Nothing is cast or broadcast.

    Args:
        nests: one or more nests of one structure. Their leaves may differ only in the size
            of `axis`.
        axis: the outer dim to join along, counted from 0.

    >>> concat([{"a": np.array([1])}, {"a": np.array([2, 3])}])
    {'a': array([1, 2, 3])}
    """
    axis = as_rank(axis, "axis")
    structure, rows = flatten_all(nests)
    rows = [require_same_outer_dims(structure, leaves, axis + 1)[0] for leaves in rows]

    def concat_column(path: Path, column: Sequence[Operand]) -> Operand:
        require_alike(path, column, free=axis)
        ranks = [axis + 1] * len(column)
        return rearrange(lambda *parts: _dense.concat(parts, axis), column, ranks)

    return structure.pack(map_flat(structure, concat_column, structure.paths, zip(*rows)))


@per_replica
def split(values: Nest, parts: Size | Sequence[Size] | Array, axis: int = 0) -> list[Nest]:
    """Cuts a nest along an outer dim, and gives a list of the parts.

    Args:
        values: a nest whose leaves share their dims up to and including `axis`.
        parts: the number of equal parts, or the size of each part. One of the sizes may
            be -1, which stands for the rest.
        axis: the outer dim to cut, counted from 0.

    >>> split({"a": np.array([1, 2, 3])}, [1, -1])
    [{'a': array([1])}, {'a': array([2, 3])}]
    """
    axis = as_rank(axis, "axis")
    structure, leaves = flatten_with_structure(values)
    leaves, sizes = require_same_outer_dims(structure, leaves, axis + 1)
    checked = as_parts(parts, sizes[axis] if leaves else None)
    if not leaves:
        count = checked if isinstance(checked, int) else checked.shape[0]
        return [structure.pack([]) for _ in range(count)]

    def split_leaf(leaf: Operand) -> list[Operand]:
        return rearrange(lambda dense: _dense.split(dense, checked, axis), [leaf], [axis + 1])

    return list(map(structure.pack, zip(*map_flat(structure, split_leaf, leaves))))
