"""What the other packages of tfspecs may import from `replay`, besides its public names."""

from tfspecs.replay._columns import Column
from tfspecs.replay._dataset import ragged_specs, ragged_tensor, without_lists
from tfspecs.replay._item_validator import ItemValidator
from tfspecs.replay._migration import match_layouts
from tfspecs.replay._ragged import Ragged, even_lengths, open_axes
from tfspecs.replay._settings import LeafLayout, layouts_of
from tfspecs.replay._step_spec import StepSpec
from tfspecs.replay._step_validator import StepValidator
from tfspecs.replay._sum_tree import SumTree

__all__ = [
    "Column",
    "ItemValidator",
    "LeafLayout",
    "Ragged",
    "StepSpec",
    "StepValidator",
    "SumTree",
    "even_lengths",
    "layouts_of",
    "match_layouts",
    "open_axes",
    "ragged_specs",
    "ragged_tensor",
    "without_lists",
]
