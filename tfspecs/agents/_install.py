"""Turning the whole layer on and off: repairs, the local Reverb and our functions."""

from __future__ import annotations

import contextlib
import importlib
import sys
import threading
from collections.abc import Iterable, Iterator

from tfspecs._import_hooks import when_imported
from tfspecs._tensorflow import callbacks, unconverted
from tfspecs.agents import _patches, _reverb_choice, _suite_gym
from tfspecs.agents._child_processes import repeat_in_children, stop_repeating
from tfspecs.agents._upstream import repair, upstream

#: Each module of TF-Agents, and the module whose functions replace its own.
_REPLACEMENTS = {
    "utils.nest_utils": "tfspecs.agents.nest_utils",
    "utils.composite": "tfspecs.agents.composite",
    "specs.tensor_spec": "tfspecs.agents.tensor_spec",
}

_lock = threading.RLock()
#: While installed: each original function, and ours.
_swapped: list[tuple[object, object]] = []
#: While installed: the arguments of `install` that are in force.
_options: dict[str, bool | None] = {}


@unconverted
def install(*, local_reverb: bool | None = None, trace_policies: bool = False) -> None:
    """Makes TF-Agents run on the installed libraries, and use tfspecs' functions.

    It applies the repairs that newer versions of Keras and NumPy need, provides `reverb` where
    that is missing, and lets `suite_gym` take Gymnasium's environments. It replaces slow functions
    and methods with ones that give the same results, and makes a mismatch name its leaf. All of
    it holds in the child processes of `multiprocessing`.

    It can be called more than once. Beside Keras 3, call it before TF-Agents is imported.
    A function that your own code has already imported by name stays the original.

    Args:
        local_reverb: True makes `import reverb` give the local one, and False never does.
            None keeps an earlier call's choice, and otherwise uses the local one only where the
            real one cannot be imported.
        trace_policies: also trace the policies that the program calls eagerly. That freezes the
            Python values which they read. It then stays on until `uninstall`.

    Raises:
        ImportError: TF-Agents is missing, is a version that has not been tested, or was imported
            while `tf.keras` was Keras 3.

    >>> from tf_agents.utils import nest_utils
    >>> install()
    >>> nest_utils.where is tfspecs.agents.nest_utils.where
    True
    >>> uninstall()
    """
    if local_reverb is not None and not isinstance(local_reverb, bool):
        raise TypeError(f"local_reverb must be True, False or None, not {local_reverb!r}")
    with _lock:
        if local_reverb is None:
            local_reverb = _options.get("local_reverb")
        _swap_functions()  # It fails first if TF-Agents cannot be used.
        traces = bool(trace_policies or _options.get("trace_policies"))
        _set_options({"local_reverb": local_reverb, "trace_policies": traces})


@unconverted
def uninstall() -> None:
    """Undoes `install`, also in the modules of TF-Agents that were imported since.

    The repairs stay, because TF-Agents cannot run without them.

    >>> from tf_agents.utils import nest_utils
    >>> install()
    >>> uninstall()
    >>> nest_utils.where.__module__
    'tf_agents.utils.nest_utils'
    """
    with _lock:
        _patches.undo()
        _rebind((ours, theirs) for theirs, ours in _swapped)
        _swapped.clear()
        _options.clear()
        _reverb_choice.choose(False)
        _suite_gym.unpatch()
        stop_repeating(_install_in_child)


@unconverted
@contextlib.contextmanager
def installed(*, local_reverb: bool | None = None, trace_policies: bool = False) -> Iterator[None]:
    """Calls `install` for the length of a `with` block. An earlier `install` stays in force.

    >>> from tf_agents.utils import nest_utils
    >>> with installed():
    ...     nest_utils.where is tfspecs.agents.nest_utils.where
    True
    """
    earlier = dict(_options)
    install(local_reverb=local_reverb, trace_policies=trace_policies)
    try:
        yield
    finally:
        if not earlier:
            uninstall()
        elif _options and _options != earlier:
            with _lock:
                _reverb_choice.choose(False)
                _set_options(earlier)


def _set_options(options: dict[str, bool | None]) -> None:
    """The parts of `install` that import neither TensorFlow nor TF-Agents."""
    _reverb_choice.choose(options["local_reverb"])
    _suite_gym.patch()
    _patches.apply(bool(options["trace_policies"]))
    _options.update(options)
    repeat_in_children(_install_in_child, options)


def _install_in_child(options: dict[str, bool | None]) -> None:
    """`install`, at no cost to a process that never imports TF-Agents."""

    def swap_unless_uninstalled(_: object) -> None:
        if _options:
            _swap_functions()

    repair()
    _set_options(options)
    when_imported("tf_agents", swap_unless_uninstalled)


def _swap_functions() -> None:
    modules = [
        (upstream(name), importlib.import_module(ours)) for name, ours in _REPLACEMENTS.items()
    ]
    callbacks.end_at_exit()  # The datasets of TF-Agents' Python buffers call Python.
    if not _swapped:
        pairs = [
            (getattr(theirs, name), getattr(ours, name))
            for theirs, ours in modules
            for name in ours.__all__
        ]
        _swapped.extend(pair for pair in pairs if pair[0] is not pair[1])
    _rebind(_swapped)


def _rebind(pairs: Iterable[tuple[object, object]]) -> None:
    """Points every name in TF-Agents' modules from the first of a pair to the second."""
    replacements = {id(old): new for old, new in pairs}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "tf_agents" and module is not None:
            for attribute, value in list(vars(module).items()):
                if id(value) in replacements:
                    setattr(module, attribute, replacements[id(value)])
