"""Importing TensorFlow at its first use, and noticing when the program imports it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tfspecs._import_hooks import catch_up, is_importing, when_imported
from tfspecs._imports import require

_ADVICE = (
    "needs TensorFlow 2.15 or newer, and a NumPy that it can be imported with."
    ' Run: pip install tensorflow "numpy<2.6"'
)
_is_loaded = False
#: TensorFlow, once its import and the hooks that follow it have finished.
_module: ModuleType | None = None


def require_tensorflow(feature: str = "This part of tfspecs") -> ModuleType:
    """Imports TensorFlow. The ImportError says that `feature` needs it."""
    global _module
    if _module is not None:
        return _module
    # If another thread is importing TensorFlow, this waits until the hooks have run.
    module = require("tensorflow", f"{feature} {_ADVICE}")
    if not _is_tensorflow(module):
        raise ImportError(f"{module!r} is not a complete TensorFlow. {feature} {_ADVICE}")
    catch_up("tensorflow")
    if not is_importing(module):
        _module = module
        tf.__dict__ = vars(module)  # Later look-ups find the module's names without a call.
    return module


def is_loaded() -> bool:
    """Whether the program has imported TensorFlow. If not, no value is one of its objects."""
    return _is_loaded


def is_available() -> bool:
    """Whether TensorFlow can be used. This imports it."""
    return _is_loaded or _can_import()


@functools.cache
def _can_import() -> bool:
    try:
        require_tensorflow()
    except ImportError:
        return False
    return True


def when_loaded(hook: Callable[[], object]) -> None:
    """Calls `hook` once TensorFlow is imported, which may be now or never."""

    def run(module: ModuleType) -> None:
        if _is_tensorflow(module):
            hook()

    when_imported("tensorflow", run)


def _is_tensorflow(module: ModuleType) -> bool:
    """False for a stub, and for the empty folder that uninstalling TensorFlow can leave."""
    return isinstance(getattr(module, "Tensor", None), type)


class _LazyModule:
    def __getattr__(self, name: str) -> object:
        # `inspect`, doctest, pickle and pytest ask every object for such names.
        if name.startswith("_") and name not in ("__internal__", "__version__"):
            raise AttributeError(name)
        return getattr(require_tensorflow(), name)


tf: Any = _LazyModule()


def _note_loaded() -> None:
    global _is_loaded
    _is_loaded = True


when_loaded(_note_loaded)
