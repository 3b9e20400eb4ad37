"""Batch operations over nests.

Each works on the outer dims, which all leaves must share. A leaf is computed by NumPy if all
its operands are arrays, and by TensorFlow otherwise.
"""

import importlib as _importlib

from tfspecs.ops._concat_and_split import concat, split
from tfspecs.ops._indexing import gather, scatter, where
from tfspecs.ops._one_hot import from_one_hot, to_one_hot
from tfspecs.ops._ravel import ravel, unravel
from tfspecs.ops._reshape import merge_outer, outer_rank, outer_shape, split_outer
from tfspecs.ops._stack import batch, stack, unbatch, unstack
from tfspecs.ops._tile_and_pad import pad, tile

__all__ = [
    "batch",
    "concat",
    "from_one_hot",
    "function",
    "gather",
    "merge_outer",
    "outer_rank",
    "outer_shape",
    "pad",
    "ravel",
    "scatter",
    "split",
    "split_outer",
    "stack",
    "tile",
    "to_one_hot",
    "unbatch",
    "unravel",
    "unstack",
    "where",
]

function: object


def __getattr__(name: str) -> object:
    """`function` lives in `tfspecs.tracing`. Released programs import it from here too."""
    if name != "function":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module("tfspecs.tracing").function
