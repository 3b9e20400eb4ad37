"""Checking and casting the items that are added to a replay buffer."""

from __future__ import annotations

import operator

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.checks import SpecError
from tfspecs.checks._cast import CastPolicy
from tfspecs.checks._checker import Validated, checker_for
from tfspecs.checks._fit import Outer
from tfspecs.nest._structure import flatten_with_structure, without_wrappers
from tfspecs.specs._outer_axes import add_axis


@unconverted
class ItemValidator:
    """Checks a whole item by key, and casts only where no value can change.

    A single float64 number is rounded, as a Python float is.
    """

    def __init__(self, data_spec: Nest, drop_extra_keys: bool) -> None:
        self.checker = checker_for(data_spec)
        self.structure = without_wrappers(self.checker.structure)
        self._drop_extra_keys = drop_extra_keys

    def validate(self, items: Nest, outer: Outer) -> Validated:
        try:
            return self.checker.validate(
                items, outer, self._drop_extra_keys, cast=CastPolicy.FOR_STORAGE
            )
        except SpecError:
            items = self._with_bools_as_numbers(items)
            if items is None:
                raise
        return self.checker.validate(
            items, outer, self._drop_extra_keys, cast=CastPolicy.FOR_STORAGE
        )

    def _with_bools_as_numbers(self, items: object) -> object:
        """`items` with 0 and 1 for bools whose spec is numeric, or None if it has no such bool.

        TF-Agents' buffers store bools as numbers, and programs give `~done` as a discount.
        """
        dtypes = {
            path: leaf.dtype.as_numpy_dtype
            for path, leaf in zip(self.structure.paths, self.checker.described)
            if leaf.dtype and (leaf.dtype.is_integer or leaf.dtype.is_floating)
        }
        structure, leaves = flatten_with_structure(items)
        numbers = [
            np.asarray(leaf, dtypes[path]) if path in dtypes and _holds_bools(leaf) else leaf
            for path, leaf in zip(structure.paths, leaves)
        ]
        return None if all(map(operator.is_, numbers, leaves)) else structure.pack(numbers)

    def as_batch(self, item: Nest) -> Nest:
        """An unbatched item as a batch of one."""
        return self.structure.pack(list(map(add_axis, self.validate(item, 0).leaves)))


def _holds_bools(leaf: object) -> bool:
    return isinstance(leaf, (bool, np.bool_, np.ndarray)) and np.asarray(leaf).dtype == bool
