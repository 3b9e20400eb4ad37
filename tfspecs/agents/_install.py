"""Swapping TF-Agents' nest and spec utilities for ours, and back."""

from __future__ import annotations

import contextlib
import importlib
import sys
import threading
from collections.abc import Iterable, Iterator

from tfspecs._tensorflow import unconverted
from tfspecs.agents._upstream import upstream

#: Each module of TF-Agents, and the module whose functions replace its own.
_REPLACEMENTS = {
    "utils.nest_utils": "tfspecs.agents.nest_utils",
    "utils.composite": "tfspecs.agents.composite",
    "specs.tensor_spec": "tfspecs.agents.tensor_spec",
}

_lock = threading.RLock()
#: While installed: each original function, and ours.
_swapped: list[tuple[object, object]] = []


@unconverted
def install() -> None:
    """Makes TF-Agents use tfspecs' `nest_utils`, `tensor_spec` and `composite` functions.

    It can be called more than once, and before or after TF-Agents is imported. Only
    TF-Agents' modules change: a function that your own code has imported by name stays
    the original.

    Raises:
        ImportError: TF-Agents is missing, or is a version that has not been tested.

    >>> from tf_agents.utils import nest_utils
    >>> install()
    >>> nest_utils.where is tfspecs.agents.nest_utils.where
    True
    >>> uninstall()
    """
    with _lock:
        modules = [
            (upstream(name), importlib.import_module(ours)) for name, ours in _REPLACEMENTS.items()
        ]
        if not _swapped:
            pairs = [
                (getattr(theirs, name), getattr(ours, name))
                for theirs, ours in modules
                for name in ours.__all__
            ]
            _swapped.extend(pair for pair in pairs if pair[0] is not pair[1])
        _rebind(_swapped)


@unconverted
def uninstall() -> None:
    """Undoes `install`, also in the modules of TF-Agents that were imported since.

    >>> from tf_agents.utils import nest_utils
    >>> install()
    >>> uninstall()
    >>> nest_utils.where.__module__
    'tf_agents.utils.nest_utils'
    """
    with _lock:
        _rebind((ours, theirs) for theirs, ours in _swapped)
        _swapped.clear()


@unconverted
@contextlib.contextmanager
def installed() -> Iterator[None]:
    """Calls `install` for the length of a `with` block. An earlier `install` stays in force.

    >>> from tf_agents.utils import nest_utils
    >>> with installed():
    ...     nest_utils.where is tfspecs.agents.nest_utils.where
    True
    """
    was_installed = bool(_swapped)
    install()
    try:
        yield
    finally:
        if not was_installed:
            uninstall()


def _rebind(pairs: Iterable[tuple[object, object]]) -> None:
    """Points every name in TF-Agents' modules from the first of a pair to the second."""
    replacements = {id(old): new for old, new in pairs}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "tf_agents" and module is not None:
            for attribute, value in list(vars(module).items()):
                if id(value) in replacements:
                    setattr(module, attribute, replacements[id(value)])
