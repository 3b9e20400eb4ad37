"""What a buffer's checkpoint says of its leaves, and the check that precedes a restore.

The layout is JSON in the *name* of a child that holds no value. TF-Agents' own classes
ignore such a child, even under `assert_consumed`. Version 1 has no layout.

TensorFlow has no public way to see a checkpoint before it restores an object. The private
names that this needs are all here, and are those of the version that TF-Agents requires.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tfspecs._tensorflow import private, tf
from tfspecs._types import Path
from tfspecs.nest._interface import listing, show_path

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


class SavedObject:
    """An object in a checkpoint that is being restored."""

    def __init__(self, position: Any) -> None:
        self._position = position
        self.number: int = position.proto_id

    @functools.cached_property
    def children(self) -> dict[str, SavedObject]:
        return {
            child.local_name: SavedObject(self._position.create_child_position(child.node_id))
            for child in self._position.object_proto.children
        }

    def find(self, *names: str) -> SavedObject | None:
        child = self.children.get(names[0])
        return child.find(*names[1:]) if child and names[1:] else child

    def layout(self) -> Layout | None:
        name = next((name for name in self.children if name.startswith(_PREFIX)), None)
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

    @property
    def _key(self) -> str:
        return self._position.object_proto.attributes[0].checkpoint_key

    def dtype_and_shape(self) -> tuple[str, list[int]]:
        checkpoint = self._position.checkpoint
        return checkpoint.dtype_map[self._key].name, checkpoint.shape_map[self._key]

    def read_bytes(self) -> bytes:
        reader = tf.train.load_checkpoint(self._position.checkpoint.save_path_string)
        return reader.get_tensor(self._key)

    def restore_into(self, target: object) -> None:
        self._position.restore(target)

    def mark_restored(self, target: Any) -> None:
        """Tells TensorFlow that `target` already has this object's value."""
        self._position.bind_object(target)
        target._maybe_initialize_trackable()
        target._update_uid = self._position.restore_uid


class _Receiver:
    """Takes the place of the list in which TensorFlow keeps a restore for later."""

    def __init__(self, append: Callable[[object], None]) -> None:
        self.append = append


class _Deferred:
    """TensorFlow's table of deferred restores, except that a guarded child's runs at once."""

    def __init__(self, buffer: CheckedRestore) -> None:
        self._buffer, self._others = (
            buffer,
            vars(buffer)["_self_unconditional_deferred_dependencies"],
        )

    def __getattr__(self, name: str) -> object:
        return getattr(self._others, name)

    def setdefault(self, name: str, default: list[object]) -> object:
        if name in self._buffer._GUARDED:
            return _Receiver(self._buffer._restore_guarded)
        return self._others.setdefault(name, default)


class CheckedRestore(private.Trackable):
    """A buffer that saves its layout, and checks a checkpoint before any of it is restored.

    It tells TensorFlow that it lacks the `_GUARDED` children. TensorFlow then hands over
    their place in the checkpoint, expecting it to be kept until they are made.
    """

    _GUARDED: tuple[str, ...] = ()

    def _stored_layout(self) -> Layout:
        raise NotImplementedError

    def _restore_leaves(self, saved: SavedObject) -> None:
        """Restores the leaves by their paths, or raises before it changes anything."""
        raise NotImplementedError

    def _trackable_children(
        self, save_type: str = "checkpoint", **kwargs: object
    ) -> dict[str, object]:
        children = super()._trackable_children(save_type, **kwargs)
        if save_type != "checkpoint":
            return children
        record = json.dumps({"version": VERSION, **self._stored_layout()._asdict()})
        # One save lists the children several times, and must get the same objects.
        return {
            **children,
            _PREFIX + record: self.__dict__.setdefault("_layout_node", private.Trackable()),
        }

    def _lookup_dependency(self, name: str, *args: object, **kwargs: object) -> object:
        return None if name in self._GUARDED else super()._lookup_dependency(name, *args, **kwargs)

    @property
    def _deferred_dependencies(self) -> _Deferred:
        self._maybe_initialize_trackable()
        return _Deferred(self)

    def _restore_guarded(self, child_position: Any) -> None:
        bound = child_position.checkpoint.object_by_proto_id
        if child_position.proto_id in bound:
            return
        number = next(number for number, target in bound.items() if target is self)
        saved = SavedObject(child_position.create_child_position(number))
        if not all(name in saved.children for name in self._GUARDED):
            raise mismatch_error("it is of another kind of object")
        self._restore_leaves(saved)
        for name in self._GUARDED:
            saved.children[name].restore_into(getattr(self, name))
