"""Casts that lose nothing, or only the last digits of a float."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._tf import is_tensor, tf
from tfspecs.checks import _elements, _runtime
from tfspecs.checks._fit import dtype_fits
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import Fault
from tfspecs.nest._paths import show
from tfspecs.specs._leaves import NUMPY, describe


class Caster:
    """Brings leaves to their specs' dtypes. One that it must not cast stays as it is.

    Attributes:
        faults: by path, the leaves with an element that the cast would change.
        assertions: ops for the casts whose elements are not known yet.
    """

    def __init__(self, may_round: bool) -> None:
        self._may_round = may_round
        self.faults: dict[Any, Fault] = {}
        self.assertions: list[Any] = []

    def __call__(self, pair: Pair) -> Pair:
        leaf, target = describe(pair.value), describe(pair.spec).dtype
        if leaf.scalar is not None and dtype_fits(leaf, target):
            return pair._replace(value=np.array(leaf.scalar, target.as_numpy_dtype))
        source = leaf.dtype
        if leaf.scalar is not None or source is None or not self._may_cast(source, target):
            return pair
        array = _elements.elements(pair.value)
        mask = _elements.survives_cast(array, source, target)
        if is_tensor(mask):
            if not np.can_cast(source.as_numpy_dtype, target.as_numpy_dtype) or (
                source.is_integer and target.is_floating and source.size == 8
            ):
                message = f"{show(pair.path)} does not fit in {target.name}"
                self.assertions.append(_runtime.element_assertion(mask, array, message))
        elif not np.all(mask):
            found = f"{source.name} {_elements.show_element(array, _elements.first_false(mask))}"
            hint = f"{target.name} cannot hold that value: rescale it, or declare a wider dtype"
            self.faults[pair.path] = Fault(pair.path, "dtype", target.name, found, hint)
            return pair
        is_numpy = isinstance(pair.value, NUMPY)
        return pair._replace(value=(_elements.cast if is_numpy else tf.cast)(pair.value, target))

    def _may_cast(self, source: Any, target: Any) -> bool:
        if source == target or not (target.is_floating or target.is_integer):
            return False
        if source.is_floating:
            return target.is_floating and (self._may_round or target.size > source.size)
        return source.is_integer

    def reworded(self, faults: list[Fault]) -> list[Fault]:
        """`faults`, with the element named for each cast that was refused."""
        return [self.faults.get(f.path, f) if f.kind == "dtype" else f for f in faults]
