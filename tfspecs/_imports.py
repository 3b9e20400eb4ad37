"""Imports that wait until they are needed, and what to say when one fails."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


def require(module: str, advice: str) -> ModuleType:
    """Imports a library that may be absent; the error ends in `advice`."""
    try:
        return importlib.import_module(module)
    except Exception as error:  # Beside the wrong TensorFlow, a library can raise anything.
        raise ImportError(f"cannot import {module} ({error}). {advice}") from error


def optional(module: str) -> ModuleType | None:
    """Imports a library, or gives None if it is absent or does not work."""
    try:
        return require(module, "")
    except ImportError:
        return None


def lazy_names(
    namespace: dict[str, Any], sources: Sequence[str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, which import `sources` at first use.

    Any other name in the package's `__all__` is taken from the first of them that has it.
    """
    package, names = namespace["__name__"], namespace["__all__"]

    def get(name: str) -> Any:
        if name in sources and not name.startswith("_"):
            return importlib.import_module(f"{package}.{name}")
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        for source in sources:
            module = importlib.import_module(f"{package}.{source}")
            if name in getattr(module, "__all__", vars(module)):
                namespace[name] = getattr(module, name)
                return namespace[name]
        raise AssertionError(f"no module of {package} has {name}")

    return get, lambda: sorted({*namespace, *names})
