"""Leaves: specs from values, values from specs, and specs from each other.

Where TensorFlow is installed, a call that gives its specs imports it, and so does
`from tfspecs import *`, for `BoundedTensorSpec`. A program may import TensorFlow before or after it
uses tfspecs.

A mask restricts bounded integers or bools, and has bools, or 0 and 1. A missing key or `None`
restricts nothing. The mask of one row is `[n]` for a scalar with `n` values. For an array it is one
vector that has the entries of each element in turn, or a tuple with a mask for each element, as
Gymnasium's `MultiDiscrete` takes. If the elements have one minimum, or one number of values, it may
also be `[*shape, n]`, for the greatest `n`.

- Dims before those broadcast to the outer dims from the last one, as in NumPy. For outer dims
  `[B, T]`, a mask for each of the `B` rows is `[B, 1, n]`.
- A row that allows nothing is an error that names it. For a mask that is a tensor, XLA cannot raise
  it, and gives the minimum less 1.
- The mask of Gymnasium's `MultiBinary` has another meaning. Give two entries for each flag.
- In a graph, the ranks of masks and values must be known when tracing.
"""

from typing import Any as _Any

from tfspecs import _tensorflow
from tfspecs.specs._algebra import add_outer_dims, nbytes, remove_outer_dims, spec_of, with_dtype
from tfspecs.specs._array_spec import ArraySpec, BoundedArraySpec
from tfspecs.specs._fill import sample, zeros
from tfspecs.specs._lazy_stack import LazyStack

__all__ = [
    "ArraySpec",
    "BoundedArraySpec",
    "BoundedTensorSpec",
    "LazyStack",
    "add_outer_dims",
    "nbytes",
    "remove_outer_dims",
    "sample",
    "spec_of",
    "with_dtype",
    "zeros",
]

BoundedTensorSpec: _Any


def __getattr__(name: str) -> object:
    """Gives `BoundedTensorSpec`, which is TensorFlow's class, only when it is asked for."""
    if name != "BoundedTensorSpec":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _tensorflow.is_available():
        return _tensorflow.private.BoundedTensorSpec
    return _NeedsTensorFlow


class _NeedsTensorFlow:
    """Stands for `BoundedTensorSpec` where TensorFlow is missing, so that `import *` works."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        _tensorflow.require_tensorflow("BoundedTensorSpec, unlike BoundedArraySpec,")
