"""With `tfspecs run --keras2`, `import keras` gives tf-keras."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tfspecs.agents._packages._versions import has


def use_for_keras() -> None:
    """It cannot be undone, since the program keeps the modules that it has imported."""
    if _FINDER not in sys.meta_path and has("keras>=3"):
        sys.meta_path.insert(0, _FINDER)


class _Finder:
    """Answers `import keras.x` with the module `tf_keras.x`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "keras":
            return None
        found = importlib.util.find_spec(f"tf_{name}")
        return found and ModuleSpec(name, _FINDER, origin=found.origin)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        # The import statement gives whatever is in `sys.modules` when this returns.
        sys.modules[placeholder.__name__] = importlib.import_module(f"tf_{placeholder.__name__}")


_FINDER: Any = _Finder()
