"""The one lock of the local Reverb, waiting for a table, and ending such a wait with Ctrl-C.

Python handles a signal only on the main thread, between two instructions. While that thread is
inside TensorFlow, waiting for a dataset, it handles none. So the waiting threads learn of Ctrl-C
through `signal.set_wakeup_fd`, and fail, which makes TensorFlow raise an error there.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

from tfspecs._storage.uninterrupted import UninterruptedLock
from tfspecs._tensorflow import callbacks

Result = TypeVar("Result")

#: Guards all tables. Nobody waits for a rate limiter while holding it.
LOCK = UninterruptedLock()
#: How long a thread sleeps before it looks for Ctrl-C, a stopped server or a dropped iterator.
POLL_SECONDS = 0.05


class _CtrlC:
    """Tells other threads that the main thread is inside TensorFlow with a Ctrl-C unhandled."""

    def __init__(self) -> None:
        self._pipe: tuple[int, int] | None = None
        self._last_look = self._noticed = 0.0
        self._place: tuple[FrameType, int] | None = None

    def listen(self) -> None:
        """Does nothing if the program, or its event loop, has a wakeup descriptor of its own."""
        is_main = threading.current_thread() is threading.main_thread()
        if self._pipe is not None or not is_main or os.name != "posix":
            return
        self._pipe = os.pipe()
        for end in self._pipe:
            os.set_blocking(end, False)
        self._set_wakeup(self._pipe[1], instead_of=-1)

    def stop_listening(self) -> None:
        if self._pipe is not None:
            self._set_wakeup(-1, instead_of=self._pipe[1])
            for end in self._pipe:
                os.close(end)
            self._pipe = None

    @staticmethod
    def _set_wakeup(descriptor: int, instead_of: int) -> None:
        previous = signal.set_wakeup_fd(descriptor, warn_on_full_buffer=False)
        if previous != instead_of:
            signal.set_wakeup_fd(previous)

    def is_unhandled(self) -> bool:
        if self._pipe is None:
            return False
        now, signals = time.monotonic(), b""
        with contextlib.suppress(BlockingIOError):
            signals = os.read(self._pipe[0], 2**16)
        is_recent, self._last_look = now - self._last_look < 1, now
        if signal.SIGINT in signals and is_recent:
            self._place, self._noticed = _place_in_tensorflow(), now
        if self._place is not None and self._place != _place_in_tensorflow():
            self._place = None
        return (
            self._place is not None
            and now - self._noticed > 2 * POLL_SECONDS
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )


def _place_in_tensorflow() -> tuple[FrameType, int] | None:
    """The main thread's frame and instruction, if they are TensorFlow's."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    if frame is None or not frame.f_globals.get("__name__", "").startswith("tensorflow."):
        return None
    return frame, frame.f_lasti


ctrl_c = _CtrlC()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ctrl_c.stop_listening)


class Waiters(list["threading.Lock"]):
    """The threads that wait for a change. Each sleeps on a lock of its own."""

    def wait_for(
        self,
        timeout: float | None,
        on_wait: Callable[[], None],
        attempt: Callable[..., Result | None],
        *arguments: object,
    ) -> Result | None:
        """The first result of `attempt` that is not None, or None after `timeout` seconds.

        Each attempt holds `LOCK`. Between them signal handlers run, and may use any table.
        `on_wait` is called before each sleep, without the lock.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            sleep = threading.Lock()
            result = LOCK.run(self._try, sleep, attempt, arguments)
            if result is not None:
                return result
            try:
                left = deadline - time.monotonic()
                if left <= 0:
                    return None
                if ctrl_c.is_unhandled() and callbacks.is_inside():
                    raise InterruptedError("a KeyboardInterrupt ended the wait for a rate limiter")
                on_wait()
                sleep.acquire(timeout=min(left, POLL_SECONDS))
            finally:
                with contextlib.suppress(ValueError):
                    self.remove(sleep)

    def _try(
        self,
        sleep: threading.Lock,
        attempt: Callable[..., Result | None],
        arguments: tuple[object, ...],
    ) -> Result | None:
        result = attempt(*arguments)
        if result is None:
            sleep.acquire()
            self.append(sleep)
        return result

    def wake_one(self) -> None:
        with contextlib.suppress(IndexError):  # The last one has just stopped waiting.
            self.pop(0).release()

    def wake_all(self) -> None:
        while self:
            self.wake_one()
