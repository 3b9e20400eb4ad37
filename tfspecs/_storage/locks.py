"""A lock that keeps data whole under threads, interrupts, signal handlers, finalizers and forks.

A signal handler or a finalizer runs between any two instructions of a thread, so also while that
thread holds the lock. It cannot wait for the call that it interrupted, and it may raise an error
into that call. So a change has two parts. The first prepares all that can fail, where no reader
looks. The second, its commit, only assigns what the first has worked out, and can be repeated.
"""

from __future__ import annotations

import _thread
import collections
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_Call = tuple[Callable[..., object], tuple[Any, ...]]


class Lock(_thread.RLock):  # type: ignore[misc,name-defined,unused-ignore]
    """A fork waits until no other thread holds it, so the child's copy of the data is whole.

    `with lock` is written in C, so no signal handler runs inside it.

    Attributes:
        postponed: the changes that wait for the end of the call that they interrupted.
        unfinished: the commit that has begun and has not ended, if there is one.
    """

    #: Whether this thread holds the lock.
    is_held: Callable[..., bool] = _thread.RLock._is_owned  # type: ignore[attr-defined]

    def __init__(self) -> None:
        self.postponed: collections.deque[_Call] = collections.deque()
        self.unfinished: _Call | None = None
        self._was_overtaken = False
        with _registry:
            _locks.add(self)

    def read(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Calls `function` with the lock held and with no commit half done."""
        # When Python shuts down it stops all other threads for good, and one of them may hold it.
        if self.is_held() or sys.is_finalizing():
            if (call := self.unfinished) is not None:
                self._was_overtaken = True
                call[0](*call[1])
            return function(*arguments)
        try:
            with self:
                if self.unfinished is not None:
                    self.finish()
                return function(*arguments)
        except BaseException:
            self.release_if_held()
            raise
        finally:
            if self.postponed:
                self.run_postponed()

    def release_if_held(self) -> None:
        """An error from a debugger, or a signal in Python 3.9, can skip the end of a `with`."""
        if self.is_held():
            self.release()

    def change(self, function: Callable[..., object], *arguments: object) -> None:
        """As `read`. If this thread is inside another call, `function` runs when that ends."""
        if self.is_held():
            self.postponed.append((function, arguments))
        else:
            self.read(function, *arguments)

    def commit(self, function: Callable[..., object], *arguments: object) -> None:
        """Calls `function` so that it is completed, whatever interrupts it. The lock is held.

        It must give the same result when it is started again at any point. If a signal handler has
        done that, the first call goes on, and then `function` is called once more.
        """
        try:
            self.unfinished = function, arguments
            function(*arguments)
            while self._was_overtaken:
                self._was_overtaken = False
                function(*arguments)
            self.unfinished = None
        except BaseException:
            self.finish()
            raise

    def finish(self) -> None:
        """After another interrupt the commit stays unfinished, for the next call to complete."""
        if (call := self.unfinished) is not None:
            try:
                call[0](*call[1])
            except Exception:  # It would fail in every later call too.
                self.unfinished = None
                raise
            self.unfinished = None

    def run_postponed(self) -> None:
        while self.postponed:
            with self:
                self.finish()
                if self.postponed:
                    function, arguments = self.postponed.popleft()
                    function(*arguments)

    def wait(self, condition: threading.Condition, timeout: float) -> None:
        """`condition.wait`, for a `threading.Condition(lock)` and a lock that is held once."""
        try:
            if self.postponed:
                self.run_postponed()
            else:
                condition.wait(timeout)
        finally:
            if not self.is_held():  # An interrupt inside `wait` can leave it released.
                self.acquire()
        self.finish()


_locks: weakref.WeakSet[Lock] = weakref.WeakSet()
_registry = threading.RLock()


class _Fork(threading.local):
    """The locks that this thread holds for a fork."""

    def __init__(self) -> None:
        self._held: list[Any] = []

    def acquire(self) -> None:
        # A thread that holds one lock may be waiting for another, so all are let go after a while.
        while not (self._take(_registry) and all(map(self._take, list(_locks)))):
            self.release()

    def _take(self, lock: Any) -> bool:
        if lock.acquire(timeout=0.1):
            self._held.append(lock)
            return True
        return False

    def release(self) -> None:
        while self._held:
            self._held.pop().release()


if hasattr(os, "register_at_fork"):
    _fork = _Fork()
    os.register_at_fork(
        before=_fork.acquire, after_in_parent=_fork.release, after_in_child=_fork.release
    )
