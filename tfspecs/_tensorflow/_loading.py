"""Importing TensorFlow at its first use, and noticing when the program imports it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tfspecs._import_hooks import when_imported
from tfspecs._imports import optional, require

_ADVICE = "needs TensorFlow 2.15 or newer: pip install tensorflow (or tensorflow-cpu)."
_loaded: list[ModuleType] = []


def require_tensorflow(feature: str = "This part of tfspecs") -> ModuleType:
    """Imports TensorFlow. The ImportError says that `feature` needs it."""
    return _loaded[0] if _loaded else require("tensorflow", f"{feature} {_ADVICE}")


def is_loaded() -> bool:
    """Whether the program has imported TensorFlow. If not, no value is one of its objects."""
    return bool(_loaded)


@functools.cache
def is_available() -> bool:
    """Whether TensorFlow can be used. This imports it."""
    return optional("tensorflow") is not None


def when_loaded(hook: Callable[[], object]) -> None:
    """Calls `hook` once TensorFlow is imported, which may be now or never."""

    def run(module: ModuleType) -> None:
        hook()

    when_imported("tensorflow", run)


class _LazyModule:
    def __getattr__(self, name: str) -> object:
        # `inspect`, doctest and pickle ask every object for such names.
        if name.startswith("__") and name not in ("__internal__", "__version__"):
            raise AttributeError(name)
        return getattr(require_tensorflow(), name)


tf: Any = _LazyModule()


def _adopt(module: ModuleType) -> None:
    _loaded.append(module)
    tf.__dict__ = vars(module)  # Later look-ups find the module's names without a call.


when_imported("tensorflow", _adopt)
