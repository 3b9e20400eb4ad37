"""Answering the import of a module that is not installed."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple, cast


class Provided(NamedTuple):
    """The arguments of `Patch.provide`."""

    load: Callable[[], ModuleType]
    only_if: Callable[[], bool]
    cached: bool


class MissingModules:
    """A finder that comes after Python's own, so a module that exists always wins."""

    def __init__(self) -> None:
        self._modules: dict[str, Provided] = {}

    def add(self, name: str, provided: Provided) -> None:
        self._modules[name] = provided
        if self not in sys.meta_path:
            sys.meta_path.append(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules or not self._modules[name].only_if():
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # Such as an editable install's.
        if any(getattr(finder, "find_spec", lambda *_: None)(name, path) for finder in later):
            return None
        return (ModuleSpec if self._modules[name].cached else _UncachedSpec)(name, cast(Any, self))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if not self._modules[name].cached and _is_imported_as_parent(name):
            # Python would look for the parent in `sys.modules`, and raise a KeyError.
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        # `import` gives what is there afterwards, so the module keeps its own name and spec.
        sys.modules[name] = self._modules[name].load()


class _UncachedSpec(ModuleSpec):
    """Takes its module out of `sys.modules`. Python clears `_initializing` when an import ends."""

    def __setattr__(self, attribute: str, value: object) -> None:
        super().__setattr__(attribute, value)
        if attribute == "_initializing" and not value:
            sys.modules.pop(self.name, None)


def _is_imported_as_parent(name: str) -> bool:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        if str(frame.f_locals.get("name")).startswith(f"{name}."):
            return True
        frame = frame.f_back
    return False


missing_modules = MissingModules()
