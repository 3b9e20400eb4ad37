"""What the other packages of tfspecs may import from `replay`, besides its public names."""

from tfspecs.replay._columns import Column
from tfspecs.replay._item_validator import ItemValidator

__all__ = [
    "Column",
    "ItemValidator",
]
