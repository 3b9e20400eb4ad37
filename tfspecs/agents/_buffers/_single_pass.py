"""A single pass over a `TFUniformReplayBuffer`. TF-Agents' reads wrong rows once it has wrapped."""

from __future__ import annotations

import copy
import functools
from typing import Any, TypeVar

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._buffers._whole_items import holding_mutex

_Buffer = TypeVar("_Buffer")


class _OwnRows:
    """Stands for a buffer's table."""

    def __init__(self, buffer: object) -> None:
        self.read = functools.partial(unconverted(holding_mutex(_read_in_own_rows)), buffer)


def for_single_pass(buffer: _Buffer) -> _Buffer:
    """A view of the buffer, on which TF-Agents' own pass reads the right rows."""
    if isinstance(vars(buffer)["_data_table"], _OwnRows):
        return buffer
    view = copy.copy(buffer)
    vars(view)["_data_table"] = _OwnRows(buffer)
    return view


@unconverted
def _read_in_own_rows(buffer: Any, rows: Tensor) -> Nest:
    """Reads `environment * max_length + id`, with the id wrapped within its environment."""
    length = tf.cast(buffer._max_length, tf.int64)
    oldest = tf.maximum(buffer._get_last_id() + 1 - length, 0)
    environment = (rows - oldest) % buffer._capacity // length
    return buffer._data_table.read(environment * length + rows % length)
