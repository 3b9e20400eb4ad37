"""Turning the whole layer on and off: repairs, the local Reverb and our functions."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import threading
from collections.abc import Iterator

from tfspecs._import_hooks import is_importing, when_imported
from tfspecs._tensorflow import callbacks, unconverted
from tfspecs.agents import _patching
from tfspecs.agents._options import Options, options
from tfspecs.agents._upstream import explain_failed_imports, repair, upstream
from tfspecs.agents.error_hooks import _array_as_number
from tfspecs.agents.repairs import _reverb, _subprocesses
from tfspecs.agents.repairs._child_processes import repeat_in_children, stop_repeating
from tfspecs.agents.repairs.keras import _keras2

_lock = threading.RLock()
_is_installed = False


@unconverted
def install(
    *, local_reverb: bool | None = None, trace_policies: bool = False, exact: bool = False
) -> None:
    """Makes TF-Agents run on the installed libraries, and use tfspecs' functions.

    It applies the repairs that newer versions of Keras and NumPy need, provides `reverb` where
    that is missing, and lets `suite_gym` take Gymnasium's environments. It replaces slow functions
    and methods with ones that give the same results, and makes a mismatch name its leaf. All of
    it holds in each Python of this environment that the program starts.

    It imports neither TensorFlow nor TF-Agents, and changes each when the program imports it.
    It can be called more than once. Beside Keras 3, call it before TF-Agents is imported.
    A function that your own code has already imported by name stays the original.

    Args:
        local_reverb: True makes `import reverb` give the local one, and False never does.
            None keeps an earlier call's choice, and otherwise uses the local one only where the
            real one cannot be imported.
        trace_policies: trace a policy from its second call, also if no guard can show that to be
            safe. That freezes the Python values which such a policy reads.
        exact: give stock TF-Agents' own numbers, wrong ones included: no correction, and no
            tracing. Like `trace_policies`, it then stays on until `uninstall`.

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
    add_options(Options(local_reverb, bool(trace_policies), bool(exact)))


def add_options(asked: Options) -> None:
    """`install`. An option that has its default keeps the value of an earlier call or a parent."""
    given = {name: value for name, value in vars(asked).items() if value != getattr(Options, name)}
    with _lock:
        _install(dataclasses.replace(_subprocesses.take_inherited() or options, **given))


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
    global _is_installed
    with _lock:
        _is_installed = False
        vars(options).update(vars(Options()))
        _patching.undo()
        _reverb.choose(False)
        stop_repeating(_install)
        _subprocesses.stop_passing_on()


@unconverted
@contextlib.contextmanager
def installed(
    *, local_reverb: bool | None = None, trace_policies: bool = False, exact: bool = False
) -> Iterator[None]:
    """Calls `install` for the length of a `with` block. An earlier `install` stays in force.

    >>> from tf_agents.utils import nest_utils
    >>> with installed():
    ...     nest_utils.where is tfspecs.agents.nest_utils.where
    True
    """
    earlier = dataclasses.replace(options) if _is_installed else None
    install(local_reverb=local_reverb, trace_policies=trace_policies, exact=exact)
    try:
        yield
    finally:
        if earlier is None:
            uninstall()
        elif _is_installed and options != earlier:
            with _lock:
                _reverb.choose(False)
                _install(earlier)


def _install(wanted: Options) -> None:
    """Puts exactly these options in force."""
    global _is_installed
    _subprocesses.take_inherited()  # A process that `multiprocessing` spawns gets them twice.
    repair()
    if "tf_agents" in sys.modules and not is_importing(sys.modules["tf_agents"]):
        upstream("utils")  # An untested version is refused before anything changes.
    explain_failed_imports()
    if wanted.exact != options.exact:
        _patching.undo()
    _is_installed = True
    vars(options).update(vars(wanted))
    _reverb.choose(wanted.local_reverb)
    if wanted.keras2:
        _keras2.use_for_keras()
    repeat_in_children(_install, wanted)
    _subprocesses.pass_on(wanted)
    _patching.apply([_array_as_number.patch])
    when_imported("tf_agents", _patch_agents)


def _patch_agents(imported: object) -> None:
    # If a module of ours is what imports TF-Agents, the patches may need all of that module.
    for name, module in list(sys.modules.items()):
        if name.startswith("tfspecs.") and module is not imported and is_importing(module):
            return when_imported(name, _patch_agents)
    if _is_installed:
        upstream("utils")
        callbacks.end_at_exit()  # The datasets of TF-Agents' Python buffers call Python.
        left_out = _patching.declared("corrections") if options.exact else []
        _patching.apply(patch for patch in _patching.declared() if patch not in left_out)
