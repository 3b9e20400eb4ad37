"""Ending the datasets that call Python before Python shuts down.

An iterator's threads go on calling Python after the program's last line. A thread that does so
during the shutdown is stopped for good, and the iterator's destructor then waits for it for ever.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from tfspecs._tensorflow import private
from tfspecs._tensorflow._loading import tf

_Result = TypeVar("_Result")
#: Calls that belong to no iterator that Python knows are taken to be over after this pause.
_QUIET_SECONDS = 0.1
_MAX_WAIT_SECONDS = 5


class _Callbacks:
    """The calls that TensorFlow makes into Python."""

    def __init__(self) -> None:
        self.is_exiting = False
        self._is_registered = False
        self._threads: set[int] = set()
        self._last_end = float("-inf")

    def end_at_exit(self) -> None:
        """For whoever makes a dataset or an op that calls Python."""
        if not self._is_registered:
            self._is_registered = True
            atexit.register(_AfterExitHandlers(self._finish))

    def run(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Calls `function` for TensorFlow. One that can wait must stop when `is_exiting`."""
        try:
            self._threads.add(threading.get_ident())
            return function(*arguments)
        finally:
            self._last_end = time.monotonic()
            self._threads.discard(threading.get_ident())

    def is_inside(self) -> bool:
        return threading.get_ident() in self._threads

    def _finish(self) -> None:
        self.is_exiting = True
        _end_iterators()
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while (now := time.monotonic()) < deadline and (
            self._threads or now - self._last_end < _QUIET_SECONDS
        ):
            time.sleep(0.01)

    def forget_threads(self) -> None:
        self._threads.clear()


class _AfterExitHandlers:
    """An exit handler that acts when `atexit` drops it, so the program's own ones can read data."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function, self._process, self._is_due = function, os.getpid(), False

    def __call__(self) -> None:
        self._is_due = os.getpid() == self._process  # A forked child has none of the threads.

    def __del__(self) -> None:
        if self._is_due:
            self._function()


def _end_iterators() -> None:
    """Gives each iterator an empty dataset. That ends its threads, and waits for them."""
    kind = private.OwnedIterator
    for iterator in gc.get_referrers(kind) if kind else ():
        if type(iterator) is kind:
            # An iterator that was made in a graph has no threads of its own.
            with contextlib.suppress(AttributeError, TypeError, ValueError, tf.errors.OpError):
                resource = iterator._iterator_resource
                with tf.device(resource.device):
                    empty = tf.data.experimental.to_variant(iterator._dataset.take(0))
                    tf.raw_ops.MakeIterator(dataset=empty, iterator=resource)


callbacks = _Callbacks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=callbacks.forget_threads)
