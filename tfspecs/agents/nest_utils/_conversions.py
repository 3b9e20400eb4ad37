"""The conversions that the originals leave to NumPy and TensorFlow, with their losses refused."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfspecs._tf import EagerTensor, is_tensor, tensor_if_array, tf
from tfspecs.checks._cast import _survives
from tfspecs.specs._leaves import COMPOSITES, is_real


def require_unchanged(operands: Iterable[object], dtype: np.dtype[Any]) -> None:
    """Raises if converting an operand to `dtype` does more than round a float."""
    for operand in operands:
        if is_tensor(operand):
            continue
        before = np.asarray(operand)
        if before.dtype == dtype:
            continue
        is_changed = changed_by_cast(before, dtype)
        if np.any(is_changed):
            with np.errstate(all="ignore"):
                old, new = before[is_changed].item(0), before[is_changed].astype(dtype).item(0)
            raise ValueError(
                f"{old!r} would become {new!r} as {dtype}: give the leaves one dtype that holds"
                " their values"
            )


def changed_by_cast(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    """Which numbers `astype` changes, by the rule for casts. It may round a float."""
    source, target = _number_dtype(array.dtype), _number_dtype(dtype)
    if source is None or target is None:
        # NumPy writes numbers as text to join them with text. Objects keep their values.
        return np.full(array.shape, source is not None and dtype.kind in "SU")
    if source.is_bool:
        return np.zeros(array.shape, bool)
    with np.errstate(invalid="ignore"):
        is_kept = _survives(array, source, target)
        if source.is_floating and (target.is_integer or target.is_bool):
            is_kept &= array == np.trunc(array)  # The rule would round a fraction.
    return ~np.asarray(is_kept)


def _number_dtype(dtype: np.dtype[Any]) -> Any:
    """TensorFlow's dtype for these numbers, or None if they are not its numbers."""
    try:
        found = tf.as_dtype(dtype if dtype.isnative else dtype.newbyteorder("="))
    except TypeError:
        return None
    return found if is_real(found) or found.is_complex else None


def as_tensor(leaf: object, dtype_hint: object = None) -> Any:
    """A leaf as a tensor of any form, which shares no memory with an array."""
    if type(leaf) is EagerTensor or isinstance(leaf, COMPOSITES):
        return leaf
    if dtype_hint is None and type(leaf) is np.ndarray:
        return tensor_if_array(leaf)
    tensor = tf.convert_to_tensor(in_native_order(leaf), dtype_hint=dtype_hint)
    require_unchanged([leaf], np.dtype(tensor.dtype.as_numpy_dtype))
    return tensor


def in_native_order(leaf: object) -> object:
    """TensorFlow reads an array's bytes in this machine's order, whatever its dtype says."""
    if isinstance(leaf, np.ndarray) and not leaf.dtype.isnative:
        return leaf.astype(leaf.dtype.newbyteorder("="))
    return leaf
