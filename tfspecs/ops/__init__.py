"""Batch operations over nests.

Each works on the outer dims, which all leaves must share. A leaf is computed by NumPy if all
its operands are arrays, and by TensorFlow otherwise.

All work eagerly, in a `tf.function` with an unknown batch size, in `tf.data` and in a SavedModel.
All but `ravel` and `unravel` take strings and sparse and ragged leaves, except under XLA, which has
no kernels for them. XLA also does not catch an index out of range, or a cast that `ravel` or
`unravel` would refuse.

- An outer dim of a ragged leaf must have rows of one length. A ragged result may lose the static
  size of a dim.
- The rows of a ragged matrix are dense, so `stack` needs `specs` to make them ragged again.
- As in NumPy, `batch`, `unbatch`, `unstack`, `split`, `merge_outer`, `split_outer` and `unravel`
  may give views of an array. A tensor never shares memory with one.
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
