"""The values of a space for each environment of a vector, as arrays of its specs, and back."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfspecs._types import Nest, Path
from tfspecs.agents._gymnasium._base import import_gymnasium
from tfspecs.agents._gymnasium._space_values import SpaceValues
from tfspecs.checks import Fault, SpecError
from tfspecs.checks._report import report_error, single_fault
from tfspecs.convert._codec import is_listing
from tfspecs.convert._registry import registration_for
from tfspecs.nest import map_structure
from tfspecs.nest._kinds import kind_of


class BatchValues:
    """`SpaceValues` for a batch. An error names the environment.

    Args:
        name: what the values are called in an error.
        space: the space of one environment.
        size: the number of environments.
    """

    def __init__(self, name: str, space: Any, size: int) -> None:
        self._name, self._space, self._size = name, space, size
        self._one = SpaceValues(name, space)
        self.specs = self._one.specs
        self._layout = _layout(space)
        self._whole = self._whole_batch()

    def _whole_batch(self) -> SpaceValues | None:
        """What converts all rows at once, if that gives the same as converting each."""
        if not (self._one.is_plain and all(map(_is_array_space, _leaves(self._space)))):
            return None
        batched = import_gymnasium().vector.utils.batch_space(self._space, self._size)
        # A batch may be of another class than its rows, and either class may be registered.
        if any(map(registration_for, [*_leaves(self._space), *_leaves(batched)])):
            return None
        return SpaceValues(self._name, batched)

    def for_agent(self, values: Nest) -> Nest:
        """A batch of Gymnasium's as a nest of new arrays."""
        if self._whole is not None:
            with contextlib.suppress(SpecError):
                return self._whole.for_agent(values)
        return stacked(self._by_row(self._one.for_agent, self._layout, values))

    def for_environment(self, values: Nest) -> Nest:
        """A copy of `values`, in the form of Gymnasium's batches."""
        if self._whole is not None:
            with contextlib.suppress(SpecError):
                return self._whole.for_environment(values)
        utils = import_gymnasium().vector.utils
        rows = self._by_row(self._one.for_environment, self.specs, values)
        return utils.concatenate(
            self._space, rows, utils.create_empty_array(self._space, self._size)
        )

    def checked_row(self, value: Nest, index: int) -> Nest:
        """The value of one environment, in a form that Gymnasium batches with no change."""
        if self._whole is None:
            self._converted(self._one.for_agent, value, index)
            return value
        space = self._space
        if type(value) is np.ndarray and value.shape == space.shape and value.dtype == space.dtype:
            return value
        return self._converted(self._one.for_environment, value, index)

    def _by_row(self, convert: Callable[[Nest], Nest], layout: Nest, values: Nest) -> list[Nest]:
        return [
            self._converted(convert, self._row(layout, values, index, ()), index)
            for index in range(self._size)
        ]

    def _converted(self, convert: Callable[[Nest], Nest], value: Nest, index: int) -> Nest:
        try:
            return convert(value)
        except SpecError as error:
            raise report_error(error.report, misfit(self._name, index)) from None

    def _row(self, layout: Nest, values: Nest, index: int, path: Path) -> Nest:
        """One row of a batch, which has its rows at each leaf of `layout`.

        A wrong container is left for the check of that row to name.
        """
        kind = kind_of(layout)
        if kind is None and not isinstance(values, Mapping):
            return self._leaf_row(values, index, path)
        keys, children, _ = kind.split(layout) if kind else ((), (), None)
        if isinstance(values, Mapping):
            values = dict(values)
        elif isinstance(keys, range) and (isinstance(values, tuple) or is_listing(values)):
            values = tuple(values)
        given = kind_of(values)
        if given is None:
            return values
        inner = dict(zip(keys, children))
        names, parts, meta = given.split(values)
        rows = [
            self._row(inner.get(name), part, index, (*path, name))
            if name in inner or kind is None
            else part
            for name, part in zip(names, parts)
        ]
        return given.build(names, rows, meta)

    def _leaf_row(self, values: Nest, index: int, path: Path) -> Nest:
        rows = values if isinstance(values, (tuple, list)) else np.asarray(values)
        count = len(rows) if getattr(rows, "ndim", 1) else None
        if count != self._size:
            found = "no batch dim" if count is None else f"a batch of {count}"
            hint = "each leaf needs one row for each environment"
            fault = Fault(path, "outer", f"a batch of {self._size}", found, hint)
            raise single_fault(f"The {self._name} does not fit the vector:", fault)
        return rows[index]


def misfit(name: str, index: int) -> str:
    return f"The {name} of environment {index} does not fit its space"


def stacked(rows: list[Nest]) -> Nest:
    return map_structure(lambda *leaves: np.stack(leaves), *rows)


def leaf_spaces(space: Any, path: Path = ()) -> dict[Path, Any]:
    """The spaces inside any `Dict` and `Tuple`, by path."""
    spaces = import_gymnasium().spaces
    if not isinstance(space, (spaces.Dict, spaces.Tuple)):
        return {path: space}
    found = {}
    for key in space.spaces if isinstance(space, spaces.Dict) else range(len(space)):
        found.update(leaf_spaces(space[key], (*path, key)))
    return found


def _leaves(space: object) -> list[object]:
    return list(leaf_spaces(space).values())


def _layout(space: Any) -> Nest:
    """The containers of Gymnasium's batches. Any other space is a leaf, whatever its specs."""
    spaces = import_gymnasium().spaces
    if isinstance(space, spaces.Dict):
        return {key: _layout(inner) for key, inner in space.spaces.items()}
    return tuple(map(_layout, space.spaces)) if isinstance(space, spaces.Tuple) else None


def _is_array_space(space: object) -> bool:
    """Whether a batch of its values is one array. A subclass may have its own conversion."""
    spaces = import_gymnasium().spaces
    return type(space) in (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
