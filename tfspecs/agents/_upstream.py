"""Importing and extending TF-Agents."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from tfspecs import _imports

_F = TypeVar("_F", bound=Callable[..., object])

_TESTED = "0.19."
_ADVICE = (
    "tfspecs.agents is tested with tf-agents 0.19 on TensorFlow 2.15. In a clone of tfspecs, run"
    ' pip install ".[agents]"; or pip install "tensorflow==2.15.*" "tf-agents==0.19.*".'
)
_TOO_NEW = (
    " TensorFlow 2.15 has no build for Python 3.12 or newer, so use Python 3.9, 3.10 or 3.11."
)


def upstream(module: str) -> Any:
    """A module of TF-Agents, or an ImportError that says what to install."""
    advice = _ADVICE + _TOO_NEW * (sys.version_info >= (3, 12))
    version = _imports.require("tf_agents", advice).__version__
    if not version.startswith(_TESTED):
        raise ImportError(f"found tf-agents {version}. {advice}")
    return _imports.require(f"tf_agents.{module}", advice)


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
