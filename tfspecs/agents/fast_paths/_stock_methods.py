"""Noticing that a program has replaced a method that a fast path would skip."""

from __future__ import annotations

import operator

from tfspecs._tensorflow import unconverted


def _home_of(function: object) -> str:
    # `functools.wraps` copies `__module__`, but not the globals.
    return getattr(function, "__globals__", {}).get("__name__", "")


def is_stock(function: object) -> bool:
    """Whether it is a function of TF-Agents, corrected or not, and not a program's own."""
    if _home_of(function).startswith(
        ("tfspecs.agents.corrections.", "tfspecs.agents._whole_items")
    ):
        return is_stock(getattr(function, "__wrapped__", None))
    return _home_of(function).startswith("tf_agents.")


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
        is_known = _home_of(method).startswith(("tf_agents.", "tfspecs."))
        return is_known and method is getattr(self._base, name)


@unconverted
def attributes(instance: object) -> dict:
    """`vars(instance)`, without a call of the class's own `__getattribute__`."""
    return object.__getattribute__(instance, "__dict__")
