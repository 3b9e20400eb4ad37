"""A name that has been moved or removed since 2019 leads to its successor, or says what to write.

A module answers for its old names in `__getattr__`, so `dir` and star imports do not change.
"""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._module_views import view
from tfspecs.agents.repairs.old_names._callers import caller, instruction, sees_old_names
from tfspecs.agents.repairs.old_names._table import ARGUMENTS, MOVED, REMOVED, Dropped

_patch = Patch(__name__, "old_names")

#: Each old name that has taken effect in this process, and what it led to.
used: dict[str, str] = {}

_OLD = {*MOVED, *REMOVED}
#: The modules that have old names.
_OWNERS = {old.partition(":")[0] for old in _OLD if ":" in old and "." not in old.partition(":")[2]}
_MODULES = {old for old in _OLD if ":" not in old}
#: The removed modules of which some names can still be imported.
_STAND_INS = _OWNERS & _MODULES


def _is_visible(old: str) -> bool:
    # Libraries load TF-Agents' names for the program, from pickles and from gin's files.
    return (old in MOVED and old.startswith("tf_agents.")) or sees_old_names(caller())


def _follow(old: str, new: str) -> Any:
    value = pkgutil.resolve_name(new)
    used[old.replace(":", ".")] = "tfspecs' own" if "tfspecs" in new else new.replace(":", ".")
    return value


def _removal(old: str) -> str:
    return f"{old.replace(':', '.')} {REMOVED[old]}."


def _missing(message: str) -> Exception:
    # `from module import name` would replace an AttributeError, and its message.
    return (ImportError if instruction(caller()) == "IMPORT_FROM" else AttributeError)(message)


def _get(module: str, original: Callable[[str], object] | None, name: str) -> object:
    old, submodule, others = f"{module}:{name}", f"{module}.{name}", MOVED.get(f"{module}:*")
    is_known = old in _OLD or submodule in _MODULES or (others and not name.startswith("_"))
    if is_known and (module in _STAND_INS or _is_visible(old if old in _OLD else submodule)):
        if old in MOVED:
            return _follow(old, MOVED[old])
        if old in REMOVED:
            raise _missing(_removal(old))
        if submodule in _MODULES:
            try:
                return _load(submodule)
            except ModuleNotFoundError as error:
                raise _missing(str(error)) from None
        if hasattr(pkgutil.resolve_name(str(others)), name):
            return _follow(old.replace("._api.v2", ""), f"{others}.{name}")
    if original is not None:
        return original(name)
    message = f"module {module!r} has no attribute {name!r}"
    if module in _STAND_INS and not name.startswith("_"):
        raise _missing(f"{message}: {_removal(module)}")
    raise AttributeError(message)


def _getter(name: str, module: ModuleType) -> Callable[[str], object]:
    return functools.partial(_get, name, vars(module).get("__getattr__"))


@functools.cache
def _load(old: str) -> ModuleType:
    if old in MOVED:
        module = _follow(old, MOVED[old])
        # With the package's own `__path__`, its modules would be run again under their old names.
        return view(module, __path__=[]) if hasattr(module, "__path__") else module
    if old in _STAND_INS:
        module = ModuleType(old)
        vars(module)["__getattr__"] = _getter(old, module)
        return module
    raise ModuleNotFoundError(_removal(old))


class _OldAttribute:
    """An attribute that a class no longer has."""

    def __init__(self, old: str) -> None:
        self._old = old

    def __get__(self, instance: object, owner: type | None = None) -> object:
        if not _is_visible(self._old):
            raise AttributeError(f"{self._old.replace(':', '.')} has been removed")
        if self._old in REMOVED:
            raise AttributeError(_removal(self._old))
        return _follow(self._old, MOVED[self._old]).__get__(instance, owner)


def _attribute(old: str, owner: type) -> object:
    return vars(owner).get(old.rpartition(".")[2], _OldAttribute(old))


def _taking_old_arguments(target: str, original: Callable[..., object]) -> Callable[..., object]:
    arguments, label = ARGUMENTS[target], target.partition(":")[2].removesuffix(".__init__")

    @unconverted
    def function(*args: object, **kwargs: object) -> object:
        for old in arguments.keys() & kwargs.keys():
            new, value = arguments[old], kwargs.pop(old)
            if isinstance(new, Dropped):
                if new.harmless is not None and value not in new.harmless:
                    raise TypeError(f"TF-Agents has removed {old} from {label}. {new.advice}.")
            elif new in kwargs:
                raise TypeError(f"{label} got both {new} and its old name, {old}")
            else:
                kwargs[new] = value
            used[f"{label}({old}=)"] = "no longer needed" if isinstance(new, Dropped) else f"{new}="
        return original(*args, **kwargs)

    return function


for _name in sorted(
    _OWNERS - _STAND_INS | {old.rpartition(".")[0] for old in _MODULES if "." in old}
):
    _patch.add(f"{_name}:__getattr__")(functools.partial(_getter, _name))
for _name in sorted(_OLD):
    if _name in _MODULES:
        _only_if = functools.partial(_is_visible, _name)
        _patch.provide(_name, _only_if, cached=_name not in _STAND_INS)(
            functools.partial(_load, _name)
        )
    elif "." in _name.partition(":")[2]:
        _patch.add(_name)(functools.partial(_attribute, _name))
for _name in ARGUMENTS:
    _patch.replace(f"tf_agents.{_name}")(functools.partial(_taking_old_arguments, _name))
