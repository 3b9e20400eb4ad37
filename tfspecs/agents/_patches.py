"""Replacing methods and functions inside TF-Agents, and putting them back.

Classes are never replaced: TF-Agents writes `super(Class, self)`, and programs subclass them,
pickle them and configure them with gin. A module is patched when it is imported, so a program
pays nothing for the parts that it does not use.

Each module of `corrections`, `fast_paths` and `error_hooks` has a function
`patch(module, patcher)`. Its package's `PATCHES` says which module of TF-Agents it is for.
"""

from __future__ import annotations

import functools
import importlib
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tfspecs._import_hooks import when_imported
from tfspecs.agents import corrections, error_hooks, fast_paths
from tfspecs.agents.fast_paths._stock_methods import is_stock

#: They are applied in this order. So for one method, each wraps those before it.
_PACKAGES = (corrections, fast_paths, error_hooks)
_INHERITED = object()


class Patcher:
    """Makes the changes of one `install`, and remembers them.

    Attributes:
        trace_policies: the argument of `install`. Read it at each use, since it can change.
        is_active: False after `uninstall`, for a replacement that a program still holds.
    """

    def __init__(self) -> None:
        self.trace_policies = False
        self.is_active = True
        self._changes: list[tuple[object, str, object, object]] = []
        self._patched: set[str] = set()

    def replace(self, owner: object, name: str, make: Callable[[Any], Callable[..., Any]]) -> None:
        """Replaces a function of a class or a module with `make(original)`, under its name."""
        original = getattr(owner, name)
        replacement = make(original)
        # AutoGraph must treat it as its own mark says, and not as the original's does.
        own = dict(vars(replacement))
        functools.update_wrapper(replacement, original, updated=())
        vars(replacement).update(own)
        self.set(owner, name, replacement)

    def speed_up(self, owner: object, name: str, make: Callable[[Any], Callable[..., Any]]) -> None:
        """`replace`, if the function is TF-Agents' own, corrected or not. A program's stays."""
        if is_stock(getattr(owner, name)):
            self.replace(owner, name, make)

    def set(self, owner: object, name: str, value: object) -> None:
        """Sets any attribute of a class or a module."""
        self._changes.append((owner, name, vars(owner).get(name, _INHERITED), value))
        setattr(owner, name, value)

    def _patch(self, name: str, module: ModuleType) -> None:
        with _lock:
            if not self.is_active or name in self._patched:
                return
            self._patched.add(name)
        for package in _PACKAGES:
            for own in package.PATCHES.get(name, ()):
                importlib.import_module(f"{package.__name__}.{own}").patch(module, self)

    def _undo(self) -> None:
        self.is_active = False
        for owner, name, before, value in reversed(self._changes):
            if vars(owner).get(name) is not value:
                continue  # The program has put something of its own there since.
            if before is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, before)


_lock = threading.RLock()
_current: Patcher | None = None
#: The modules that have a hook waiting for their import.
_awaited: set[str] = set()


def apply(trace_policies: bool = False) -> None:
    """Patches the modules that are imported, and the others when they are."""
    global _current
    with _lock:
        _current = _current or Patcher()
        _current.trace_policies = trace_policies
    for name in dict.fromkeys(name for package in _PACKAGES for name in package.PATCHES):
        if name not in _awaited or sys.modules.get(f"tf_agents.{name}") is not None:
            _awaited.add(name)
            when_imported(f"tf_agents.{name}", functools.partial(_on_import, name))


def _on_import(name: str, module: ModuleType) -> None:
    _awaited.discard(name)
    if (patcher := _current) is not None:
        patcher._patch(name, module)


def undo() -> None:
    global _current
    with _lock:
        if _current is not None:
            _current._undo()
        _current = None
