"""Chosen keys of Gymnasium's `info`, as part of the observation."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from tfspecs._types import Nest
from tfspecs.agents._gymnasium._base import import_gymnasium
from tfspecs.agents._gymnasium._space_values import SpaceValues
from tfspecs.checks import Fault, SpecError
from tfspecs.checks._report import report_error, single_fault
from tfspecs.convert import to_gymnasium_space
from tfspecs.nest._paths import shorten

_OBSERVATION = "observation"


class InfoKeys:
    """Takes the chosen keys from each `info`, and checks them.

    Args:
        keys: the keys, or a mapping from each to its space or spec.
        reset: resets the environment and gives its `info`. It is called if a space is not given.
    """

    def __init__(self, keys: Iterable[str], reset: Callable[[], Mapping[str, object]]) -> None:
        names = [keys] if isinstance(keys, str) else list(keys)
        given = {key: keys[key] if isinstance(keys, Mapping) else None for key in names}
        if _OBSERVATION in given:
            raise ValueError(f"info_keys cannot have {_OBSERVATION!r}: the observation goes there")
        spaces = import_gymnasium().spaces
        info = reset() if any(space is None for space in given.values()) else {}
        for key, space in given.items():
            if space is None:
                given[key] = _space_of(_entry(info, key, "The info of the first reset"), (key,))
            elif not isinstance(space, spaces.Space):
                given[key] = to_gymnasium_space(space)
        self._keys = list(given)
        self._values = SpaceValues("info", spaces.Dict(given))

    def specs_with(self, observation_specs: Nest) -> Nest:
        return joined(observation_specs, self._values.specs)

    def of(self, info: Mapping[str, object], index: int | None = None) -> Nest:
        """New arrays for the chosen keys. An error names the environment at `index`."""
        name = "The info" if index is None else f"The info of environment {index}"
        chosen = {key: _entry(info, key, name) for key in self._keys}
        try:
            return self._values.for_agent(chosen)
        except SpecError as error:
            lead = f"{name} does not fit its spec (info_keys={{key: spec}} sets another)"
            raise report_error(error.report, lead) from None

    def are_in(self, info: Mapping[str, object]) -> bool:
        return all(key in info for key in self._keys)

    def row(self, infos: Nest, index: int) -> Mapping[str, object]:
        """What `of` needs of one environment's part of a vector's `info`."""
        if not isinstance(infos, Mapping):
            return infos[index]
        row = info_row(infos, index, self._keys)
        return row if self.are_in(row) else info_row(infos, index)


def joined(observation: Nest, chosen: Mapping[str, Nest]) -> Nest:
    return {_OBSERVATION: observation, **chosen}


def info_row(infos: Nest, index: int, keys: Iterable[str] | None = None) -> Mapping[str, object]:
    """One environment's part of a vector's `info`, in which `_key` says which rows have `key`."""
    if not isinstance(infos, Mapping):  # `DictInfoToList` has split it.
        return infos[index]
    if keys is None:
        masks = {f"_{key}" for key in infos}
        keys = [key for key in infos if key not in masks]
    row = {}
    for key in keys:
        mask = infos.get(f"_{key}")
        if key in infos and (mask is None or mask[index]):
            value = infos[key]
            row[key] = info_row(value, index) if isinstance(value, Mapping) else value[index]
    return row


def _entry(info: Mapping[str, object], key: str, name: str) -> object:
    if key in info:
        return info[key]
    hint = f"each reset and each step must give it. This info has {shorten(repr(list(info)), 200)}"
    fault = Fault((key,), "missing", "a value", "nothing", hint)
    raise single_fault(f"{name} lacks one of info_keys:", fault)


def _space_of(value: object, path: tuple[str, ...]) -> Any:
    """The widest space of values with the form of this one."""
    spaces = import_gymnasium().spaces
    if isinstance(value, Mapping):
        return spaces.Dict({key: _space_of(inner, (*path, key)) for key, inner in value.items()})
    if isinstance(value, str):
        return spaces.Text(sys.maxsize, min_length=0)
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        hint = "a wrapper can turn it into an array"
        fault = Fault(path, "dtype", "numbers, text or a dict of them", repr(value), hint)
        raise single_fault("The info of the first reset has a value with no spec:", fault)
    if array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        return spaces.Box(limits.min, limits.max, array.shape, array.dtype)
    low, high = (0, 1) if array.dtype.kind == "b" else (-np.inf, np.inf)
    return spaces.Box(low, high, array.shape, array.dtype)
