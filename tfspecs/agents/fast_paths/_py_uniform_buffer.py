"""`PyUniformReplayBuffer`, read and written through a `Ring` on the arrays that it has."""

from __future__ import annotations

import sys
import weakref
from typing import Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents._buffers._ring import ITEM_HOOKS, Ring
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import StockMethods, attributes
from tfspecs.agents.fast_paths._buffer_sampling import Method, sampling_with
from tfspecs.nest._structure import flatten_with_structure

_patch = Patch(__name__)
_NUMBERS = frozenset(map(np.dtype, "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]))
_MODULE = "tf_agents.replay_buffers.py_uniform_replay_buffer"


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
        self._of_buffer = StockMethods(module.PyUniformReplayBuffer, *ITEM_HOOKS)
        self._of_storage = StockMethods(module.numpy_storage.NumpyStorage, "get", "set", "_array")
        self._rings: weakref.WeakKeyDictionary[object, Ring] = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # cloudpickle copies a bound method together with its closure.

    def _ring(self, buffer: Any) -> Ring | None:
        """None unless all the arrays are made and hold numbers, and nothing else needs to run."""
        storage, capacity = buffer._storage, buffer._capacity
        if not (
            self._of_buffer.are_used_by(buffer)
            and self._of_storage.are_used_by(storage)
            and isinstance(capacity, (int, np.signedinteger))
        ):
            return None
        ring, state = self._rings.get(storage), attributes(buffer._np_state)
        if ring is None or ring.counter_cells[0] is not state["size"] or ring.capacity != capacity:
            ring = self._rings[storage] = Ring(buffer)
        # A checkpoint can bring arrays of another length, and a vector for the count.
        for cell in ring.cells:
            array = cell.array
            if not array.ndim or len(array) != capacity or array.dtype not in _NUMBERS:
                return None
        return ring if ring.cells and not state["item_count"].array.ndim else None

    def add(self, buffer: Any, items: Nest) -> bool:
        """Adds a batch of one item, or changes nothing and returns False."""
        structure, leaves = flatten_with_structure(items)
        if structure.paths != flatten_with_structure(buffer._data_spec)[0].paths:
            return False
        with buffer._lock:
            ring = self._ring(buffer)
            if ring is None or len(ring.cells) != len(leaves):
                return False
            rows = []
            for cell, leaf in zip(ring.cells, leaves):
                array = cell.array
                if type(leaf) is not np.ndarray or leaf.shape != (1, *array.shape[1:]):
                    return False
                if leaf.dtype is not array.dtype:
                    if leaf.dtype not in _NUMBERS:
                        return False
                    leaf = leaf.astype(array.dtype)  # Any warning comes before the first write.
                rows.append(leaf)
            ring.append(rows, None)
        return True

    def sample(self, buffer: Any, count: int | None, steps: int | None, time_stacked: bool) -> Nest:
        """What `get_next` returns, or None if nothing was drawn."""
        if type(getattr(np.random.randint, "__self__", None)) is not np.random.RandomState:
            return None
        with buffer._lock:
            ring = self._ring(buffer)
            if ring is None or ring.counters().size < (steps or 1):
                return None
            pack = flatten_with_structure(buffer._storage._data_spec)[0].pack
            return ring.sample(lambda numbers: pack(ring.read(numbers)), count, steps, time_stacked)
