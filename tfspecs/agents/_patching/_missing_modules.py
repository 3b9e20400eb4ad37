"""Answering the import of a module that is not installed."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast


class MissingModules:
    """A finder that comes after Python's own, so a module that exists always wins."""

    def __init__(self) -> None:
        self._modules: dict[str, tuple[Callable[[], ModuleType], Callable[[], bool]]] = {}

    def add(self, name: str, load: Callable[[], ModuleType], only_if: Callable[[], bool]) -> None:
        self._modules[name] = load, only_if
        if self not in sys.meta_path:
            sys.meta_path.append(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules or not self._modules[name][1]():
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # Such as an editable install's.
        if any(getattr(finder, "find_spec", lambda *_: None)(name, path) for finder in later):
            return None
        return ModuleSpec(name, cast(Any, self))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # `import` gives what is there afterwards, so the module keeps its own name and spec.
        sys.modules[module.__name__] = self._modules[module.__name__][0]()


missing_modules = MissingModules()
