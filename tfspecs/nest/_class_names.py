"""The names of classes in structure strings and pickles, and the way back from a name."""

from __future__ import annotations

import sys
import types
import weakref

#: Container classes by `class_name`, including those that are not attributes of a module.
KNOWN_CLASSES: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary(
    {"builtins:mappingproxy": types.MappingProxyType}
)


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def find_global(name: str) -> object:
    """What a `class_name` stands for among the modules that are loaded, or None."""
    module, _, qualname = name.partition(":")
    target: object = sys.modules.get(module)
    for part in qualname.split("."):
        # Only plain look-ups: attribute access would make a lazy module import something.
        is_plain = type(target) is types.ModuleType or issubclass(type(target), type)
        target = vars(target).get(part) if is_plain else None
    return target


def is_global(cls: type) -> bool:
    return find_global(class_name(cls)) is cls
