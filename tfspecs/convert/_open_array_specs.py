"""TF-Agents' `BoundedArraySpec` with a dim of None, which its own class refuses."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_Bounded: Any = importlib.import_module("tf_agents.specs.array_spec").BoundedArraySpec


class BoundedArraySpec(_Bounded):
    """A dim of None is any size."""

    def __init__(
        self,
        shape: Iterable[int | None],
        dtype: object,
        minimum: ArrayLike | None = None,
        maximum: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        shape = tuple(shape)
        super().__init__([1 if n is None else n for n in shape], dtype, minimum, maximum, name)
        self._shape = shape

    def __reduce__(self) -> tuple[object, ...]:
        return BoundedArraySpec, (self.shape, self.dtype, self.minimum, self.maximum, self.name)

    def check_array(self, array: object) -> bool:
        if not isinstance(array, np.ndarray) or array.ndim != len(self.shape):
            return False
        return (
            array.dtype == self.dtype
            and all(size in (None, found) for size, found in zip(self.shape, array.shape))
            and bool(np.all((array >= self.minimum) & (array <= self.maximum)))
        )

    def replace(
        self,
        shape: Iterable[int | None] | None = None,
        dtype: object = None,
        minimum: ArrayLike | None = None,
        maximum: ArrayLike | None = None,
        name: str | None = None,
    ) -> BoundedArraySpec:
        given: Any = shape, dtype, minimum, maximum, name
        own: Any = self.shape, self.dtype, self.minimum, self.maximum, self.name
        return BoundedArraySpec(*(old if new is None else new for old, new in zip(own, given)))
