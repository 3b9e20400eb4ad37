"""Declares the patches that still have a function `patch(module, patcher)` and a table."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tfspecs.agents import error_hooks
from tfspecs.agents._options import options
from tfspecs.agents._patching import Patch, _registry
from tfspecs.agents._patching._patch import Change


class Patcher:
    def __init__(self, patch: Patch) -> None:
        self._patch = patch

    trace_policies = property(lambda self: options.trace_policies)
    is_active = property(lambda self: self._patch.is_active)

    def replace(self, owner: Any, name: str, make: Callable[[Any], object]) -> None:
        if made := self._patch._replace(name, make, False, owner):
            _registry._replacements.append(made)

    speed_up = replace

    def set(self, owner: object, name: str, value: object) -> None:
        self.replace(owner, name, lambda _: value)


def _run(patch: Patch, own: str, module: ModuleType) -> None:
    importlib.import_module(own).patch(module, Patcher(patch))


for _package in (error_hooks,):
    _patch = Patch(_package.__name__)
    for _target, _names in getattr(_package, "PATCHES", {}).items():
        for _name in _names:
            _make = functools.partial(_run, _patch, f"{_package.__name__}.{_name}")
            _patch.changes.append(Change(f"tf_agents.{_target}", _make))
