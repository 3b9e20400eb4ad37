"""A program starts and ends without warnings and tracebacks that it can do nothing about."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable
from types import ModuleType

from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._module_views import view

_imports = Patch(
    __name__,
    "import_noise",
    "importing TF-Agents prints SyntaxWarnings, and gym's advice to upgrade, which breaks it",
)
_pools = Patch(
    __name__,
    "thread_pools",
    "a program with a TFPyEnvironment can end with a traceback from Pool.__del__",
)


@_imports.run
def _ignore_syntax_warnings() -> None:
    """Python warns whenever it compiles three of TF-Agents' files, or AutoGraph's copies of them.

    That is at the first import after an installer that does not compile, and at every import from a
    folder that cannot be written.
    """
    # The compiler gives the file's path as the module.
    files = r"(.*[/\\])?(tf_agents[/\\.]|__autograph_generated_file)"
    warnings.filterwarnings("ignore", '"is', SyntaxWarning, files)


@_imports.replace("gym_notices.notices:notices")
def _no_notices(notices: object) -> dict[str, str]:
    """gym says that it does not support NumPy 2, which other repairs see to."""
    return {}


@_pools.replace(
    "tf_agents.environments.batched_py_environment:mp_threads",
    "tf_agents.policies.batched_py_policy:mp_threads",
)
def _with_quiet_pool(library: ModuleType) -> ModuleType:
    return view(library, Pool=_quiet_pool())


@_pools.replace("tf_agents.environments.tf_py_environment:pool")
def _with_quiet_thread_pool(library: ModuleType) -> ModuleType:
    return view(library, ThreadPool=_quiet_pool())


@functools.cache
def _quiet_pool() -> type:
    """The class of the thread pools that TF-Agents never closes.

    `multiprocessing` stops their threads at exit, but leaves them marked as running. The destructor
    then writes to a pipe, while Python is taking down what that needs.
    """
    from multiprocessing import pool

    # At exit a module's names may be gone, so the methods hold what they need.
    def unless_exiting(method: Callable[[pool.ThreadPool], None]) -> Callable[..., None]:
        is_exiting = sys.is_finalizing
        return lambda self: None if is_exiting() else method(self)

    class ThreadPool(pool.ThreadPool):
        __del__ = unless_exiting(pool.ThreadPool.__del__)
        # `BatchedPyPolicy` calls these from its own destructor.
        close = unless_exiting(pool.ThreadPool.close)
        join = unless_exiting(pool.ThreadPool.join)

    return ThreadPool
