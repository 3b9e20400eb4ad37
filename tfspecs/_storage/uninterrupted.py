"""Calls that no signal handler and no garbage collection interrupts.

`Lock.commit` suits a change that is a few assignments. This is for a change to many linked
structures, and for data that a handler must be able to change, read and wait for like any caller.
"""

from __future__ import annotations

import _signal  # `signal` converts to enums, which is slow.
import gc
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from tfspecs._storage.locks import Lock

_Result = TypeVar("_Result")
_SIGNALS = sorted(_signal.valid_signals())


class UninterruptedLock(Lock):  # type: ignore[misc,unused-ignore]
    """A lock whose holder runs signal handlers and collects garbage only after letting it go."""

    def __init__(self) -> None:
        super().__init__()
        #: The handler of each signal at the last look, and those that are written in Python.
        self._seen: tuple[list[object], dict[int, Any]] = [], {}

    def run(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Calls `function` with the lock held. It must not wait for another thread."""
        thread = threading.get_ident()
        if thread != threading.main_thread().ident:  # Only the main thread runs handlers.
            return self._run_without_collection(function, arguments)
        handlers = self._python_handlers()
        arrived: dict[int, FrameType | None] = {}
        is_running = True

        def hold(number: int, frame: FrameType | None) -> None:
            # It can stay installed: after a second interrupt, or if another thread forks.
            if is_running and threading.get_ident() == thread:
                arrived[number] = frame
            else:
                handlers[number](number, frame)

        try:
            try:
                for number in handlers:
                    handlers[number] = _signal.signal(number, hold)
                return self._run_without_collection(function, arguments)
            finally:
                _restore(handlers, hold)
        except BaseException:
            _restore(handlers, hold)  # A restored handler may have raised before the others were.
            raise
        finally:
            is_running = False
            if arrived:
                _handle(arrived)

    def _python_handlers(self) -> dict[int, Any]:
        current, seen = list(map(_signal.getsignal, _SIGNALS)), self._seen
        if current != seen[0]:
            seen = self._seen = current, {n: x for n, x in zip(_SIGNALS, current) if callable(x)}
        return seen[1].copy()

    def _run_without_collection(
        self, function: Callable[..., _Result], arguments: tuple[object, ...]
    ) -> _Result:
        if self.is_held():  # From a debugger, or from `function` itself.
            return function(*arguments)
        was_enabled = False
        try:
            with self:
                was_enabled = gc.isenabled()
                gc.disable()
                result = function(*arguments)
                if was_enabled:
                    gc.enable()
            return result
        except BaseException:
            self.release_if_held()
            with self:  # Not while another thread is inside a call.
                if was_enabled:
                    gc.enable()
            raise


def _restore(handlers: dict[int, Any], stand_in: object) -> None:
    for number, handler in handlers.items():
        if _signal.getsignal(number) is stand_in:
            _signal.signal(number, handler)


def _handle(arrived: dict[int, FrameType | None]) -> None:
    """Runs the handler of each signal, also after one of them has raised an error."""
    number = next(iter(arrived))
    frame = arrived.pop(number)
    try:
        if callable(handler := _signal.getsignal(number)):
            handler(number, frame)
    finally:
        if arrived:
            _handle(arrived)
