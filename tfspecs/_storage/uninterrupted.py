"""Calls that no signal handler and no garbage collection interrupts.

`Lock.commit` suits a change that is a few assignments. This is for a change to many linked
structures, and for data that a handler must be able to change, read and wait for like any caller.
"""

from __future__ import annotations

import _signal  # `signal` converts to enums, which is slow.
import ctypes
import gc
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from tfspecs._storage.locks import Lock

_Result = TypeVar("_Result")
_SIGNALS = sorted(_signal.valid_signals())
#: `signal.signal` also resets what the system does at a signal. That would undo
#: `signal.siginterrupt` and any handler in C, such as that of `faulthandler`, so it is put back.
_sigaction: Callable[..., object] = (
    ctypes.PyDLL(None).sigaction if os.name == "posix" else lambda *arguments: None
)
#: More room than any system's `struct sigaction` takes.
_Action = ctypes.c_uint64 * 32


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
        actions: dict[int, object] = {}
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
                _replace(handlers, actions, hold)
                return self._run_without_collection(function, arguments)
            finally:
                _restore(handlers, actions, hold)
        except BaseException:
            # A restored handler may have raised before the others were.
            _restore(handlers, actions, hold)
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
        # This thread holds it in a debugger, or inside `function`. When Python shuts down it stops
        # all other threads for good, and one of them may hold it.
        if self.is_held() or sys.is_finalizing():
            return function(*arguments)
        threshold = 0
        try:
            with self:
                threshold = gc.get_threshold()[0]
                result = _call_without_collection(function, arguments, threshold)
            return result
        except BaseException:  # A debugger can raise it anywhere.
            self.release_if_held()
            with self:  # Not while another thread is inside a call.
                if not gc.get_threshold()[0]:
                    gc.set_threshold(threshold)
            raise


def _call_without_collection(
    function: Callable[..., _Result], arguments: tuple[object, ...], threshold: int
) -> _Result:
    """Other threads would see `gc.disable`, and `gc.enable` would undo their own call of it."""
    try:
        gc.set_threshold(0)
        return function(*arguments)
    finally:
        gc.set_threshold(threshold)


def _replace(handlers: dict[int, Any], actions: dict[int, object], stand_in: object) -> None:
    for number, handler in handlers.items():
        _sigaction(number, None, action := _Action())
        actions[number] = action
        handlers[number] = _signal.signal(number, stand_in)
        if handlers[number] is handler:
            _sigaction(number, action, None)
        else:  # A handler has just changed it.
            del actions[number]


def _restore(handlers: dict[int, Any], actions: dict[int, object], stand_in: object) -> None:
    for number, handler in handlers.items():
        if _signal.getsignal(number) is stand_in:
            _signal.signal(number, handler)
        if number in actions and _signal.getsignal(number) is handler:
            _sigaction(number, actions[number], None)
            if (current := _signal.getsignal(number)) is not handler:  # It has just changed.
                _signal.signal(number, current)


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
