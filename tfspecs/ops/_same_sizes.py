"""Padding leaves to the sizes of the largest, so that they can be stacked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, tf
from tfspecs._types import Operand, Shape, Size
from tfspecs.ops import _dense
from tfspecs.ops._reshape import with_shape
from tfspecs.specs._describe import describe
from tfspecs.specs._outer_axes import size_vector, sizes_of
from tfspecs.specs._values import is_symbolic


def without_ragged_dims(leaf: Any) -> object:
    """A ragged tensor padded to its longest rows. Any other leaf stays as it is."""
    return leaf.to_tensor() if isinstance(leaf, classes.RaggedTensor) else leaf


def with_same_sizes(leaves: Sequence[Any], spec_shape: Shape | None) -> list[Operand]:
    """Pads each dim at its end, except the last dims for which `spec_shape` has a size.

    Leaves that are sparse, or that differ in rank or dtype, are left for the caller to refuse.
    """
    if any(isinstance(leaf, classes.SparseTensor) for leaf in leaves):
        return list(leaves)
    shapes = list(map(sizes_of, leaves))
    if len({(len(shape), describe(leaf).dtype) for leaf, shape in zip(leaves, shapes)}) > 1:
        return list(leaves)
    rank, padded = len(shapes[0]), _with_one_kind_of_string(leaves)
    fixed = {rank - n for n, size in enumerate(reversed(spec_shape or ()), 1) if size is not None}
    for axis, sizes in enumerate(zip(*shapes)):
        if axis not in fixed:
            longest = _greatest(sizes)
            padded = [_pad(leaf, size, longest, axis) for leaf, size in zip(padded, sizes)]
    return padded


def _with_one_kind_of_string(leaves: Sequence[Any]) -> list[Any]:
    """An empty object array does not show that its padding must be `str`, as the others' is."""
    objects = [x for x in leaves if isinstance(x, np.ndarray) and x.dtype == object and x.size]
    if not (objects and isinstance(objects[0].flat[0], str) and _dense.are_numpy(leaves)):
        return list(leaves)
    return [leaf if leaf.size else leaf.astype(str) for leaf in leaves]


def _greatest(sizes: Sequence[Size]) -> Size:
    known = [size for size in sizes if isinstance(size, int)]
    return max(known) if len(known) == len(sizes) else tf.reduce_max(size_vector(sizes))


def _pad(leaf: Any, size: Size, longest: Size, axis: int) -> Operand:
    count = longest - size
    if isinstance(count, int) and not count:
        return leaf
    result = _dense.pad(leaf, count, axis)
    if not is_symbolic(result):
        return result
    known = longest if isinstance(longest, int) else None
    return with_shape(result, [*leaf.shape[:axis], known, *leaf.shape[axis + 1 :]])
