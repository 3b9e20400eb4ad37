"""Writing to the tables of a `TFUniformReplayBuffer`, and whether the program has a part in it."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching._stock import StockMethods
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.tracing._traced_function import TracedFunction, signature_spec

#: It has been imported wherever there is a buffer.
MODULE = "tf_agents.replay_buffers.tf_uniform_replay_buffer"


@unconverted
def has_stock_tables(buffer: Any) -> bool:
    return getattr(buffer, "_table_fn", None) is sys.modules[MODULE].table.Table


@unconverted
def is_stock_buffer(buffer: object) -> bool:
    """Whether the buffer has TF-Agents' own tables, and its methods for counting and for rows."""
    return has_stock_tables(buffer) and _counting().are_used_by(buffer)


@functools.cache
def _counting() -> StockMethods:
    base = sys.modules[MODULE].TFUniformReplayBuffer
    return StockMethods(base, "_get_last_id", "_increment_last_id", "_get_rows_for_id")


@unconverted
def traced_add(
    buffer: Any, add: Callable[[Any, Nest], object], batch_size: int | None
) -> TracedFunction:
    """`add(buffer, items)` as one graph, which takes the leaves of the items."""
    reference = weakref.ref(buffer)  # So that dropping a buffer frees its memory at once.

    def write(items: Nest) -> tuple[()]:
        add(reference(), items)
        return ()

    structure, specs = flatten_with_structure(buffer._data_spec)
    signature = [signature_spec(spec, (batch_size,)) for spec in specs]
    return TracedFunction(write, structure, signature, jit_compile=False, name="add_batch")
