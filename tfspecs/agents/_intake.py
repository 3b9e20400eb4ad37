"""The one rule by which buffers and observers take items."""

from __future__ import annotations

from typing import Any

from tfspecs._tf import unconverted
from tfspecs.checks._fit import Outer
from tfspecs.checks._gate import Admitted, gate_for
from tfspecs.specs._rows import add_axis


@unconverted
class Intake:
    """Checks a whole item by key, and casts only where no value can change."""

    def __init__(self, data_spec: Any, drop_extra_keys: bool) -> None:
        self.gate = gate_for(data_spec)
        self.structure = self.gate.structure._plain
        self._drop_extra_keys = drop_extra_keys

    def admit(self, items: Any, outer: Outer) -> Admitted:
        return self.gate.admit(items, outer, self._drop_extra_keys, cast=True)

    def as_batch(self, item: Any) -> Any:
        """An unbatched item as a batch of one."""
        return self.structure.pack(list(map(add_axis, self.admit(item, 0).leaves)))
