"""Saying that a rate limiter of the real Reverb blocks a call that nobody is going to unblock.

The calls wait in C++ and raise nothing, so a thread reads each table's own count of waiting time.
"""

from __future__ import annotations

import inspect
import threading
import weakref
from collections.abc import Callable
from typing import Any

from tfspecs.agents._stalls import INSERT, SAMPLE, Stall
from tfspecs.agents.error_hooks._hook import patch

_POLL_SECONDS = 1.0
_WAITS = {"waiting_for_sampling_ms": INSERT, "waiting_for_inserts_ms": SAMPLE}
_SETTINGS = ("samples_per_insert", "min_size_to_sample", "min_diff", "max_diff")


@patch.replace("reverb.server:Server.__init__")
def _watching_tables(original: Callable[..., None]) -> Callable[..., None]:
    def __init__(self: object, tables: Any = None, *args: object, **kwargs: object) -> None:
        original(self, tables, *args, **kwargs)
        is_gone = threading.Event()
        weakref.finalize(self, is_gone.set)
        name = "tfspecs rate limiters"
        threading.Thread(
            target=_watch, args=(list(tables), is_gone), name=name, daemon=True
        ).start()

    is_real = inspect.unwrap(original).__globals__["__name__"] == "reverb.server"
    return __init__ if is_real else original


def _watch(tables: list[Any], is_gone: threading.Event) -> None:
    stalls: dict[tuple[str, str], Stall] = {}
    waited: dict[tuple[str, str], int] = {}
    while not is_gone.wait(_POLL_SECONDS):
        for info in (table.info for table in tables):
            limiter = info.rate_limiter_info
            for field, kind in _WAITS.items():
                key, total = (info.name, field), getattr(info.table_worker_time, field)
                if key not in stalls:
                    settings = ", ".join(f"{name}={getattr(limiter, name)}" for name in _SETTINGS)
                    stalls[key] = Stall(info.name, f"RateLimiter({settings})", kind)
                if total > waited.get(key, 0):
                    counts = limiter.insert_stats.completed, limiter.sample_stats.completed
                    stalls[key].note(info.current_size, *counts, is_in_background=True)
                waited[key] = total
