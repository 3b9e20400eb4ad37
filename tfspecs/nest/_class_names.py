"""The names of classes in structure strings and pickles, and the way back from a name."""

from __future__ import annotations

import sys
import types


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def find_global(name: str) -> object:
    """What a `class_name` stands for among the modules that are loaded, or None."""
    module, _, qualname = name.partition(":")
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        # Only plain look-ups: attribute access would make a lazy module import something.
        is_plain = type(found) is types.ModuleType or issubclass(type(found), type)
        found = vars(found).get(part) if is_plain else None
    return found


def is_global(cls: type) -> bool:
    return find_global(class_name(cls)) is cls
