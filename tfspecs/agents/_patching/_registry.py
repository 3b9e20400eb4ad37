"""Finding all patches, applying them as their targets are imported, and undoing them."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import sys
import threading
from collections.abc import Iterable
from types import ModuleType

from tfspecs._import_hooks import after_next_import, is_importing, when_imported
from tfspecs.agents._patching._patch import KINDS, Change, Patch, Replacement, patches

_lock = threading.RLock()
#: For each module that is not imported yet, the changes that wait for it.
_waiting: dict[str, list[tuple[Patch, Change]]] = {}
#: The modules whose import will run `_make_changes`.
_hooked: set[str] = set()
#: What `undo` takes back, oldest first.
_replacements: list[Replacement] = []


def declared(*kinds: str) -> list[Patch]:
    """The patches of these kinds, or of all, in the order in which they are applied.

    For repairs and corrections, it imports neither TensorFlow nor TF-Agents.
    """
    found = []
    for kind in kinds or KINDS:
        _import_all(f"tfspecs.agents.{kind}")
        found += sorted((patch for patch in patches if patch.kind == kind), key=lambda p: p.name)
    return found


def find(kind: str, name: str) -> Patch:
    return next(patch for patch in declared(kind) if patch.name == name)


@functools.cache
def _import_all(package: str) -> None:
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)


def apply(wanted: Iterable[Patch]) -> None:
    """Applies each of these patches that is needed, and all that an error has left unapplied."""
    with _lock:
        for patch in wanted:
            if not patch.is_active and patch.is_needed():
                patch.is_active = True
                for change in patch.changes:
                    _waiting.setdefault(change.module, []).append((patch, change))
        names = list(_waiting)
    for name in names:
        if name not in _hooked or sys.modules.get(name) is not None:
            _hooked.add(name)
            when_imported(name, functools.partial(_make_changes, name))


def _make_changes(name: str, module: ModuleType) -> None:
    with _lock:
        _hooked.discard(name)
        changes = sorted(_waiting.pop(name, []), key=lambda pair: KINDS.index(pair[0].kind))
    made, done = [], 0
    try:
        for patch, change in changes:
            if patch.is_active and (replacement := change.make(module)):
                made.append(replacement)
                if not patch.is_permanent:
                    _replacements.append(replacement)
            done += 1
    except BaseException as error:
        # These fail the import, and the next must fail too. Any other becomes a warning.
        fails_import = isinstance(error, ImportError) or not isinstance(error, Exception)
        if is_importing(module) and fails_import:
            _waiting[name] = changes
            _hooked.add(name)
            after_next_import(name, functools.partial(_make_changes, name))
        else:
            _waiting[name] = changes[done:]
        raise
    finally:
        _rebind((one.owner, one.before, one.after) for one in made)


def undo() -> None:
    """Undoes all patches but the permanent ones."""
    with _lock:
        for patch in patches:
            patch.is_active &= patch.is_permanent
        for changes in _waiting.values():
            changes[:] = [(patch, change) for patch, change in changes if patch.is_active]
        for replacement in reversed(_replacements):
            replacement.undo()
        _rebind((one.owner, one.after, one.before) for one in _replacements)
        _replacements.clear()


def _rebind(changes: Iterable[tuple[object, object, object]]) -> None:
    """For each function of a module that has changed, changes its other names in that package."""
    by_package: dict[str, dict[int, object]] = {}
    for owner, old, new in changes:
        if isinstance(owner, ModuleType) and callable(old) and callable(new):
            by_package.setdefault(owner.__name__.partition(".")[0], {})[id(old)] = new
    for name, module in list(sys.modules.items()) if by_package else ():
        successors = by_package.get(name.partition(".")[0])
        if successors and module is not None:
            for attribute, value in list(vars(module).items()):
                # `sys.__excepthook__` and its like are there to keep the original.
                while id(value) in successors and not attribute.startswith("__"):
                    value = successors[id(value)]
                    setattr(module, attribute, value)
