"""Batch operations over nests."""

import importlib as _importlib

from tfspecs.ops._join import batch, concat, split, stack, unbatch, unstack
from tfspecs.ops._reshape import merge_outer, outer_rank, outer_shape, ravel, split_outer, unravel
from tfspecs.ops._select import gather, pad, scatter, tile, where

__all__ = [
    "batch",
    "concat",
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
