"""The one rule by which buffers take items."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tfspecs._tf import unconverted
from tfspecs.checks._fit import Outer
from tfspecs.checks._gate import Admitted, gate_for
from tfspecs.checks._report import SpecError
from tfspecs.nest._structure import scan
from tfspecs.specs._rows import add_axis


@unconverted
class Intake:
    """Checks a whole item by key, and casts only where no value can change."""

    def __init__(self, data_spec: Any, drop_extra_keys: bool) -> None:
        self.gate = gate_for(data_spec)
        self.structure = self.gate.structure._plain
        self._drop_extra_keys = drop_extra_keys

    def admit(self, items: Any, outer: Outer) -> Admitted:
        try:
            return self.gate.admit(items, outer, self._drop_extra_keys, cast=True)
        except SpecError:
            items = self._with_bools_as_numbers(items)
            if items is None:
                raise
        return self.gate.admit(items, outer, self._drop_extra_keys, cast=True)

    def _with_bools_as_numbers(self, items: object) -> object:
        """`items` with 0 and 1 for bools where a number is due, or None if there are none.

        TF-Agents' buffers store them so, and programs give `~done` as a discount.
        """
        dtypes = {
            path: leaf.dtype.as_numpy_dtype
            for path, leaf in zip(self.structure.paths, self.gate.described)
            if leaf.dtype.is_integer or leaf.dtype.is_floating
        }
        found, leaves = scan(items)
        numbers = [
            np.asarray(leaf, dtypes[path]) if path in dtypes and _holds_bools(leaf) else leaf
            for path, leaf in zip(found.paths, leaves)
        ]
        return None if all(map(operator.is_, numbers, leaves)) else found.pack(numbers)

    def as_batch(self, item: Any) -> Any:
        """An unbatched item as a batch of one."""
        return self.structure.pack(list(map(add_axis, self.admit(item, 0).leaves)))


def _holds_bools(leaf: object) -> bool:
    return isinstance(leaf, (bool, np.bool_, np.ndarray)) and np.asarray(leaf).dtype == bool
