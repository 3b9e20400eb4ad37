"""What the other packages of tfspecs may import from `replay`, besides its public names."""

from tfspecs.replay._columns import Column
from tfspecs.replay._item_validator import ItemValidator
from tfspecs.replay._memory import Memory
from tfspecs.replay._sum_tree import SumTree

__all__ = [
    "Column",
    "ItemValidator",
    "Memory",
    "SumTree",
]
