"""Splitting a call's arguments into those that have specs and the Python arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest


@unconverted
class Parameters:
    """The parameters of a function whose first `count` arguments have specs.

    Attributes:
        names: the names of the arguments that have specs.
        others: the parameters of the Python arguments, by name.
        float_defaults: the defaults of those that are floats.
    """

    def __init__(self, function_name: str, signature: inspect.Signature, count: int) -> None:
        self.function_name, self.signature = function_name, signature
        try:
            bound = signature.bind_partial(*range(count))
        except TypeError as error:
            raise TypeError(
                f"{function_name}() needs one spec for each argument, and got {count}: {error}"
            ) from None
        self.names: list[str] = []
        for name, value in bound.arguments.items():
            self.names += [f"{name}_{i}" for i in value] if isinstance(value, tuple) else [name]
        self._specified = [signature.parameters[name] for name in bound.arguments]
        self.others = {
            name: parameter
            for name, parameter in signature.parameters.items()
            if name not in bound.arguments
            and parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        }
        self.float_defaults = {
            name: float(parameter.default)
            for name, parameter in self.others.items()
            if isinstance(parameter.default, float)
        }
        self.requires_others = any(p.default is p.empty for p in self.others.values())

    def bind(
        self, args: Sequence[Nest], kwargs: Mapping[str, Nest]
    ) -> tuple[list[Nest], dict[str, Nest]]:
        """The arguments that have specs, in order and with their defaults, and the others."""
        try:
            given = self.signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{self.function_name}(): {error}") from None
        values: list[Nest] = []
        for parameter in self._specified:
            if parameter.kind is Parameter.VAR_POSITIONAL:
                values += given.pop(parameter.name, ())
            else:
                values.append(given.pop(parameter.name, parameter.default))
        others: dict[str, Nest] = {}
        for name, value in given.items():
            kind = self.signature.parameters[name].kind
            if kind is Parameter.VAR_POSITIONAL:
                values += value
            else:
                others.update(value if kind is Parameter.VAR_KEYWORD else {name: value})
        if len(values) != len(self.names):
            raise TypeError(
                f"{self.function_name}() takes the {len(self.names)} arguments that have specs"
            )
        return values, self.simplified(others)

    def simplified(self, others: dict[str, Nest]) -> dict[str, Nest]:
        """Python arguments in one spelling, so that calls that mean the same share a trace.

        A default is left out. The parameters with float defaults are all passed, or none is.
        """
        others = {name: value for name, value in others.items() if not self._omits(name, value)}
        if self.float_defaults.keys().isdisjoint(others):
            return others
        return {**self.float_defaults, **others}

    def _omits(self, name: str, value: object) -> bool:
        if name not in self.others or name in self.float_defaults:
            return False
        default = self.others[name].default
        value = value.item() if isinstance(value, np.generic) else value
        is_simple = type(value) is type(default) and isinstance(value, (int, str, bytes))
        return value is default or (is_simple and value == default)

    def call(
        self, function: Callable[..., Nest], values: Sequence[Nest], others: dict[str, Nest]
    ) -> Nest:
        """Calls `function` with what `bind` gave."""
        by_place = [p for p in self.others.values() if p.kind is Parameter.POSITIONAL_ONLY]
        extra = [others.pop(p.name, p.default) for p in by_place] if others else []
        return function(*values, *extra, **others)
