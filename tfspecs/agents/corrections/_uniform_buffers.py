"""The uniform buffers give only items that were added, each one whole.

Evidence: for `empty_buffer`, `get_next` is documented to give items of the buffer, and the TF
buffer refuses when it has none.

Evidence: for `failed_add`, `add_batch` is documented to add items, and a sample to be one of them.

Evidence: for `torn_items`, `TFUniformReplayBuffer` has a critical section for use by several
threads, and a dataset samples in threads of its own.

Evidence: for `wrapped_pass`, `as_dataset` documents the order of a single pass as one environment
after another.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import has_strategy, tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._buffers._ring import EMPTY_BUFFER
from tfspecs.agents._buffers._single_pass import for_single_pass
from tfspecs.agents._buffers._tables import has_stock_tables
from tfspecs.agents._buffers._whole_items import holding_mutex
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

_PY = "tf_agents.replay_buffers.py_uniform_replay_buffer:PyUniformReplayBuffer"
_TF = "tf_agents.replay_buffers.tf_uniform_replay_buffer:TFUniformReplayBuffer"
_Method = Callable[..., Nest]
_Undo = Callable[[], object]

_empty_buffer = Patch(
    __name__,
    "empty_buffer",
    "sampling an empty PyUniformReplayBuffer gives uninitialized memory, and no error",
)
_failed_add = Patch(
    __name__,
    "failed_add",
    "an add_batch that raises an error leaves half of an item in a uniform buffer",
)
# Patches of one kind are applied in the order of their names, so the mutex covers an undo too.
_torn_items = Patch(
    __name__,
    "torn_items",
    "while another thread adds, TFUniformReplayBuffer gives items that mix two steps",
)
_wrapped_pass = Patch(
    __name__,
    "wrapped_pass",
    "a single pass over a TFUniformReplayBuffer that has wrapped mixes up its environments",
)

_torn_items.replace(f"{_TF}._add_batch", f"{_TF}._get_next", f"{_TF}._gather_all")(holding_mutex)


@_torn_items.replace(f"{_TF}.as_dataset")
def _noting_threads(original: _Method) -> _Method:
    def as_dataset(self: object, *args: object, **kwargs: object) -> Nest:
        _notices.say(_torn_items)
        return original(self, *args, **kwargs)

    return as_dataset


@_wrapped_pass.replace(f"{_TF}._single_deterministic_pass_dataset")
def _reading_own_rows(original: _Method) -> _Method:
    def single_pass(self: Any, *args: object, **kwargs: object) -> Nest:
        if self._batch_size != 1:
            _notices.say(_wrapped_pass)
        return original(for_single_pass(self), *args, **kwargs)

    return single_pass


@_empty_buffer.replace(f"{_PY}._get_next")
def _refusing_if_empty(original: _Method) -> _Method:
    def get_next(self: Any, *args: object, **kwargs: object) -> Nest:
        if self._np_state.size <= 0:
            _notices.say(_empty_buffer)
            raise ValueError(EMPTY_BUFFER)
        return original(self, *args, **kwargs)

    return get_next


@_failed_add.replace(f"{_TF}._add_batch")
def _restoring_tables(original: _Method) -> _Method:
    return _undoing(original, _undo_for_tables)


@_failed_add.replace(f"{_PY}._add_batch")
def _restoring_arrays(original: _Method) -> _Method:
    return _undoing(original, _undo_for_arrays)


def _undoing(original: _Method, prepare: Callable[[Any], _Undo | None]) -> _Method:
    """TF-Agents writes one leaf after another, and the TF buffer counts the step first.

    In a graph, the error comes while tracing, before anything is written.
    """

    def add_batch(self: object, items: Nest) -> object:
        undo = prepare(self)
        try:
            return original(self, items)
        except BaseException:
            if undo is not None:
                undo()
                _notices.say(_failed_add)
            raise

    return add_batch


@unconverted
def _undo_for_tables(buffer: Any) -> _Undo | None:
    if threading.current_thread() is not threading.main_thread():
        _notices.say(_torn_items)
    if not tf.executing_eagerly() or has_strategy() or not has_stock_tables(buffer):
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
