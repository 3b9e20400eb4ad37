"""Leaves: specs from values, values from specs, and specs from each other."""

from tfspecs._tf import BoundedTensorSpec
from tfspecs.specs._algebra import add_outer_dims, nbytes, remove_outer_dims, spec_of, with_dtype
from tfspecs.specs._fill import sample, zeros
from tfspecs.specs._lazy_stack import LazyStack

__all__ = [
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
