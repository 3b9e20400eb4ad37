"""A Python float whose value is not known, in a trace that serves all its values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from tfspecs._tensorflow import tf, unconverted, when_loaded
from tfspecs._types import Tensor
from tfspecs.specs._dense_math import assertion

#: A function and the formulas of its operands. Or "argument" and an index, or "number" and a float.
Formula = tuple[Any, ...]
#: The outcome of each comparison that a body has made, in order.
Outcomes = dict[Formula, bool]

_MOST_COMPARISONS = 4


def evaluate(formula: Formula, arguments: Sequence[Any]) -> Tensor:
    operation, *operands = formula
    if operation == "argument":
        return arguments[operands[0]]
    if operation == "number":
        return tf.constant(operands[0], tf.float64)
    return operation(*(evaluate(operand, arguments) for operand in operands))


@unconverted
class AnyFloat:
    """It gives the numbers that the float would, or it fails.

    Arithmetic with Python numbers stays in float64. As with a float, the result is rounded only
    where it meets a tensor, to that tensor's dtype.

    A comparison gives a bool: the one in `outcomes`, or else False, which is added there. So a
    trace holds only for those outcomes.
    """

    __array_ufunc__ = None  # NumPy must not make an array of it.
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, tensor: Tensor, formula: Formula, outcomes: Outcomes) -> None:
        self.tensor, self.formula, self.outcomes = tensor, formula, outcomes

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that a body takes the same branch at `isinstance(value, float)`."""
        return float

    def __repr__(self) -> str:
        return "<any float>"

    def _unknown(self, *_: object) -> NoReturn:
        """A body may catch the TypeError of `float(value)`, and go on with another number."""
        raise RuntimeError("the value of this float is not known yet")

    __float__ = __format__ = __str__ = _unknown

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> AnyFloat:
        return AnyFloat(-self.tensor, (operator.neg, self.formula), self.outcomes)

    def __abs__(self) -> AnyFloat:
        return AnyFloat(tf.abs(self.tensor), (abs, self.formula), self.outcomes)


def _method(operation: Callable[[Any, Any], Tensor], is_reflected: bool) -> Callable[..., object]:
    @unconverted
    def method(self: AnyFloat, other: Any) -> object:
        if type(other) in (bool, int, float):
            number = "number", float(other)
            other = AnyFloat(evaluate(number, ()), number, self.outcomes)
        elif tf.is_tensor(other) or isinstance(other, (str, type(None))):
            return NotImplemented
        elif type(other) is not AnyFloat or other.outcomes is not self.outcomes:
            self._unknown()
        left, right = (other, self) if is_reflected else (self, other)
        result = operation(left.tensor, right.tensor)
        formula = operation, left.formula, right.formula
        if result.dtype != tf.bool:
            return AnyFloat(result, formula, self.outcomes)
        if formula not in self.outcomes and len(self.outcomes) >= _MOST_COMPARISONS:
            self._unknown()
        return self.outcomes.setdefault(formula, False)

    return method


def _divided(dividend: Any, divisor: Tensor) -> Tensor:
    with tf.control_dependencies([assertion(tf.not_equal(divisor, 0), "float division by zero")]):
        return dividend / divisor


for _name in ("add", "sub", "mul", "truediv", "pow"):
    _operation = _divided if _name == "truediv" else getattr(operator, _name)
    setattr(AnyFloat, f"__{_name}__", _method(_operation, False))
    setattr(AnyFloat, f"__r{_name}__", _method(_operation, True))
for _name in ("lt", "le", "eq", "ne", "ge", "gt"):
    setattr(AnyFloat, f"__{_name}__", _method(getattr(operator, _name), False))


def _as_tensor(value: AnyFloat, dtype: Any = None, name: object = None, **_: object) -> Tensor:
    if dtype is not None and not (dtype.is_floating or dtype.is_complex):
        raise TypeError(f"a float is no {dtype.name}")
    return tf.cast(value.tensor, dtype or tf.float32)


when_loaded(lambda: tf.register_tensor_conversion_function(AnyFloat, _as_tensor))
