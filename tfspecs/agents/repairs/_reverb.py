"""Deciding whether `import reverb` gives the real Reverb or the local one."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_LOCAL = "tfspecs.agents.local_reverb"


def choose(local: bool | None) -> None:
    """True is the local one, and False the real one. None decides at the first `import reverb`."""
    _FALLBACK.remove()
    if local is None:
        if "reverb" not in sys.modules:
            _forget_real_one()
            sys.meta_path.insert(0, _FALLBACK)
        elif sys.modules["reverb"] is None:  # The program has blocked its import.
            _use_local(True)
    elif local != _is_local():
        replaced = sys.modules.get("reverb")
        _use_local(local)
        if replaced is not None:
            _replace_in_modules(replaced, warn=local)


def _is_local() -> bool:
    return _LOCAL in sys.modules and sys.modules[_LOCAL].is_active()


def _use_local(local: bool) -> None:
    package = importlib.import_module(_LOCAL)
    if local:
        package.activate()
    else:
        package.deactivate()


def _replace_in_modules(replaced: ModuleType, warn: bool) -> None:
    """Makes TF-Agents import Reverb again. Other modules keep the one that they imported."""
    lazy = sys.modules.get("tf_agents.utils.lazy_loader")
    others = []
    for name, module in list(sys.modules.items()):
        names = vars(module) if type(module) is ModuleType else {}
        if names.get("reverb") is replaced and replaced is not sys.modules.get("reverb"):
            package = name.partition(".")[0]
            if package == "tf_agents" and lazy is not None:
                names["reverb"] = lazy.LazyLoader("reverb", names, "reverb")
            elif package not in ("reverb", "tfspecs", "__mp_main__"):
                others.append(name)
    if warn and others:
        warnings.warn(
            f"TF-Agents uses the local reverb from now on, but {', '.join(others)} imported the"
            " real one earlier, and the two cannot share a server. Call"
            " install(local_reverb=True) before `import reverb`, or use `tfspecs run"
            " --local-reverb`.",
            RuntimeWarning,
            stacklevel=5,
        )


class _Fallback:
    """Answers the first `import reverb` with the real one if that works, else the local one."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name == "reverb" else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        # The import statement gives whatever is in `sys.modules` when this returns.
        self.remove()
        sys.modules.pop("reverb", None)
        if not _real_one_imports():
            _use_local(True)
            importlib.import_module("reverb")

    def remove(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)


def _real_one_imports() -> bool:
    try:
        # A folder of that name that is not Reverb can be imported too.
        works = hasattr(importlib.import_module("reverb"), "Server")
    except Exception:  # Beside the wrong TensorFlow, it can raise anything.
        works = False
    if not works:
        _forget_real_one()
    return works


def _forget_real_one() -> None:
    """An import that fails leaves behind the submodules that it had loaded."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "reverb"]:
        del sys.modules[name]


_FALLBACK: Any = _Fallback()
