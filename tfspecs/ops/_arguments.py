"""Checking the arguments of batch operations that are not nests: indices, counts and masks."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from tfspecs._tensorflow import is_tensor, tensor_if_array, tf
from tfspecs._types import Array, Size, Tensor
from tfspecs.checks._assertions import element_assertion
from tfspecs.checks._container_hints import in_words
from tfspecs.nest import flatten
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._describe import describe
from tfspecs.specs._outer_dims import as_int64
from tfspecs.specs._values import MASKED, has_masked_elements, is_symbolic


def as_elements(value: object, name: str, kind: Literal["booleans", "integers"]) -> Array | Tensor:
    """The argument called `name` as an array, or as a tensor if it is or holds one."""
    leaves = flatten(value)
    for leaf in leaves:
        if has_masked_elements(leaf):
            raise TypeError(f"{name}: {MASKED}")
        if describe(leaf).form is None:
            advice = ": pass range(start, stop)" if isinstance(leaf, slice) else ""
            raise TypeError(f"{name} must be {kind}, not {in_words(leaf)}{advice}")
    if any(map(is_tensor, leaves)):
        elements = tf.convert_to_tensor(value)
    else:
        elements = np.asarray(value, None if leaves else bool if kind == "booleans" else np.int64)
    described = describe(elements)
    dtype = described.dtype
    if dtype is None or not (dtype.is_bool if kind == "booleans" else dtype.is_integer):
        given = elements.dtype if isinstance(elements, np.ndarray) else elements.dtype.name
        raise TypeError(f"{name} must be {kind}, not {given}")
    if described.shape is None:
        raise ValueError(f"the rank of {name} must be known when tracing")
    return elements


def as_indices(indices: object, size: Size) -> Array | Tensor:
    """Indices within `size` rows, counted from the start. Negative ones count from the end."""
    given = as_elements(indices, "indices", "integers")
    if not isinstance(size, int) or is_symbolic(given):
        dtype = describe(given).dtype
        # The cast makes a huge unsigned index negative, and that must not count from the end.
        least = 0 if dtype is not None and dtype.is_unsigned else -size
        tensor = tf.cast(tensor_if_array(given), tf.int64)
        mask = (tensor >= least) & (tensor < size)
        message = "an index is out of range for the outer dim"
        with tf.control_dependencies([element_assertion(mask, tensor, message)]):
            return tf.where(tensor < 0, tensor + size, tensor)
    array = np.asarray(given)
    if array.size and not -size <= int(array.min()) <= int(array.max()) < size:
        worst = array.max() if int(array.max()) >= size else array.min()
        raise IndexError(f"index {worst} is out of range for an outer dim of size {size}")
    array = np.asarray(array.astype(np.int64) % max(size, 1))
    return tf.convert_to_tensor(array) if is_tensor(given) else array


def as_count(count: object, name: str) -> Size:
    """A scalar as an int of 0 or more, or as an int64 tensor if its value is not known yet."""
    scalar = as_elements(count, name, "integers")
    if len(scalar.shape):
        raise ValueError(f"{name} must be a scalar")
    if is_symbolic(scalar):
        return tf.cast(scalar, tf.int64)
    return as_rank(int(np.asarray(scalar)), name)


def as_parts(parts: Any, total: Size | None) -> int | Array | Tensor:
    """A number of parts, or a vector of their sizes. They must make up `total` if it is an int."""
    if isinstance(parts, (list, tuple)) and any(map(is_symbolic, parts)):
        parts = tf.stack([as_int64(size, "parts") for size in parts])
    if is_symbolic(parts) and tf.get_static_value(parts) is None:
        if parts.shape.rank != 1 or parts.shape[0] is None:
            raise ValueError("cannot split: the number of parts must be known when tracing")
        return parts
    sizes = np.array(tf.get_static_value(parts) if is_symbolic(parts) else parts)
    if sizes.dtype.kind not in "iu" or sizes.ndim > 1 or not sizes.size:
        raise TypeError(f"parts must be a number or a list of sizes, not {parts!r:.60}")
    if sizes.ndim == 0:
        if sizes < 1 or (isinstance(total, int) and total % int(sizes)):
            raise ValueError(f"cannot split {total} rows into {sizes} equal parts")
        return int(sizes)
    given = sizes.tolist()
    if sizes.max() >= 2**63:
        raise ValueError(f"cannot split {total} rows into parts of {given!s:.60}")
    sizes = sizes.astype(np.int64)
    if isinstance(total, int):
        if np.count_nonzero(sizes == -1) == 1:
            sizes[sizes == -1] = total - sizes.sum() - 1
        if sizes.sum() != total or sizes.min() < 0:
            raise ValueError(f"cannot split {total} rows into parts of {given!s:.60}")
    return sizes
