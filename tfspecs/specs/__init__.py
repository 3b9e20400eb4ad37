"""Leaves: specs from values, values from specs, and specs from each other."""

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
