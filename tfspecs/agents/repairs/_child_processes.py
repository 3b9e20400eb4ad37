"""Repeating a call in each process that `multiprocessing` starts with a new interpreter.

A forked process inherits everything. A spawned one first unpickles a dict of settings, and only
then imports the main module and unpickles its target. The call is made part of that dict.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

from tfspecs.agents._patching import Patch

_patch = Patch(__name__, reason="a process that multiprocessing spawns would start with no repairs")

#: The calls to repeat, in the order in which they were first asked for.
_calls: dict[Callable[..., object], tuple[object, ...]] = {}


class _Call:
    """Unpickling this calls a function."""

    def __init__(self, function: Callable[..., object], *args: object) -> None:
        self._call = function, args

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return self._call


def repeat_in_children(function: Callable[..., object], *args: object) -> None:
    """Makes new processes call `function(*args)` before anything else."""
    _calls[function] = args


def stop_repeating(function: Callable[..., object]) -> None:
    _calls.pop(function, None)


@_patch.replace("multiprocessing.spawn:get_preparation_data")
def _with_calls(original: Callable[[str], dict[str, Any]]) -> Callable[[str], dict[str, object]]:
    def get_preparation_data(name: str) -> dict[str, object]:
        settings = original(name)
        if _calls:
            # The child needs the parent's path to find tfspecs, and would set it too late.
            child_sys = _Call(importlib.import_module, "sys")
            set_path = _Call(setattr, child_sys, "path", list(settings["sys_path"]))
            calls = [_Call(function, *args) for function, args in _calls.items()]
            settings["tfspecs"] = [set_path, *calls]
            if _is_called_by_fork_server():
                # The server would import the main module without those calls. Each of its
                # children imports it instead.
                settings.pop("init_main_from_path", None)
        return settings

    return get_preparation_data


def _is_called_by_fork_server() -> bool:
    return sys._getframe(2).f_globals.get("__name__") == "multiprocessing.forkserver"
