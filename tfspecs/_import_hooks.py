"""Running a function when a module has been imported, without importing it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from importlib.abc import Loader

Hook = Callable[[ModuleType], None]

_lock = threading.RLock()
_waiting: dict[str, list[Hook]] = {}


def when_imported(name: str, hook: Hook) -> None:
    """Calls `hook(module)` once: now if the module is loaded, else at the end of its import."""
    with _lock:
        module = sys.modules.get(name)
        is_loading = getattr(getattr(module, "__spec__", None), "_initializing", False)
        if module is None or is_loading:
            _waiting.setdefault(name, []).append(hook)
            if _FINDER not in sys.meta_path:
                sys.meta_path.insert(0, _FINDER)
    if module is not None and is_loading:
        # This waits if another thread is importing the module.
        __import__(name)
        _run_hooks(name, module)
    elif module is not None:
        hook(module)


def _run_hooks(name: str, module: ModuleType) -> None:
    with _lock:
        hooks = _waiting.pop(name, [])
    for hook in hooks:
        hook(module)


class _Finder:
    """Lets the other finders find a module that has hooks, and wraps its loader."""

    def __init__(self) -> None:
        self._searches = threading.local()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Another library's finder may ask all finders in turn, as this one does.
        searches = vars(self._searches)
        if name not in _waiting or name in searches:
            return None
        searches[name] = True
        try:
            for finder in sys.meta_path:
                spec = getattr(finder, "find_spec", lambda *_: None)(name, path, target)
                if spec is not None:
                    if spec.loader is not None:
                        spec.loader = cast("Loader", _HookLoader(spec.loader))
                    return cast(ModuleSpec, spec)
            return None
        finally:
            del searches[name]


class _HookLoader:
    """Loads a module with its own loader, and then runs its hooks."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        name, spec = module.__name__, module.__spec__
        if spec is not None and cast(object, spec.loader) is self:
            module.__loader__ = spec.loader = self._loader
        self._loader.exec_module(module)
        _run_hooks(name, sys.modules.get(name, module))


_FINDER = _Finder()
