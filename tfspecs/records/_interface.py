"""What the other packages of tfspecs may import from `records`, besides its public names."""

from tfspecs.records._dataset import dataset_of
from tfspecs.records._foreign import features_in
from tfspecs.records._shards import (
    Shard,
    find_files,
    open_shard,
    require_all_records,
    unclosed_message,
    without_spec_files,
)

__all__ = [
    "Shard",
    "dataset_of",
    "features_in",
    "find_files",
    "open_shard",
    "require_all_records",
    "unclosed_message",
    "without_spec_files",
]
