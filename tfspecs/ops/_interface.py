"""What the other packages of tfspecs may import from `ops`, besides its public names."""

from tfspecs.ops._dense import RowPicker, stack_columns
from tfspecs.ops._join import unbatch_leaf, unstack_leaves
from tfspecs.ops._operands import require_same_outer_dims
from tfspecs.ops._reshape import with_outer_sizes
from tfspecs.ops._select import tile_leaf, with_shape

__all__ = [
    "RowPicker",
    "require_same_outer_dims",
    "stack_columns",
    "tile_leaf",
    "unbatch_leaf",
    "unstack_leaves",
    "with_outer_sizes",
    "with_shape",
]
