"""Checking one step in a microsecond, where its leaves are exactly what the spec says."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._types import Array, Nest, Path
from tfspecs.checks._float64 import rounded
from tfspecs.nest import Structure
from tfspecs.nest._errors import map_flat
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._structure import are_alike, flatten_with_structure
from tfspecs.replay._eager import as_plain_array, numbers_of_tensor
from tfspecs.replay._item_validator import ItemValidator
from tfspecs.replay._row_reader import RowReader, is_in_rows
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs._describe import Leaf
from tfspecs.specs._dtypes import as_dtype

#: Every float dtype that has 16 bits or more holds the integers up to this one.
_SMALL_INTEGER = 256


def _scalar_ranges(leaf: Leaf) -> dict[type, tuple[float, float] | None]:
    """The classes of scalar that fit, each with the range that its values must lie in, if any."""
    dtype = as_dtype(leaf.dtype)
    if leaf.shape != () or not dtype.is_real or dtype.numpy.kind == "V":
        return {}
    ranges: dict[type, tuple[float, float] | None] = {bool: None, np.bool_: None}
    if dtype.is_integer:
        ranges[int] = dtype.limits
    elif dtype.is_floating and dtype.size > 1:
        ranges[float] = ranges[np.float64] = dtype.limits
        ranges[int] = -_SMALL_INTEGER, _SMALL_INTEGER
    return {**ranges, dtype.as_numpy_dtype: None}


class StepValidator(ItemValidator):
    """Accepts what `validate` accepts, and batches of float64 numbers for a spec of one number.

    A leaf that is ragged or has a None dim may also be given row by row.
    """

    def __init__(
        self, specs: Nest, drop_extra_keys: bool, layouts: Sequence[LeafLayout] = ()
    ) -> None:
        super().__init__(specs, drop_extra_keys)
        self._readers = {
            path: RowReader(path, leaf)
            for path, leaf in zip(self.structure.paths, layouts)
            if leaf.takes_rows
        }
        self._above_readers = {path[:n] for path in self._readers for n in range(len(path))}
        self._expected = [
            (leaf.shape, as_dtype(leaf.dtype).numpy, _scalar_ranges(leaf))
            for leaf in self.checker.described
        ]
        self.dtypes = [dtype for _, dtype, _ in self._expected]
        self._last_structure = self.structure
        self._narrow_floats = {
            path: dtype
            for path, leaf in zip(self.structure.paths, self.checker.described)
            if leaf.shape == () and (dtype := as_dtype(leaf.dtype)).is_floating and dtype.size < 8
        }

    def leaves_of_step(self, step: Nest) -> list[Any]:
        """Arrays, or scalars that NumPy assigns to an array of the spec's dtype as they are."""
        structure, leaves = flatten_with_structure(step)
        if structure is not self._last_structure and not self._is_alike(structure):
            return self.arrays(step, 0)
        for leaf, (shape, dtype, ranges) in zip(leaves, self._expected):
            cls = type(leaf)
            if cls is np.ndarray:
                if leaf.shape != shape or (leaf.dtype is not dtype and leaf.dtype != dtype):
                    break
            elif cls not in ranges or (
                (limits := ranges[cls]) and not limits[0] <= leaf <= limits[1]
            ):
                break
        else:
            return leaves
        return self.arrays(step, 0)

    def arrays(self, items: Nest, outer: int | tuple[int]) -> list[Any]:
        """The leaves as plain arrays, with this number of outer dims or with these sizes.

        A leaf with a None dim that was given row by row becomes a list with each step's value.
        """
        if not self._readers:
            return self._dense_arrays(items, outer)
        taken: dict[Path, object] = {}
        leaves = self._dense_arrays(self._without_rows(items, (), outer != 0, taken), outer)
        return [taken.get(path, leaf) for path, leaf in zip(self.structure.paths, leaves)]

    def _without_rows(
        self, node: Nest, path: Path, has_outer_dim: bool, taken: dict[Path, object]
    ) -> Nest:
        """`node` with an array in place of each leaf in rows, whose steps go into `taken`."""
        if path in self._readers and is_in_rows(node):
            reader = self._readers[path]
            steps = reader.steps(node, has_outer_dim)
            outer = (len(steps),) if has_outer_dim else ()
            if reader.has_fixed_shape and steps:
                return np.stack(steps) if has_outer_dim else steps[0]
            taken[path] = steps
            return reader.stand_in(outer)
        kind = kind_of(node) if path in self._above_readers else None
        if kind is None:
            return node
        keys, old, meta = kind.split(node)
        new = [
            self._without_rows(x, (*path, key), has_outer_dim, taken) for key, x in zip(keys, old)
        ]
        return node if all(map(operator.is_, new, old)) else rebuild(kind, keys, new, meta, path)

    def _dense_arrays(self, items: Nest, outer: int | tuple[int]) -> list[Array]:
        structure, given = flatten_with_structure(items)
        leaves, is_changed = list(given), False
        for index, (path, leaf) in enumerate(zip(structure.paths, given)):
            is_numpy = type(leaf) is np.ndarray or type(leaf) is np.float64
            if is_numpy and path in self._narrow_floats and leaf.dtype == np.float64:
                leaves[index], is_changed = rounded(leaf, self._narrow_floats[path], path), True
        if isinstance(outer, tuple):
            arrays = list(map(numbers_of_tensor, leaves))  # A batched policy's actions are tensors.
            if self._are_exact(structure, arrays, outer):
                return arrays
        leaves = self.validate(structure.pack(leaves) if is_changed else items, outer).leaves
        return map_flat(self.structure, as_plain_array, leaves)

    def _are_exact(self, structure: Structure, leaves: list[Array], outer: tuple[int]) -> bool:
        return (structure is self._last_structure or self._is_alike(structure)) and all(
            type(leaf) is np.ndarray
            and leaf.dtype == dtype
            and (leaf.shape[:1], leaf.shape[1:]) == (outer, shape)
            for leaf, (shape, dtype, _) in zip(leaves, self._expected)
        )

    def _is_alike(self, structure: Structure) -> bool:
        """Whether it has the spec's keys in the spec's order. If so, it is remembered."""
        if not are_alike(structure, self.structure):
            return False
        self._last_structure = structure
        return True
