"""A store works on NumPy's arrays, and so outside TensorFlow's graphs."""

from __future__ import annotations

import functools
import inspect
import signal
import traceback
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, is_loaded, is_tensor, tf
from tfspecs._types import Array
from tfspecs.specs._values import is_symbolic


def as_plain_array(value: object) -> Array:
    """The elements of an array, a scalar or an eager tensor, in this machine's byte order."""
    if type(value) is np.ndarray and value.dtype.isnative:
        return value
    if is_symbolic(value):
        raise TypeError(
            "a store cannot be changed inside a graph: call it eagerly, or through"
            " tf.numpy_function"
        )
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise TypeError("a masked array would lose its mask: store x.filled() and the mask")
    if is_tensor(value):
        value = tf.convert_to_tensor(value).numpy()  # `np.asarray` misreads some scalar tensors.
    # NumPy's own string dtypes would drop the zero bytes at the end.
    array = np.asarray(value, object if isinstance(value, (str, bytes)) else None)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def numbers_of_tensor(value: Any) -> Any:
    """The array of an eager tensor of numbers. Any other value stays as it is."""
    if type(value) is classes.EagerTensor and (value.dtype.is_integer or value.dtype.is_floating):
        return value.numpy()
    return value


def refuse_tracing(
    call: str, advice: str = "call it outside, or through tf.numpy_function"
) -> None:
    """A signal handler is no part of the function whose tracing it interrupts, so it may go on."""
    if is_loaded() and tf.inside_function() and not _is_in_signal_handler():
        raise graph_error(call, advice)


def graph_error(call: str, advice: str) -> TypeError:
    return TypeError(
        f"a store cannot be used inside a graph: {call} would run once, while it is traced, and"
        f" its result would be the same at every call. To fix it, {advice}"
    )


def _is_in_signal_handler() -> bool:
    handlers = map(signal.getsignal, signal.valid_signals())
    functions = (x.func if isinstance(x, functools.partial) else x for x in handlers)
    codes = {getattr(function, "__code__", None) for function in functions}
    return any(frame.f_code in codes for frame, _ in traceback.walk_stack(inspect.currentframe()))
