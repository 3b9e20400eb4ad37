"""Saving the variables of `TFUniformReplayBuffer` at one moment, and restoring them by path.

Left to itself, TensorFlow pairs a nested leaf by its slot's name. That name depends on
how many tables the process has made, so one leaf could get the data of another.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from tfspecs._storage.locks import Lock
from tfspecs._tensorflow import SavedObject, save_instead, tf
from tfspecs._types import Tensor
from tfspecs.agents._buffers._checkpoint_layout import (
    Layout,
    StoredLeaf,
    mismatch_error,
    saved_layout,
    saved_order,
)
from tfspecs.agents._buffers._whole_items import holding_mutex


class EagerAccess:
    """The lock of a buffer's eager calls, and the values that a save keeps while a thread adds.

    Attributes:
        adding_threads: up to two of the threads that have added. None is any thread, which can
            run a graph that adds. A dataset's threads are among those, and Python cannot list them.
    """

    def __init__(self) -> None:
        self.lock = Lock()
        self.adding_threads: set[int | None] = set()
        self._saving = threading.local()
        self._variables: Sequence[Tensor] = ()

    def note_add(self) -> None:
        if len(self.adding_threads) < 2:
            self.adding_threads.add(threading.get_ident() if tf.executing_eagerly() else None)

    def prepare_to_save(self, buffer: object, variables: Sequence[Tensor]) -> None:
        """Makes the variables save values of one moment. TensorFlow saves them in this order."""
        self._buffer, self._variables = weakref.ref(buffer), variables
        for index, variable in enumerate(variables):
            # The reference is weak so that dropping a buffer frees its memory at once.
            save_instead(variable, functools.partial(_saved_value, weakref.ref(self), index))

    def saved_value(self, index: int) -> Tensor | None:
        """A variable's value when the save began, or None if only the saving thread adds."""
        if index == 0:
            self.forget_values()
            if tf.executing_eagerly() and self.adding_threads - {threading.get_ident()}:
                with self.lock:
                    read = holding_mutex(lambda _: list(map(_shared_value, self._variables)))
                    self._saving.values = dict(enumerate(read(self._buffer())))
        return getattr(self._saving, "values", {}).pop(index, None)

    def forget_values(self) -> None:
        self._saving.values = {}


def _shared_value(variable: Any) -> Tensor:
    """It shares the variable's memory. TensorFlow copies that if the variable is used meanwhile."""
    tf.raw_ops.DisableCopyOnRead(resource=variable.handle)
    with tf.device(variable.device):
        return tf.identity(variable)


def _saved_value(access: weakref.ref[EagerAccess], index: int) -> Tensor | None:
    owner = access()
    return None if owner is None else owner.saved_value(index)


def restore_table(saved: SavedObject, table: object, own: Layout) -> None:
    """Restores the data table of the buffer `saved`, or raises before it changes anything."""
    layout, slots = saved_layout(saved), saved.find("_data_table", "_slot2storage_map")
    variables = list(getattr(table, "_slot2storage_map", {}).values())
    if slots is None or len(variables) != len(own.leaves):
        # A table of another design restores itself, and may do so by position.
        if layout and saved_order(layout, own) != list(range(len(own.leaves))):
            raise mismatch_error("its leaves are in another order")
        return
    leaves = list(slots.children.values())
    layout = layout or _layout_of(leaves, saved.find("_data_table", "_storage"), own, variables)
    for variable, index in zip(variables, saved_order(layout, own)):
        leaves[index].restore_into(variable)


def _layout_of(
    leaves: list[SavedObject], storage: SavedObject | None, own: Layout, variables: list[Tensor]
) -> Layout:
    """Infers the layout of a checkpoint that has none. Only common containers give paths."""
    wanted = {leaf.path for leaf in own.leaves}
    paths: dict[int, tuple[str, ...]] = {}
    for path, number in _paths_in(storage) if storage else ():
        if number not in paths or path in wanted:  # A namedtuple has names and indexes.
            paths[number] = path
    stored, sizes = [], {}
    for leaf in leaves:
        dtype, (sizes["capacity"], *shape) = leaf.dtype_and_shape()
        stored.append(StoredLeaf(paths.get(leaf.number), dtype, tuple(shape)))
    held = [(variable.dtype.name, tuple(variable.shape[1:])) for variable in variables]
    if held != [(leaf.dtype, leaf.shape) for leaf in own.leaves]:
        # This table stores its leaves in another form, which the spec does not describe.
        stored = [StoredLeaf(leaf.path, None, None) for leaf in stored]
    return Layout(stored, sizes)


def _paths_in(saved: SavedObject) -> Iterator[tuple[tuple[str, ...], int]]:
    if not saved.children:
        yield (), saved.number
    for name, child in sorted(saved.children.items(), key=lambda item: item[0].isdigit()):
        yield from (((name, *path), number) for path, number in _paths_in(child))
