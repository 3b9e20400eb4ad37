"""What the other packages of tfspecs may import from `ops`, besides its public names."""

from tfspecs.ops._dense import RowPicker, are_plain_arrays, stack_columns
from tfspecs.ops._operands import require_same_outer_dims
from tfspecs.ops._reshape import with_outer_sizes, with_shape
from tfspecs.ops._stack import unbatch_leaf, unstack_leaves
from tfspecs.ops._tile_and_pad import tile_leaf

__all__ = [
    "RowPicker",
    "are_plain_arrays",
    "require_same_outer_dims",
    "stack_columns",
    "tile_leaf",
    "unbatch_leaf",
    "unstack_leaves",
    "with_outer_sizes",
    "with_shape",
]
