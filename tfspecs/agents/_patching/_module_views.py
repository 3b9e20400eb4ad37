"""Changing what one module of TF-Agents finds in a library, and no other module."""

from __future__ import annotations

from types import ModuleType


def view(library: ModuleType, **replacements: object) -> ModuleType:
    """A module with these attributes, and the library's current value for any other."""
    module = ModuleType(library.__name__)
    vars(module).update(replacements, __getattr__=lambda name: getattr(library, name))
    return module
