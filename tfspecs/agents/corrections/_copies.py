"""Running one of TF-Agents' methods with other values for some of the object's attributes."""

from __future__ import annotations

from typing import TypeVar

from tfspecs._tensorflow import unconverted

_T = TypeVar("_T")


@unconverted
def copy_with(instance: _T, **attributes: object) -> _T:
    """A shallow copy for one call. No checkpoint tracks its new attributes."""
    copy = object.__new__(type(instance))
    vars(copy).update(vars(instance), **attributes)
    return copy
