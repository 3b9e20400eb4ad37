"""Restoring the variables of TF-Agents' `Table` by the paths of their leaves.

Left to itself, TensorFlow pairs a nested leaf by its slot's name. That name depends on
how many tables the process has made, so one leaf could get the data of another.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tfspecs.agents._checkpoint_layout import (
    Layout,
    SavedObject,
    StoredLeaf,
    refusal,
    saved_order,
)


def restore_table(saved: SavedObject, table: Any, own: Layout) -> None:
    """Restores the data table of the buffer `saved`, or raises before it changes anything."""
    layout, slots = saved.layout(), saved.find("_data_table", "_slot2storage_map")
    variables = list(getattr(table, "_slot2storage_map", {}).values())
    if slots is None or len(variables) != len(own.leaves):
        # A table of another design restores itself, and may do so by position.
        if layout and saved_order(layout, own) != list(range(len(own.leaves))):
            raise refusal("its leaves are in another order")
        return
    leaves = list(slots.children.values())
    layout = layout or _layout_of(leaves, saved.find("_data_table", "_storage"), own, variables)
    for variable, index in zip(variables, saved_order(layout, own)):
        leaves[index].restore_into(variable)


def _layout_of(
    leaves: list[SavedObject], storage: SavedObject | None, own: Layout, variables: list[Any]
) -> Layout:
    """What a checkpoint without a layout shows of one. It has keys for common containers."""
    wanted = {leaf.path for leaf in own.leaves}
    paths: dict[int, tuple[str, ...]] = {}
    for path, number in _paths_in(storage) if storage else ():
        if number not in paths or path in wanted:  # A namedtuple has names and indexes.
            paths[number] = path
    found, sizes = [], {}
    for leaf in leaves:
        dtype, (sizes["capacity"], *shape) = leaf.dtype_and_shape()
        found.append(StoredLeaf(paths.get(leaf.number), dtype, tuple(shape)))
    held = [(variable.dtype.name, tuple(variable.shape[1:])) for variable in variables]
    if held != [(leaf.dtype, leaf.shape) for leaf in own.leaves]:
        # This table stores its leaves in another form, which the spec does not describe.
        found = [StoredLeaf(leaf.path, None, None) for leaf in found]
    return Layout(found, sizes)


def _paths_in(saved: SavedObject) -> Iterator[tuple[tuple[str, ...], int]]:
    if not saved.children:
        yield (), saved.number
    for name, child in sorted(saved.children.items(), key=lambda item: item[0].isdigit()):
        yield from (((name, *path), number) for path, number in _paths_in(child))
