"""Checking one step in a microsecond, where its leaves are exactly what the spec says."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._types import Array, Nest
from tfspecs.nest._interface import are_alike, flatten_with_structure, map_flat
from tfspecs.replay._eager import as_plain_array
from tfspecs.replay._item_validator import ItemValidator
from tfspecs.specs._interface import Leaf, as_dtype

#: Every float dtype that has 16 bits or more holds the integers up to this one.
_SMALL_INTEGER = 256


def _scalar_ranges(leaf: Leaf) -> dict[type, tuple[float, float] | None]:
    """The classes of scalar that fit, each with the range that its values must lie in, if any."""
    dtype = as_dtype(leaf.dtype)
    if leaf.shape != () or not dtype.is_real or dtype.numpy.kind == "V":
        return {}
    ranges: dict[type, tuple[float, float] | None] = {dtype.as_numpy_dtype: None, bool: None}
    if dtype.is_integer:
        ranges[int] = dtype.limits
    elif dtype.is_floating and dtype.size > 1:
        ranges[float], ranges[int] = dtype.limits, (-_SMALL_INTEGER, _SMALL_INTEGER)
    return ranges


class StepValidator(ItemValidator):
    """Accepts nothing that `validate` would refuse, and leaves all else to it."""

    def __init__(self, specs: Nest, drop_extra_keys: bool) -> None:
        super().__init__(specs, drop_extra_keys)
        self._expected = [
            (leaf.shape, as_dtype(leaf.dtype).numpy, _scalar_ranges(leaf))
            for leaf in self.checker.described
        ]
        self.dtypes = [dtype for _, dtype, _ in self._expected]
        self._last_structure = self.structure

    def leaves_of_step(self, step: Nest) -> list[Any]:
        """Arrays, or scalars that NumPy assigns to an array of the spec's dtype as they are."""
        structure, leaves = flatten_with_structure(step)
        if structure is not self._last_structure:
            if not are_alike(structure, self.structure):
                return self.arrays(step, 0)
            self._last_structure = structure
        for leaf, (shape, dtype, ranges) in zip(leaves, self._expected):
            cls = type(leaf)
            if cls is np.ndarray:
                if leaf.shape != shape or leaf.dtype != dtype:
                    break
            elif cls not in ranges or (
                (limits := ranges[cls]) and not limits[0] <= leaf <= limits[1]
            ):
                break
        else:
            return leaves
        return self.arrays(step, 0)

    def arrays(self, items: Nest, outer: int | tuple[int]) -> list[Array]:
        """The leaves as plain arrays, with this number of outer dims or with these sizes."""
        leaves = self.validate(items, outer).leaves
        return map_flat(self.structure, as_plain_array, leaves)
