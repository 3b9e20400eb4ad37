"""What a buffer's checkpoint says of its leaves, and the check that precedes a restore.

A checkpoint keeps the entries of TF-Agents' classes. Version 2 adds:

- The layout: the version, the sizes, and each leaf's path, dtype and shape. It is JSON in the
  *name* of a child of the buffer that holds no value. TF-Agents' own classes ignore such a child,
  even under `assert_consumed`.
- The first item and the batch size of each stretch of like batches. That is a second `.npy` array
  in the Python buffer's `item_count` entry.
- For a Python buffer's leaf of `str` or `bytes` objects, arrays of lengths and bytes, with no
  pickle. TF-Agents cannot read these. Other objects cannot be saved.

Checkpoints of version 1 and of TF-Agents open too, and are refused if the number, shapes or dtypes
of their leaves or the capacity differ. Those of the Python buffer hold no paths, so a renamed key
goes unnoticed. Those of the TF buffer hold the keys of dicts and tuples, which are compared, but
not the batch size.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from tfspecs._tensorflow import GuardedRestore, SavedObject
from tfspecs._types import Path
from tfspecs.nest._paths import listing, show_path

VERSION = 2
_PREFIX = "tfspecs "


class StoredLeaf(NamedTuple):
    """One leaf of one item. A part is None where a checkpoint does not tell it."""

    path: tuple[str, ...] | None
    dtype: str | None
    shape: tuple[int | None, ...] | None

    def __str__(self) -> str:
        return f"{self.dtype} {list(self.shape or ())}"


class Layout(NamedTuple):
    """A buffer's leaves in flatten order, and its sizes by their arguments' names."""

    leaves: Sequence[StoredLeaf]
    sizes: dict[str, int]


def stored_path(path: Path) -> tuple[str, ...]:
    return tuple(map(str, path))


def mismatch_error(reason: str) -> ValueError:
    return ValueError(
        f"The checkpoint does not fit this buffer, which is unchanged: {reason}. Restore it"
        " into a buffer that is made like the one that was saved."
    )


def saved_order(saved: Layout, own: Layout) -> list[int]:
    """For each of the buffer's leaves, its index in the checkpoint; or a ValueError."""
    paths, saved_paths = ([leaf.path for leaf in layout.leaves] for layout in (own, saved))
    order = list(range(len(paths)))
    if None not in saved_paths and paths != saved_paths:
        indexes, wanted = {path: index for index, path in enumerate(saved_paths)}, set(paths)
        missing = listing(show_path(path or ()) for path in paths if path not in indexes)
        extra = listing(show_path(path or ()) for path in saved_paths if path not in wanted)
        reasons = [f"it lacks {missing}"] * bool(missing) + [f"it also has {extra}"] * bool(extra)
        if reasons:
            raise mismatch_error(", and ".join(reasons))
        order = [indexes[path] for path in paths]
    if len(saved_paths) != len(paths) or len(set(order)) != len(order):
        names = listing(show_path(path or ()) for path in paths)
        raise mismatch_error(
            f"it has {len(saved_paths)} leaves, and the spec has {len(paths)} ({names})"
        )
    for leaf, index in zip(own.leaves, order):
        stored = saved.leaves[index]
        if stored.dtype is not None and (stored.dtype, stored.shape) != (leaf.dtype, leaf.shape):
            raise mismatch_error(
                f"{show_path(leaf.path or ())} was saved as {stored}, but its spec is {leaf}"
            )
    for name, size in saved.sizes.items():
        if own.sizes.get(name, size) != size:
            raise mismatch_error(f"its {name} is {size}, and the buffer's is {own.sizes[name]}")
    return order


def saved_layout(saved: SavedObject) -> Layout | None:
    """The layout of a buffer in a checkpoint, or None if it has none."""
    name = next((name for name in saved.children if name.startswith(_PREFIX)), None)
    if name is None:
        return None
    record = json.loads(name.removeprefix(_PREFIX))
    if record["version"] != VERSION:
        raise ValueError(
            f"The buffer's checkpoint has version {record['version']}, and this tfspecs"
            f" reads up to version {VERSION}: upgrade tfspecs."
        )
    leaves = [StoredLeaf(tuple(p), dtype, tuple(shape)) for p, dtype, shape in record["leaves"]]
    return Layout(leaves, record["sizes"])


class CheckedRestore(GuardedRestore):
    """A buffer that saves its layout, and checks a checkpoint before any of it is restored."""

    def _stored_layout(self) -> Layout:
        raise NotImplementedError

    def _restore_leaves(self, saved: SavedObject) -> None:
        """Restores the leaves by their paths, or raises before it changes anything."""
        raise NotImplementedError

    def _checkpoint_note(self) -> str:
        return _PREFIX + json.dumps({"version": VERSION, **self._stored_layout()._asdict()})

    def _restore_guarded(self, saved: SavedObject) -> None:
        if not all(name in saved.children for name in self._GUARDED):
            raise mismatch_error("it is of another kind of object")
        self._restore_leaves(saved)
        for name in self._GUARDED:
            saved.children[name].restore_into(getattr(self, name))
