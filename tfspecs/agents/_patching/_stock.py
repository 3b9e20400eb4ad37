"""Telling TF-Agents' own functions, patched or not, from those that a program has put there."""

from __future__ import annotations

import operator
import weakref
from types import FunctionType

from tfspecs._tensorflow import unconverted

#: For each function that a patch has put in place, whether the one before it was stock.
_verdicts: weakref.WeakKeyDictionary[FunctionType, bool] = weakref.WeakKeyDictionary()


def note_replacement(original: object, replacement: object) -> None:
    function = _function_of(replacement)
    if isinstance(function, FunctionType):
        _verdicts[function] = is_stock(original)


def is_stock(value: object) -> bool:
    """Whether a function or a property is TF-Agents' own, under any patches of tfspecs."""
    function = _function_of(value)
    if not isinstance(function, FunctionType):
        return False
    if function in _verdicts:
        return _verdicts[function]
    # `functools.wraps` copies `__module__`, but not the globals.
    package = function.__globals__.get("__name__", "").partition(".")[0]
    # Their decorators, and the functions that TF-Agents imports from them.
    if package in ("decorator", "gin", "tensorflow", "tensorflow_probability"):
        return is_stock(function.__wrapped__) if hasattr(function, "__wrapped__") else True
    return package == "tf_agents"


def is_programs_own(value: object) -> bool:
    """Whether it is a function, a property or a mock that is not stock."""
    return callable(_function_of(value)) and not isinstance(value, type) and not is_stock(value)


def _function_of(value: object) -> object:
    return value.fget if isinstance(value, property) else value


@unconverted
class StockMethods:
    """Some methods of one of TF-Agents' classes.

    A subclass's override, an instance attribute and a mock on the class all count as replacements.
    The patches of tfspecs do not.
    """

    def __init__(self, base: type, *names: str) -> None:
        self._base = base
        self._names = frozenset(names)
        self._look_up = operator.attrgetter(*names)
        self._approved: object = None

    def are_used_by(self, instance: object) -> bool:
        cls = type(instance)
        try:
            methods = self._look_up(cls)
        except AttributeError:
            return False
        if methods != self._approved:
            if not all(self._is_stock(cls, name) for name in self._names):
                return False
            self._approved = methods
        return not cls.__dictoffset__ or attributes(instance).keys().isdisjoint(self._names)

    def _is_stock(self, cls: type, name: str) -> bool:
        method = getattr(cls, name)
        return is_stock(method) and method is getattr(self._base, name)


@unconverted
def attributes(instance: object) -> dict:
    """`vars(instance)`, without a call of the class's own `__getattribute__`."""
    return object.__getattribute__(instance, "__dict__")
