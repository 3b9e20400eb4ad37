"""Conversions that TF-Agents leaves to NumPy and TensorFlow. Here a lossy one is an error."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, is_tensor, tensor_if_array, tf
from tfspecs._types import RaggedTensor, SparseTensor, Tensor
from tfspecs.checks._cast import changed_by_cast


def require_unchanged(operands: Iterable[object], dtype: np.dtype[Any]) -> None:
    """Raises if converting an operand to `dtype` does more than round a float."""
    for operand in operands:
        if is_tensor(operand):
            continue
        before = np.asarray(operand)
        if before.dtype == dtype:
            continue
        # NumPy 2 turns any text but an empty one into True.
        is_text_to_bool = before.dtype.kind in "SU" and dtype.kind == "b"
        is_changed = changed_by_cast(before, dtype) | is_text_to_bool
        if np.any(is_changed):
            with np.errstate(all="ignore"):
                old, new = before[is_changed].item(0), before[is_changed].astype(dtype).item(0)
            raise ValueError(
                f"{old!r} would become {new!r} as {dtype}: give the leaves one dtype that holds"
                " their values"
            )


def require_in_range(operands: Iterable[object], dtype: object) -> None:
    """Raises if a Python integer is outside `dtype`, where that is uint64.

    TensorFlow 2.22 ends the process when it is asked to convert such a number.
    """
    for operand in operands:
        if isinstance(operand, int) and not 0 <= operand < 2**64 and dtype == np.uint64:
            raise ValueError(
                f"{operand} is out of range for uint64: give the leaves one dtype that holds"
                " their values"
            )


def as_tensor(leaf: object, dtype_hint: object = None) -> Tensor | SparseTensor | RaggedTensor:
    """A leaf as a tensor of any form, which shares no memory with an array."""
    if type(leaf) is classes.EagerTensor or isinstance(leaf, classes.SPARSE_OR_RAGGED):
        return leaf
    if dtype_hint is None and type(leaf) is np.ndarray:
        return tensor_if_array(leaf)
    require_in_range([leaf], dtype_hint)
    tensor = tf.convert_to_tensor(in_native_order(leaf), dtype_hint=dtype_hint)
    require_unchanged([leaf], np.dtype(tensor.dtype.as_numpy_dtype))
    return tensor


def in_native_order(leaf: object) -> object:
    """TensorFlow reads an array's bytes in this machine's order, whatever its dtype says."""
    if isinstance(leaf, np.ndarray) and not leaf.dtype.isnative:
        return leaf.astype(leaf.dtype.newbyteorder("="))
    return leaf
