"""Keeping each item of a `TFUniformReplayBuffer` whole while other threads add and sample.

TF-Agents holds the buffer's mutex only to count. It writes and reads the leaves afterwards, so a
dataset's thread can get a row that is half written, or not written yet. Here that same mutex is
held for a whole write or read, in a graph too, and the count inside does not take it again.
"""

from __future__ import annotations

import contextlib
import functools
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from tfspecs._tensorflow import has_strategy, is_tensor, tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._buffers._tables import is_stock_buffer

_Method = Callable[..., Nest]


class _Thread(threading.local):
    #: Whether this thread holds a buffer's mutex, or is tracing ops that will.
    holds = False


_thread = _Thread()


def holding_mutex(method: _Method) -> _Method:
    """A method of a buffer that runs with its mutex held. AutoGraph still reaches `method`."""

    def whole(buffer: object, *args: object, **kwargs: object) -> Nest:
        if not _can_hold(buffer):
            return method(buffer, *args, **kwargs)
        if tf.executing_eagerly():
            return _call_eagerly(buffer, functools.partial(method, buffer, *args, **kwargs))
        with _in_graph(buffer, [args, kwargs]) as release_after:
            return release_after(method(buffer, *args, **kwargs))

    return whole


@unconverted
def _can_hold(buffer: Any) -> bool:
    # A program's own methods could call a traced function that waits for the mutex. Replicas wait
    # for each other, so none may keep the others out.
    return not _thread.holds and is_stock_buffer(buffer) and not has_strategy()


def _mutex(buffer: Any) -> object:
    section = buffer._last_id_cs
    if "execute" not in vars(section):
        section.execute = functools.partial(_execute, section)
    return section._handle


@unconverted
def _execute(section: Any, function: Callable[[], Nest], *args: object, **kwargs: object) -> Nest:
    if _thread.holds:
        return function()
    return type(section).execute(section, function, *args, **kwargs)


@unconverted
def _call_eagerly(buffer: object, call: Callable[[], Nest]) -> Nest:
    """The mutex is held for as long as the tensor `_lock` exists, so no traceback may keep that."""
    try:
        _thread.holds = True
        try:
            _lock = tf.raw_ops.MutexLock(mutex=_mutex(buffer))
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)
            raise
        return call()
    finally:
        _lock = None
        _thread.holds = False


@unconverted
@contextlib.contextmanager
def _in_graph(buffer: object, arguments: Nest) -> Iterator[Callable[[Nest], Nest]]:
    # The mutex is taken only when nothing else is left to wait for, since that could be a dataset
    # which needs it. So it follows the arguments, and the assertion, which `tf.function` puts after
    # all earlier ops that have side effects.
    leaves = tf.nest.flatten(arguments, expand_composites=True)
    earlier = [leaf for leaf in leaves if is_tensor(leaf) and tf.is_symbolic_tensor(leaf)]
    with tf.control_dependencies([*earlier, tf.raw_ops.Assert(condition=True, data=[0])]):
        lock = tf.raw_ops.MutexLock(mutex=_mutex(buffer))
    try:
        _thread.holds = True
        with tf.control_dependencies([lock]):
            yield functools.partial(_release_after, lock)
    finally:
        _thread.holds = False


@unconverted
def _release_after(lock: object, result: Nest) -> Nest:
    with tf.control_dependencies(tf.nest.flatten(result, expand_composites=True)):
        release = tf.raw_ops.ConsumeMutexLock(mutex_lock=lock)
    if isinstance(result, tf.Operation):
        return tf.group(release)
    with tf.control_dependencies([release]):
        return tf.nest.map_structure(tf.identity, result, expand_composites=True)
