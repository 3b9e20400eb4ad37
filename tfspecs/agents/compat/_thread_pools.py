"""A thread pool that TF-Agents never closes ends without a traceback.

Every `TFPyEnvironment` has one. `multiprocessing` stops its threads at exit, but leaves it marked
as running. Its destructor then writes to a pipe, while Python is taking down what that needs.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import ModuleType

from tfspecs._import_hooks import when_imported
from tfspecs.agents._module_views import view

REASON = "a program with a TFPyEnvironment can end with a traceback from Pool.__del__"

#: For each module that makes a pool: its name for the library, and the library's for the pool.
_PLACES = {
    "environments.batched_py_environment": ("mp_threads", "Pool"),
    "environments.tf_py_environment": ("pool", "ThreadPool"),
    "policies.batched_py_policy": ("mp_threads", "Pool"),
}


def is_needed() -> bool:
    return True


def apply() -> None:
    for module, names in _PLACES.items():
        when_imported(f"tf_agents.{module}", functools.partial(_use_quiet_pool, *names))


def _use_quiet_pool(library: str, name: str, module: ModuleType) -> None:
    setattr(module, library, view(getattr(module, library), **{name: _quiet_pool()}))


@functools.cache
def _quiet_pool() -> type:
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
