"""A Python float whose value is not known while an export is traced."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn

from tfspecs._tensorflow import tf, unconverted, when_loaded
from tfspecs._types import Tensor


@unconverted
class AnyFloat:
    """It gives the numbers that the float would, or it fails.

    Arithmetic with Python numbers stays in float64. As with a float, the result is rounded only
    where it meets a tensor, to that tensor's dtype.
    """

    __array_ufunc__ = None  # NumPy must not make an array of it.
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that a body takes the same branch at `isinstance(value, float)`."""
        return float

    def __repr__(self) -> str:
        return "<any float>"

    def _unknown(self, *_: object) -> NoReturn:
        raise TypeError("the value of this float is not known yet")

    __bool__ = __format__ = __str__ = _unknown

    def __neg__(self) -> AnyFloat:
        return AnyFloat(-self.tensor)

    def __abs__(self) -> AnyFloat:
        return AnyFloat(tf.abs(self.tensor))


def _method(operation: Callable[[Any, Any], Tensor], is_reflected: bool) -> Callable[..., object]:
    @unconverted
    def method(self: AnyFloat, other: Any) -> object:
        if type(other) is AnyFloat:
            other = other.tensor
        elif type(other) in (bool, int, float):
            other = tf.constant(float(other), tf.float64)
        elif tf.is_tensor(other) or isinstance(other, (str, type(None))):
            return NotImplemented
        else:
            raise TypeError(f"the value of this float is not known yet, for a {type(other)}")
        result = operation(other, self.tensor) if is_reflected else operation(self.tensor, other)
        return result if result.dtype == tf.bool else AnyFloat(result)

    return method


for _name in ("add", "sub", "mul", "truediv", "pow"):
    setattr(AnyFloat, f"__{_name}__", _method(getattr(operator, _name), False))
    setattr(AnyFloat, f"__r{_name}__", _method(getattr(operator, _name), True))
for _name in ("lt", "le", "eq", "ne", "ge", "gt"):
    setattr(AnyFloat, f"__{_name}__", _method(getattr(operator, _name), False))


def _as_tensor(value: AnyFloat, dtype: Any = None, name: object = None, **_: object) -> Tensor:
    if dtype is not None and not (dtype.is_floating or dtype.is_complex):
        raise TypeError(f"a float is no {dtype.name}")
    return tf.cast(value.tensor, dtype or tf.float32)


when_loaded(lambda: tf.register_tensor_conversion_function(AnyFloat, _as_tensor))
