"""Importing and extending TF-Agents."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from tfspecs.agents import _versions, compat
from tfspecs.agents._child_processes import repeat_in_children

_F = TypeVar("_F", bound=Callable[..., object])

_TESTED = "0.19."


def upstream(module: str) -> Any:
    """A module of TF-Agents, repaired, or an ImportError that says what to install."""
    repair()
    version = _require("tf_agents").__version__
    if not version.startswith(_TESTED):
        raise ImportError(f"found tf-agents {version}. {_advice()}")
    return _require(f"tf_agents.{module}")


@functools.cache
def repair() -> None:
    """Applies the repairs, here and in child processes. Without TF-Agents it changes nothing."""
    if "tf_agents" not in sys.modules and importlib.util.find_spec("tf_agents") is None:
        raise ImportError(f"cannot import tf_agents (No module named 'tf_agents'). {_advice()}")
    if "legacy_keras" in dict(compat.needed_repairs()) and not importlib.util.find_spec("tf_keras"):
        raise ImportError(f"cannot import tf_keras (No module named 'tf_keras'). {_advice()}")
    if compat.apply_repairs():
        repeat_in_children(repair)


def _require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except Exception as error:  # Beside the wrong TensorFlow, a library can raise anything.
        raise ImportError(f"cannot import {module} ({error}). {_advice()}") from error


def _advice() -> str:
    steps = _versions.problems() or [f"To install it, run: {_versions.install_command()}"]
    return "\n".join(
        ["tfspecs.agents needs tf-agents==0.19.0 and the packages that it runs on.", *steps]
    )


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
