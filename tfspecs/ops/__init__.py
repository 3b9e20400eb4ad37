"""Batch operations over nests, and `function`."""

from tfspecs.ops._function import function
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
