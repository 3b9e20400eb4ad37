"""Importing and extending TF-Agents."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from tfspecs._import_hooks import when_import_fails
from tfspecs.agents import _patching
from tfspecs.agents._packages import _requirements
from tfspecs.agents._packages._versions import fits
from tfspecs.agents.repairs._child_processes import repeat_in_children
from tfspecs.agents.repairs.keras._legacy import refuse_if_too_late

_F = TypeVar("_F", bound=Callable[..., object])


def is_refusal(error: BaseException) -> bool:
    """Whether it says that the installed packages cannot work together, and what cures that."""
    return isinstance(error, ImportError) and error.name == __name__


def upstream(module: str) -> Any:
    """A module of TF-Agents, repaired, or an ImportError that says what to install."""
    repair()
    version = _require("tf_agents").__version__
    if not fits(version, _requirements.AGENTS_RELEASES):
        command = _requirements.pip("install --no-deps", _requirements.AGENTS)
        raise _refusal(f"found tf-agents {version}. Run: {command}")
    return _require(f"tf_agents.{module}")


@functools.cache
def repair() -> None:
    """Applies the repairs, here and in child processes, or refuses packages that cannot work."""
    if problems := _requirements.problems(with_gym=False):
        raise _refusal(*problems)
    refuse_if_too_late()
    _patching.apply(patch for patch in _patching.declared("repairs") if patch.is_permanent)
    repeat_in_children(repair)


def _require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except Exception as error:  # Beside the wrong TensorFlow, a library can raise anything.
        _explain(module, error)


def explain_failed_imports() -> None:
    """Gives the program's own imports the diagnosis that `upstream` gives."""
    for module in ("tensorflow", "tensorflow_probability", "tf_agents"):
        when_import_fails(module, functools.partial(_explain, module))


def _explain(module: str, error: Exception) -> NoReturn:
    from tfspecs.agents._packages._diagnosis import diagnose

    if is_refusal(error):
        raise error
    failure = f"cannot import {module} ({type(error).__name__}: {error})."
    raise _refusal(f"{failure} {diagnose()}") from error


def _refusal(*problems: str) -> ImportError:
    lead = f"tfspecs.agents needs {_requirements.AGENTS} and the packages that it runs on."
    return ImportError("\n".join([lead, *problems]), name=__name__)


def with_arguments_of(parent: type) -> Callable[[_F], _F]:
    """Shows `parent`'s parameters on an `__init__` that passes `*args` and `**kwargs` on.

    Repeating them would repeat their defaults, which would then override gin's bindings.
    """

    def decorate(init: _F) -> _F:
        own = inspect.signature(init).parameters.values()
        added = [parameter for parameter in own if parameter.kind is parameter.KEYWORD_ONLY]
        inherited = inspect.signature(inspect.unwrap(vars(parent)["__init__"])).parameters
        init.__signature__ = inspect.Signature([*inherited.values(), *added])  # type: ignore[attr-defined]
        return init

    return decorate
