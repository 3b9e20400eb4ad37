"""Nests of `tf.distribute`'s per-replica values, as a distributed dataset yields them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from tfspecs._tensorflow import classes, unconverted
from tfspecs._types import Nest
from tfspecs.nest import map_structure
from tfspecs.specs._array_spec import ArraySpec

_F = TypeVar("_F", bound=Callable[..., Any])


class _Distributed(Exception):
    """Tells `per_replica` to start again, once for each replica."""

    def __init__(self, example: object) -> None:
        super().__init__("per-replica values cannot be used here: call this in strategy.run")
        self.example: Any = example


def _is_per_replica(value: object) -> bool:
    return isinstance(value, classes.DistributedValues) and not isinstance(value, classes.Variable)


def divert_per_replica(value: object) -> None:
    """If `value` is per-replica, makes the calling `per_replica` function run on each part."""
    if _is_per_replica(value):
        raise _Distributed(value)


def per_replica(function: _F, combine: Callable[[list[Nest]], object] | None = None) -> _F:
    """Lets `function` take per-replica leaves, at no cost to other calls.

    It then runs on each replica's part. The results are regrouped leaf by leaf, or
    given to `combine`.
    """

    @functools.wraps(function)
    def wrapper(*args: object, **kwargs: object) -> object:
        try:
            return function(*args, **kwargs)
        except _Distributed as signal:
            example = signal.example
        results = []
        for index in range(len(example.values)):
            own_args, own_kwargs = map_structure(functools.partial(_part, index), (args, kwargs))
            results.append(function(*own_args, **own_kwargs))
        if combine is not None:
            return combine(results)
        return map_structure(functools.partial(_regroup, type(example)), *results)

    return unconverted(wrapper)  # type: ignore[return-value]


def _part(index: int, leaf: Any) -> object:
    return leaf.values[index] if _is_per_replica(leaf) else leaf


def _regroup(cls: type, *parts: object) -> object:
    is_plain = isinstance(parts[0], (int, str, classes.TypeSpec, ArraySpec)) or parts[0] is None
    return parts[0] if is_plain and all(part == parts[0] for part in parts) else cls(parts)
