"""Telling tensors from arrays, and making tensors of arrays."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from tfspecs._tensorflow import classes, private
from tfspecs._tensorflow._loading import is_loaded, tf
from tfspecs._types import Array, Tensor

_T = TypeVar("_T")

ARRAY_TYPES: frozenset[type] = frozenset({np.ndarray, *np.sctypeDict.values()})
_NEVER_TENSORS = ARRAY_TYPES | {int, float, bool, list, tuple}


def is_tensor(value: object) -> bool:
    """`tf.is_tensor`, which takes ten microseconds to say no. It imports nothing."""
    cls = type(value)
    return cls is classes.EagerTensor or (
        cls not in _NEVER_TENSORS and is_loaded() and tf.is_tensor(value)
    )


def executing_eagerly() -> bool:
    """Whether no graph is being built. It imports nothing."""
    return not is_loaded() or tf.executing_eagerly()


def is_compiling() -> bool:
    """Whether the graph being built will be compiled by XLA."""
    in_xla = private.in_xla_context
    return in_xla is not None and in_xla(tf.compat.v1.get_default_graph())


def to_tensor(array: Array | np.generic) -> Tensor:
    """`tf.convert_to_tensor` for a NumPy array or scalar, in any byte order.

    It copies first, because TensorFlow builds a tensor on the array's own memory whenever
    that is aligned. So does every raw op that is given an array: convert it here first.
    """
    dtype = array.dtype
    array = np.array(array, dtype if dtype.isnative else dtype.newbyteorder("="), order="C")
    if private.context is not None and private.EagerTensor is not None:
        context = private.context()
        if context.executing_eagerly():
            context.ensure_initialized()
            # With "" for a device it runs an op to place the tensor, at six times the cost.
            return private.EagerTensor(array, context.device_name or None, None)
    return tf.convert_to_tensor(array)


def tensor_if_array(operand: _T | Array | np.generic) -> _T | Tensor:
    """An operand that a raw op can take without sharing the caller's memory."""
    return to_tensor(operand) if isinstance(operand, (np.ndarray, np.generic)) else operand
