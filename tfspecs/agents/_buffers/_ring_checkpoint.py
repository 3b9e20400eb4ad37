"""Saving and restoring a `Ring`, in the entries that TF-Agents' class has.

Each entry is a `.npy` file. In version 2, the runs follow the count in `item_count` as a
second `.npy` file, which TF-Agents does not read.
In version 1, `item_count` may be a vector: the count, then the first item and the batch size of
each run.

An array of objects is `_TEXTS` and three `.npy` files: which elements are `str`, the
length of each in bytes, and all those bytes. Nothing is pickled.
"""

from __future__ import annotations

import functools
import io
import threading
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from tfspecs._tensorflow import SavedObject
from tfspecs._types import Array, Path
from tfspecs.agents._buffers._checkpoint_layout import (
    Layout,
    StoredLeaf,
    mismatch_error,
    saved_layout,
    saved_order,
    stored_path,
)
from tfspecs.agents._buffers._ring import COUNTERS, Counters, Ring
from tfspecs.agents._buffers._runs import Runs
from tfspecs.nest._paths import show_path

_TEXTS = b"tfspecs texts\n"


class RingCheckpoint:
    """Makes the cells of a ring save the contents of one moment, and restores them together.

    Args:
        ring: the storage.
        lock: the lock that every user of the ring holds.
        paths: the path of each leaf.
    """

    def __init__(
        self,
        ring: Ring,
        lock: AbstractContextManager[bool],
        paths: Sequence[Path],
    ) -> None:
        self._ring, self._lock, self._paths = ring, lock, paths
        # TensorFlow saves the first of these first.
        self._cells: list[Any] = [*ring.counter_cells, *ring.cells]
        self._saving = threading.local()
        leaves = [
            StoredLeaf(stored_path(path), _dtype_name(spec.dtype), tuple(map(int, spec.shape)))
            for path, spec in zip(paths, ring.specs)
        ]
        self.layout = Layout(leaves, {"capacity": ring.capacity})
        for index, cell in enumerate(self._cells):
            # The reference is weak so that dropping a buffer frees its memory at once.
            cell.serialize = functools.partial(RingCheckpoint._entry, weakref.proxy(self), index)

    def _entry(self, index: int) -> bytes:
        """TensorFlow asks for the entries one at a time. All are made when it first asks."""
        if index == 0 or index not in getattr(self._saving, "entries", ()):
            with self._lock:
                self._saving.entries = dict(enumerate(self._entries()))
        return self._saving.entries.pop(index)

    def _entries(self) -> list[bytes]:
        counters = self._ring.counters()
        entries = [_npy(np.int64(counters.size)), _npy(np.int64(counters.head))]
        entries.append(_npy(np.int64(counters.added), counters.runs.since(counters.stored.start)))
        for path, cell in zip(self._paths, self._ring.cells):
            if cell.array.dtype.kind == "O":
                places = self._ring.places(np.arange(counters.stored.start, counters.added))
                stored = np.full(cell.array.shape, b"", object)
                stored[places] = cell.array[places]
                entries.append(_encode_texts(path, stored))
            else:
                entries.append(_npy(cell.array))
        return entries

    def restore(self, saved: SavedObject) -> None:
        counters = [saved.find("_np_state", name) for name in COUNTERS]
        leaves: list[SavedObject] = []
        while leaf := saved.find("_storage", "_np_state", f"buffer{len(leaves)}"):
            leaves.append(leaf)
        entries = [entry for entry in counters if entry]
        if len(entries) != len(COUNTERS):
            raise mismatch_error("it is of another kind of object")
        arrays = [_decode_array(leaf.read_bytes()) for leaf in leaves]
        order = saved_order(saved_layout(saved) or self._layout_of(arrays), self.layout)
        state = _decode_counters(*(entry.read_bytes() for entry in entries))
        capacity = self._ring.capacity
        if not (0 <= state.size <= capacity and 0 <= state.head < capacity):
            raise mismatch_error(f"its {state.size} items do not fit a capacity of {capacity}")
        with self._lock:
            self._ring.replace(state, [arrays[index] for index in order])
        for entry, cell in zip([*entries, *(leaves[index] for index in order)], self._cells):
            entry.mark_restored(cell)

    def _layout_of(self, arrays: list[Array]) -> Layout:
        """Infers the layout of a checkpoint that has none. An unused array tells nothing."""
        leaves, sizes = [StoredLeaf(None, None, None)] * len(arrays), {}
        for index, (array, spec) in enumerate(zip(arrays, self._ring.specs)):
            if array.ndim:
                # Text is stored as wide as it needs to be, if its spec names no width.
                has_any_width = array.dtype.kind == spec.dtype.kind and not spec.dtype.itemsize
                dtype = spec.dtype if has_any_width else array.dtype
                leaves[index] = StoredLeaf(None, _dtype_name(dtype), array.shape[1:])
                sizes["capacity"] = len(array)
        return Layout(leaves, sizes)


def _dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.str[1:] if dtype.kind in "SU" else dtype.name


def _npy(*arrays: Array | np.generic) -> bytes:
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array, allow_pickle=False)
    return file.getvalue()


def _load_all(entry: bytes) -> list[Array]:
    file, arrays = io.BytesIO(entry), []
    while file.tell() < len(entry):
        arrays.append(np.load(file, allow_pickle=False))
    return arrays


def _decode_counters(size: bytes, head: bytes, history: bytes) -> Counters:
    added, *tables = _load_all(history)
    if added.ndim:
        added, tables = added[0], [added[1:].reshape(-1, 2).T]
    runs = Runs(tables[0].copy(), tables[0].shape[1]) if tables else Runs.of_single_items()
    return Counters(int(_load_all(size)[0]), int(_load_all(head)[0]), int(added), runs)


def _encode_texts(path: Path, array: Array) -> bytes:
    texts = array.ravel().tolist()
    for text in texts:
        if not isinstance(text, (str, bytes)):
            raise ValueError(
                f"{show_path(path)}: a checkpoint can hold str and bytes objects, but not"
                f" {type(text).__name__}. Store the value as text or as numbers."
            )
    is_str = np.array([isinstance(text, str) for text in texts], bool).reshape(array.shape)
    parts = [x.encode("utf-8", "surrogatepass") if isinstance(x, str) else x for x in texts]
    lengths = np.array(list(map(len, parts)), np.int64)
    return _TEXTS + _npy(is_str, lengths, np.frombuffer(b"".join(parts), np.uint8))


def _decode_array(entry: bytes) -> Array:
    if not entry.startswith(_TEXTS):
        return _load_all(entry)[0]
    is_str, lengths, joined = _load_all(entry.removeprefix(_TEXTS))
    file = io.BytesIO(joined.tobytes())
    parts = map(file.read, lengths.tolist())
    texts = [x.decode("utf-8", "surrogatepass") if s else x for x, s in zip(parts, is_str.flat)]
    return np.array(texts, object).reshape(is_str.shape)
