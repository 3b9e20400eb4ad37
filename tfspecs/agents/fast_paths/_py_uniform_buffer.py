"""`PyUniformReplayBuffer`, read and written through the arrays that it already has.

A batch is drawn with one call of `np.random.randint`, which gives the numbers that the original's
call for each sample gives, and leaves the generator in the same state.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import StockMethods, attributes
from tfspecs.agents.fast_paths._buffer_sampling import Method, sampling_with
from tfspecs.nest import flatten, pack_sequence_as

_patch = Patch(__name__)
_MODULE = "tf_agents.replay_buffers.py_uniform_replay_buffer"
_ONE = np.int64(1)


@_patch.replace(f"{_MODULE}:PyUniformReplayBuffer._add_batch")
def _fast_add(original: Method) -> Method:
    access = _Access()

    def add_batch(self: object, items: Nest) -> None:
        if not access.add(self, items):
            original(self, items)

    return add_batch


@_patch.replace(f"{_MODULE}:PyUniformReplayBuffer._get_next")
def _fast_sample(original: Method) -> Method:
    return sampling_with(_Access().sample, original)


@unconverted
class _Access:
    def __init__(self) -> None:
        module = sys.modules[_MODULE]
        hooks = ("_encoded_data_spec", "_encode", "_decode", "_on_delete")
        self._of_buffer = StockMethods(module.PyUniformReplayBuffer, *hooks)
        self._of_storage = StockMethods(module.numpy_storage.NumpyStorage, "get", "set", "_array")

    def _arrays(self, buffer: Any) -> list[Array] | None:
        """The array of each leaf, or None if they are not all made yet or must not be used."""
        storage = buffer._storage
        if not (self._of_buffer.are_used_by(buffer) and self._of_storage.are_used_by(storage)):
            return None
        cells = attributes(storage._np_state)
        arrays = [cells[name].array for name in storage._buf_names]
        is_usable = isinstance(buffer._capacity, (int, np.signedinteger)) and all(
            array.ndim and array.dtype.kind in "biufc" and array.dtype.isnative for array in arrays
        )
        return arrays if is_usable and arrays else None

    def add(self, buffer: Any, items: Nest) -> bool:
        """Adds a batch of one item, or changes nothing and returns False."""
        leaves = flatten(items)
        with buffer._lock:
            arrays = self._arrays(buffer)
            if arrays is None or len(arrays) != len(leaves):
                return False
            for array, leaf in zip(arrays, leaves):
                if type(leaf) is not np.ndarray or leaf.shape != (1, *array.shape[1:]):
                    return False
                if leaf.dtype.kind not in "biufc":
                    return False
            state = attributes(buffer._np_state)
            row, capacity = int(state["cur_id"].array), buffer._capacity
            for array, leaf in zip(arrays, leaves):
                array[row] = leaf.squeeze(0)
            state["size"].array = np.int64(min(int(state["size"].array) + 1, capacity))
            state["cur_id"].array = np.int64((row + 1) % capacity)
            state["item_count"].array += _ONE
        return True

    def sample(self, buffer: Any, count: int | None, steps: int | None, time_stacked: bool) -> Nest:
        """What `get_next` returns, or None if nothing was drawn."""
        if not all(size is None or (type(size) is int and size > 0) for size in (count, steps)):
            return None
        if type(getattr(np.random.randint, "__self__", None)) is not np.random.RandomState:
            return None
        with buffer._lock:
            arrays, state = self._arrays(buffer), attributes(buffer._np_state)
            size, capacity = int(state["size"].array), buffer._capacity
            if arrays is None or size < (steps or 1):
                return None
            starts = np.random.randint(size - (steps or 1) + 1, size=count)
            if size == capacity:
                starts += int(state["cur_id"].array)
            if steps is None:
                rows = [starts % capacity]
            elif time_stacked:
                rows = [np.add.outer(starts, np.arange(steps)) % capacity]
            else:
                rows = [(starts + step) % capacity for step in range(steps)]
            read = [[array[indices] for array in arrays] for indices in rows]
        nests = [pack_sequence_as(buffer._storage._data_spec, leaves) for leaves in read]
        return nests[0] if steps is None or time_stacked else nests
