"""Running a function when a module has been imported, without importing it.

If the import has not begun, a finder on `sys.meta_path` wraps the module's loader. If it has
begun without that wrapper, the end of the import is noticed through the module's spec.
"""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from importlib.abc import Loader

Hook = Callable[[ModuleType], None]

_lock = threading.RLock()
_waiting: dict[str, list[Hook]] = {}
_failure_hooks: dict[str, Callable[[Exception], None]] = {}


def when_imported(name: str, hook: Hook) -> None:
    """Calls `hook(module)` once: now if the module is loaded, else at the end of its import.

    After an import that fails, the hook waits for the next one. An ImportError in a hook that has
    waited fails the import. Any other becomes a warning, and the program's `import` goes on.
    """
    with _lock:
        module = sys.modules.get(name)
        must_wait = module is None or is_importing(module)
        if must_wait:
            after_next_import(name, hook)
    catch_up(name)
    if module is not None and not must_wait:
        hook(module)


def after_next_import(name: str, hook: Hook) -> None:
    """`when_imported`, for a module that is not loaded or whose running import is failing."""
    with _lock:
        _waiting.setdefault(name, []).append(hook)
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)


def when_import_fails(name: str, hook: Callable[[Exception], None]) -> None:
    """Calls `hook(error)` if the module's code raises. The hook can raise a better error."""
    _failure_hooks[name] = hook
    when_imported(name, lambda _: None)  # Only then is its loader wrapped.


def is_importing(module: ModuleType) -> bool:
    """Whether some thread is still importing `module`, or running its hooks."""
    return bool(getattr(_spec_of(module), "_initializing", False))


def catch_up(name: str) -> None:
    """Runs the hooks of a module that was imported unseen, or makes its running import do so."""
    module = sys.modules.get(name)
    if module is not None:
        _watch(module)
        if not is_importing(module):
            _run_hooks(name)


def _spec_of(module: ModuleType) -> object:
    # Ordinary attribute access would load a module that `importlib.util.LazyLoader` has deferred.
    try:
        return object.__getattribute__(module, "__spec__")
    except AttributeError:
        return None


def _run_hooks(name: str) -> None:
    module = sys.modules.get(name)
    while module is not None:  # A hook may add another.
        with _lock:
            hooks = _waiting.pop(name, [])
        if not hooks:
            return
        for hook in hooks:
            try:
                hook(module)
            except ImportError:
                raise
            except Exception as error:
                message = f"tfspecs could not set up its support for {name}: {error!r}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)


def _watch(module: ModuleType) -> None:
    spec = _spec_of(module)
    if type(spec) is ModuleSpec and is_importing(module):
        spec.__class__ = _WatchedSpec


class _WatchedSpec(ModuleSpec):
    """The spec of a running import. Python clears `_initializing` when the import ends."""

    def __setattr__(self, attribute: str, value: object) -> None:
        if attribute != "_initializing" or value:
            object.__setattr__(self, attribute, value)
            return
        try:
            _run_hooks(self.name)  # After a failure the module is gone, and they keep waiting.
        finally:
            object.__setattr__(self, attribute, value)
            object.__setattr__(self, "__class__", ModuleSpec)
        _run_hooks(self.name)  # Another thread may have added one just now.


class _Finder:
    """Lets the other finders find a module that has hooks, and wraps its loader."""

    def __init__(self) -> None:
        self._searches = threading.local()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # A finder in front of this one may have begun an import, which is now importing `name`.
        for awaited in list(_waiting):
            if awaited in sys.modules:
                _watch(sys.modules[awaited])
        # Another library's finder may ask all finders in turn, and so call this one again.
        searches = vars(self._searches)
        if name not in _waiting or name in searches:
            return None
        searches[name] = True
        try:
            spec = self._ask_later_finders(name, path, target)
        finally:
            del searches[name]
        if spec is not None and spec.loader is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = cast("Loader", _HookLoader(name, spec.loader))
        return spec

    def _ask_later_finders(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        finders = list(sys.meta_path)
        for finder in finders[finders.index(self) + 1 :] if self in finders else finders:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return spec
        return None


class _HookLoader:
    """Loads a module with its own loader, and then runs its hooks."""

    def __init__(self, name: str, loader: Loader) -> None:
        self._name, self._loader = name, loader

    def __getattr__(self, name: str) -> object:
        # `copy` and pickle ask for attributes before `_loader` is set.
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        spec = module.__spec__
        if spec is not None and cast(object, spec.loader) is self:
            module.__loader__ = spec.loader = self._loader
        try:
            self._loader.exec_module(module)
        except Exception as error:
            if self._name in _failure_hooks:
                _failure_hooks[self._name](error)
            raise
        _run_hooks(self._name)


_FINDER = _Finder()
