"""An `add_batch` that fails leaves a uniform buffer as it was.

TF-Agents writes one leaf after another, and the TF buffer counts the step first. A program that
goes on after the error, as in a notebook, would sample half a step. In a graph, the error comes
while tracing, before anything is written.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher

_Add = Callable[[Any, Nest], object]
_Undo = Callable[[], object]


def patch(module: ModuleType, patcher: Patcher) -> None:
    if hasattr(module, "TFUniformReplayBuffer"):
        prepare = functools.partial(_undo_for_tables, module.table.Table)
        patcher.speed_up(module.TFUniformReplayBuffer, "_add_batch", _undoing(prepare))
    else:
        patcher.speed_up(module.PyUniformReplayBuffer, "_add_batch", _undoing(_undo_for_arrays))


def _undoing(prepare: Callable[[Any], _Undo | None]) -> Callable[[_Add], _Add]:
    def make(original: _Add) -> _Add:
        def add_batch(self: object, items: Nest) -> object:
            undo = prepare(self)
            try:
                return original(self, items)
            except BaseException:
                if undo is not None:
                    undo()
                raise

        return add_batch

    return make


@unconverted
def _undo_for_tables(table: type, buffer: Any) -> _Undo | None:
    if not tf.executing_eagerly() or tf.distribute.has_strategy() or buffer._table_fn is not table:
        return None
    last_id = tf.identity(buffer._last_id)
    rows = buffer._batch_offsets + (last_id + 1) % buffer._max_length
    before = [(own, own.read(rows)) for own in (buffer._data_table, buffer._id_table)]

    def undo() -> None:
        for own, values in before:
            own.write(rows, values)
        buffer._last_id.assign(last_id)

    return undo


@unconverted
def _undo_for_arrays(buffer: Any) -> _Undo | None:
    state = buffer._np_state
    with buffer._lock:
        if state.size != buffer._capacity:
            return None  # The row holds no item yet.
        count, row = int(state.item_count), int(state.cur_id)
        before = copy.deepcopy(buffer._storage.get(row))

    def undo() -> None:
        with buffer._lock:
            if (state.item_count, state.cur_id) == (count, row):  # No add has ended since.
                buffer._storage.set(row, before)

    return undo
