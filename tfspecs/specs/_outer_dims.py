"""Outer dims as a caller gives them, in front of a spec's own."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, tf
from tfspecs._types import Array, Size, Tensor
from tfspecs.specs._describe import Leaf, show_shape
from tfspecs.specs._values import is_symbolic


def _number(size: object) -> Array | int | None:
    return size.value if isinstance(size, classes.Dimension) else np.asarray(size)


def as_int64(size: object, name: str) -> Tensor:
    """An integer, or a tensor of them, as an int64 tensor. A float is a TypeError."""
    tensor = tf.convert_to_tensor(size, dtype_hint=tf.int64)
    if not tensor.dtype.is_integer:
        raise TypeError(f"{name} must be integers, not {tensor.dtype.name}")
    return tf.cast(tensor, tf.int64)


class OuterDims:
    """An int, a sequence of ints and scalar tensors, or a vector.

    Attributes:
        sizes: a list of ints if all are known now, else an int64 vector tensor.
    """

    def __init__(self, dims: Any) -> None:
        if dims is None or isinstance(dims, classes.TensorShape):
            dims = () if dims is None else dims.as_list()
        items = list(dims) if isinstance(dims, (list, tuple)) else None
        self.is_static = not any(map(is_symbolic, [dims] if items is None else items))
        self.sizes: Any
        if items is not None and all(type(item) is int and item >= 0 for item in items):
            self.sizes = items
        elif self.is_static:
            sizes = np.asarray(dims if items is None else list(map(_number, items)))
            if sizes.size and (sizes.dtype.kind not in "iu" or sizes.ndim > 1 or sizes.min() < 0):
                raise ValueError(f"outer dims must be sizes of 0 or more, not {dims!r:.80}")
            self.sizes = sizes.reshape(-1).tolist()
        elif items is not None:
            self.sizes = tf.stack([as_int64(item, "outer dims") for item in items])
        else:
            self.sizes = as_int64(dims[None] if dims.shape.rank == 0 else dims, "outer dims")

    def before(self, leaf: Leaf) -> Any:
        """The whole shape for a spec, whose own dims must be known."""
        if leaf.shape is None or None in leaf.shape:
            raise ValueError(f"cannot make a value of {show_shape(leaf.shape)}: give every dim")
        if self.is_static:
            return [*self.sizes, *leaf.shape]
        return tf.concat([self.sizes, tf.constant(leaf.shape, tf.int64)], 0)

    def as_list(self) -> list[Size]:
        if self.is_static:
            return list(self.sizes)
        if self.sizes.shape[0] is None:
            raise ValueError("the number of outer dims must be known when tracing")
        return tf.unstack(self.sizes)
