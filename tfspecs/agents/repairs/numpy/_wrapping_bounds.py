"""A program's own sums of a spec's integer bounds do not wrap.

`spec.maximum - spec.minimum + 1` is 0 for a uint8 spec from 0 to 255: on NumPy 2 always, and on
NumPy 1 for bounds with dims. So TF-Agents' specs give such bounds in a subclass, whose sums get a
wider dtype where they would wrap. All other results are NumPy's own.

This cannot replace `bounds_arithmetic`, which also gives TF-Agents' sums their dtypes of NumPy 1.
In a program's code, such a 64-bit scalar would turn each float32 array that it meets into float64.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs.agents._patching import Patch

_patch = Patch(
    __name__, reason="a program's own spec.maximum + 1 is 0 for a uint8 spec from 0 to 255"
)

_CAN_WRAP = (np.add, np.subtract, np.multiply, np.negative)
_LARGE = 2**30


@unconverted
class _Array(np.ndarray):
    """A bound, or a result with dims. With an array that is no bound, it is a plain one."""

    @staticmethod
    def of(bound: object) -> object:
        return _as_bound(bound)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            given = options["out"]
            options["out"] = tuple(map(_plain, given))
            result = getattr(ufunc, method)(*map(_plain, inputs), **options)
            return given[0] if len(given) == 1 and given[0] is not None else result
        if not all(map(_is_bound_or_int, inputs)):
            return getattr(ufunc, method)(*map(_plain, inputs), **options)
        if method == "__call__" and ufunc in _CAN_WRAP and not options:
            return _without_wrapping(ufunc, *inputs)
        return _as_bound(getattr(ufunc, method)(*map(_plain, inputs), **options))

    def __getitem__(self, index: Any) -> Any:
        return _as_bound(_plain(self)[index])

    def __repr__(self) -> str:
        return repr(_plain(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _plain(self).__reduce_ex__(protocol)


def _scalar_class(base: Any) -> type:
    """The class for results that NumPy gives as scalars of `base`."""

    def operator(name: str, ufunc: Any, is_reflected: bool = False) -> Callable[..., object]:
        def method(self: object, *other: object) -> object:
            if not all(map(_is_bound_or_int, other)):
                return getattr(_plain(self), name)(*other)
            return _without_wrapping(ufunc, *((*other, self) if is_reflected else (self, *other)))

        return unconverted(method)

    methods = {"__neg__": operator("__neg__", np.negative), "__repr__": lambda x: repr(_plain(x))}
    for name, ufunc in {"add": np.add, "sub": np.subtract, "mul": np.multiply}.items():
        methods[f"__{name}__"] = operator(f"__{name}__", ufunc)
        methods[f"__r{name}__"] = operator(f"__r{name}__", ufunc, is_reflected=True)
    return type(base.__name__, (base,), methods)


_SCALARS = {
    np.dtype(base): _scalar_class(base)
    for base in (np.int8, np.uint8, np.int16, np.uint16, np.int32)
}
_CLASSES = frozenset([_Array, *_SCALARS.values()])


# TF-Agents' `BoundedTensorSpec` is defined inside TensorFlow, which does not export it.
for _module in ("tf_agents.specs.array_spec", "tensorflow.python.framework.tensor"):
    _patch.edit(_module, r"(?m)(?<=return )(self\._m..imum)$", r"{helper}.of(\1)", _Array)


def _as_bound(value: Any) -> Any:
    """One of our classes for an integer of 8 or 16 bits, or for an int32 near its limits."""
    dtype: Any = getattr(value, "dtype", None)
    if dtype not in _SCALARS or (dtype.itemsize == 4 and (value.ndim or abs(int(value)) < _LARGE)):
        return value
    return value.view(_Array) if isinstance(value, np.ndarray) else _SCALARS[dtype](value)


def _is_bound_or_int(value: object) -> bool:
    if type(value) in _CLASSES:
        return True
    if isinstance(value, np.ndarray):  # The smaller bound of an int32 spec is a plain array.
        return not value.ndim and value.dtype == np.int32
    return type(value) is int and abs(value) < 2**31


def _plain(value: Any) -> Any:
    if type(value) is _Array:
        return value.view(np.ndarray)
    return value.dtype.type(int(value)) if type(value) in _CLASSES else value


def _without_wrapping(ufunc: Any, *inputs: Any) -> Any:
    """NumPy's result if that is right, and otherwise the right one in the narrowest dtype."""
    plain = list(map(_plain, inputs))
    exact = ufunc(*(np.asarray(value, np.int64) for value in plain))
    try:
        if np.array_equal(result := ufunc(*plain), exact):
            return _as_bound(result)
    except OverflowError:  # NumPy 2 refuses a Python integer that the dtype cannot hold.
        pass
    narrower = (exact.astype(dtype) for dtype in (np.int16, np.int32))
    return _as_bound(next((x for x in narrower if np.array_equal(x, exact)), exact))
