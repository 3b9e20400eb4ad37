"""Arithmetic on a spec's bounds does not wrap, in TF-Agents or in a program's own code.

In NumPy 2, `maximum - minimum + 1` is 0 for a uint8 spec from 0 to 255, and a sum of float32 bounds
and a Python number is rounded to float32. NumPy 1 did both in 64 bits, though only for scalar
bounds. So the `minimum` and `maximum` of TF-Agents' specs are given as `Bound`s.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs._import_hooks import when_imported
from tfspecs._tensorflow import unconverted
from tfspecs.agents.compat._numpy import is_numpy2, widen
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy computes maximum - minimum + 1 in the spec's dtype, which gives 0 for 0 to 255"

_WIDENS_SCALARS = is_numpy2()
_CAN_WRAP = (np.add, np.subtract, np.multiply, np.negative, np.absolute)


@unconverted
class Bound(np.ndarray):
    """An array of the spec's dtype. With another array or a tensor it is a plain one.

    With only Python numbers and other bounds, integers get a wider dtype where theirs would wrap,
    and a scalar follows NumPy 1.
    """

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = list(map(_plain, inputs))
        if "out" in options:
            given = options["out"]
            result = getattr(ufunc, method)(*plain, **{**options, "out": tuple(map(_plain, given))})
            return given[0] if len(given) == 1 and given[0] is not None else result
        numbers = [value for value in inputs if type(value) is not Bound]
        if not all(type(number) in (int, float) for number in numbers):
            return getattr(ufunc, method)(*plain, **options)
        if numbers and _WIDENS_SCALARS and not any(map(np.ndim, plain)):
            plain = list(map(widen, plain))
        elif method == "__call__" and ufunc in _CAN_WRAP and not options:
            plain = _wide_enough(ufunc, plain)
        return _as_bound(getattr(ufunc, method)(*plain, **options))

    def __getitem__(self, index: Any) -> Any:
        return _as_bound(_plain(self)[index])

    def __hash__(self) -> int:  # type: ignore[override]
        """A sum of scalar bounds would otherwise be a NumPy scalar, which can be a key."""
        return hash(_plain(self)[()])

    def __repr__(self) -> str:
        return repr(_plain(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _plain(self).__reduce_ex__(protocol)


def is_needed() -> bool:
    return True


def apply() -> None:
    when_imported("tf_agents.specs.array_spec", functools.partial(_use_bounds, "BoundedArraySpec"))
    when_imported(
        "tf_agents.specs.tensor_spec", functools.partial(_use_bounds, "BoundedTensorSpec")
    )
    # In `num_values`, `np.broadcast_to` would give plain arrays.
    pattern = r"(np\.broadcast_to\(self\.m..imum, shape=self\.shape)"
    edit("tf_agents.specs.array_spec", pattern, r"\1, subok=True")


def _use_bounds(class_name: str, module: ModuleType) -> None:
    cls = getattr(module, class_name)
    for name in ("minimum", "maximum"):
        setattr(cls, name, _giving_bound(getattr(cls, name).fget))


def _giving_bound(read: Callable[[object], object]) -> property:
    return property(unconverted(lambda spec: _as_bound(read(spec))), doc=read.__doc__)


def _as_bound(value: Any) -> Any:
    """A `Bound` only where that changes something: few values go past the limits of int32."""
    dtype = getattr(value, "dtype", None)
    if dtype is None or dtype.kind not in "iuf" or dtype.itemsize > 4:
        return value
    is_small_integer = dtype.kind != "f" and dtype.itemsize <= 2
    if is_small_integer or (_WIDENS_SCALARS and not value.ndim):
        return np.asarray(value).view(Bound)
    return value


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if type(value) is Bound else value


def _wide_enough(ufunc: Any, inputs: list[Any]) -> list[Any]:
    """The inputs, as int64 if they are integers and the result would not fit their dtype."""
    arrays = list(map(np.asarray, inputs))
    if not all(array.dtype.kind in "iu" for array in arrays):
        return inputs
    wide = [array.astype(np.int64) for array in arrays]
    limits = np.iinfo(np.result_type(*(x.dtype for x in inputs if type(x) is not int)))
    values = [ufunc(*wide), *wide]
    return inputs if all(((limits.min <= x) & (x <= limits.max)).all() for x in values) else wide
