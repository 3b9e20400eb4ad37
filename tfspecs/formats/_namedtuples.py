"""Choosing the class for a namedtuple that a file names."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType

from tfspecs import _imports
from tfspecs.nest._records import record_class

#: Gives the class for a namedtuple's name and fields.
ClassFinder = Callable[[str, tuple[str, ...]], type]

#: A name in a file can cause no import but these.
_AGENTS_MODULES = {
    "TimeStep": "tf_agents.trajectories.time_step",
    "Trajectory": "tf_agents.trajectories.trajectory",
    "PolicyStep": "tf_agents.trajectories.policy_step",
}


def agents_class(name: str, fields: tuple[str, ...]) -> type:
    """TF-Agents' class of this name and these fields if there is one, else a look-alike."""
    return _find(_imports.optional, name, fields)


def imported_agents_class(name: str, fields: tuple[str, ...]) -> type:
    """`agents_class`, but it gives a look-alike unless TF-Agents is imported already."""
    return _find(sys.modules.get, name, fields)


def _find(
    get_module: Callable[[str], ModuleType | None], name: str, fields: tuple[str, ...]
) -> type:
    module = get_module(_AGENTS_MODULES[name]) if name in _AGENTS_MODULES else None
    real = getattr(module, name, None)
    return real if real is not None and real._fields == fields else record_class(name, fields)
