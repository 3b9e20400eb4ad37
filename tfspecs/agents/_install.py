"""Swapping TF-Agents' nest and spec utilities for ours, and back."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from tfspecs.agents import composite, nest_utils, tensor_spec
from tfspecs.agents._upstream import upstream

_REPLACEMENTS = {
    "utils.nest_utils": nest_utils,
    "utils.composite": composite,
    "specs.tensor_spec": tensor_spec,
}

_lock = threading.RLock()
#: While installed: each original function, and ours.
_swapped: list[tuple[Any, Any]] = []


def install() -> None:
    """Makes TF-Agents use tfspecs' `nest_utils`, `tensor_spec` and `composite` functions.

    It can be called more than once, and before or after TF-Agents is imported. Only
    TF-Agents' modules change: a function that your own code has imported by name stays
    the original.

    Raises:
        ImportError: TF-Agents is missing, or is a version that has not been tested.
    """
    with _lock:
        modules = [(upstream(name), ours) for name, ours in _REPLACEMENTS.items()]
        if not _swapped:
            pairs = [
                (getattr(theirs, name), getattr(ours, name))
                for theirs, ours in modules
                for name in ours.__all__
            ]
            _swapped.extend(pair for pair in pairs if pair[0] is not pair[1])
        _rebind(_swapped)


def uninstall() -> None:
    """Undoes `install`, also in the modules of TF-Agents that were imported since."""
    with _lock:
        _rebind((ours, theirs) for theirs, ours in _swapped)
        _swapped.clear()


@contextlib.contextmanager
def installed() -> Iterator[None]:
    """`install` for the length of a `with` block, after which things are as before."""
    was_installed = bool(_swapped)
    install()
    try:
        yield
    finally:
        if not was_installed:
            uninstall()


def _rebind(pairs: Iterable[tuple[Any, Any]]) -> None:
    """Points every name in TF-Agents' modules from the first of a pair to the second."""
    replacements = {id(old): new for old, new in pairs}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "tf_agents" and module is not None:
            for attribute, value in list(vars(module).items()):
                if id(value) in replacements:
                    setattr(module, attribute, replacements[id(value)])
