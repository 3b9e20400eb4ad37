"""What a call depends on in its thread and its process, besides the objects that it reads."""

from __future__ import annotations

import contextlib
import pickle
import random
import signal
import threading
import weakref
from collections.abc import Hashable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from tfspecs._tensorflow import private, tf


def context_key() -> Hashable:
    """The device, and how summaries are written. It has the id of the condition, or its parts."""
    context, state = private.context(), private.summary_state
    # Without a default writer the rest still counts, since a call may bring its own.
    writer, condition = state.writer, state.is_recording
    if writer is None and condition is None:
        return context.device_name, context.scope_name
    condition = _value_of(condition)
    if type(condition) is FunctionType and not (condition.__defaults__ or condition.__kwdefaults__):
        # A loop may make its lambda anew each time.
        condition = tuple(map(id, (condition.__code__, *(condition.__closure__ or ()))))
    elif condition is not None and not isinstance(condition, int):
        condition = (id(condition),)
    # A writer that the program drops must still close its file.
    return context.device_name, context.scope_name, writer and weakref.ref(writer), condition


def fixed_condition() -> contextlib.AbstractContextManager[object]:
    """For a trace: the condition for summaries has the value that is in `context_key`."""
    return tf.summary.record_if(_value_of(private.summary_state.is_recording))


def _value_of(condition: Any) -> Any:
    """A condition for summaries, with a tensor or an array as the bool that it holds."""
    is_array = isinstance(condition, (tf.Tensor, np.ndarray, np.generic))
    return bool(np.all(condition)) if is_array else condition


def state_of_generators() -> object:
    """It changes with each draw from the global generators, whose values a trace would freeze."""
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))


@contextlib.contextmanager
def delaying_signals() -> Iterator[None]:
    """The program's handlers run after a trace, which would take them for a part of the call."""
    is_main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as handling, contextlib.ExitStack() as restoring:
        for number in signal.valid_signals() if is_main else ():
            handler = signal.getsignal(number)
            if callable(handler) and handler is not signal.default_int_handler:
                restoring.callback(signal.signal, number, handler)
                signal.signal(number, lambda *args, own=handler: handling.callback(own, *args))
        yield
