"""Seeing a checkpoint before it is restored, and choosing the value that a variable saves.

TensorFlow has no public way to do either. The private names here are the same in 2.15 and 2.22.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from tfspecs._tensorflow import private
from tfspecs._tensorflow._loading import tf
from tfspecs._types import Tensor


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


class GuardedRestore:
    """A mixin for a `Trackable` that restores its `_GUARDED` children itself.

    It tells TensorFlow that it lacks those children. TensorFlow then hands over their place
    in the checkpoint, expecting it to be kept until they are made.
    """

    _GUARDED: tuple[str, ...] = ()

    def _restore_guarded(self, saved: SavedObject) -> None:
        """Restores the `_GUARDED` children from `saved`, which is this object's place."""
        raise NotImplementedError

    def _checkpoint_note(self) -> str:
        """The name of a child that holds no value, and that each checkpoint gets."""
        raise NotImplementedError

    def _prepare_to_save(self) -> None:
        """Runs at least once before each save."""

    def _trackable_children(
        self, save_type: str = "checkpoint", **kwargs: object
    ) -> Mapping[str, object]:
        self._prepare_to_save()
        children = super()._trackable_children(save_type, **kwargs)  # type: ignore[misc]
        if save_type != "checkpoint":
            return children
        # One save lists the children several times, and must get the same objects.
        node = self.__dict__.setdefault("_note_node", private.Trackable())
        return {**children, self._checkpoint_note(): node}

    def _lookup_dependency(self, name: str, *args: object, **kwargs: object) -> object:
        if name in self._GUARDED:
            return None
        return super()._lookup_dependency(name, *args, **kwargs)  # type: ignore[misc]

    @property
    def _deferred_dependencies(self) -> _Deferred:
        private.Trackable._maybe_initialize_trackable(self)
        return _Deferred(self)


class _Deferred:
    """TensorFlow's table of deferred restores, except that a guarded child's runs at once."""

    def __init__(self, owner: GuardedRestore) -> None:
        self._owner = owner
        self._others = vars(owner)["_self_unconditional_deferred_dependencies"]

    def __getattr__(self, name: str) -> object:
        return getattr(self._others, name)

    def setdefault(self, name: str, default: list[object]) -> object:
        return self if name in self._owner._GUARDED else self._others.setdefault(name, default)

    def append(self, child_position: Any) -> None:
        """TensorFlow calls this on what it takes for the list of a guarded child's restores."""
        bound = child_position.checkpoint.object_by_proto_id
        if child_position.proto_id not in bound:
            number = next(number for number, target in bound.items() if target is self._owner)
            self._owner._restore_guarded(SavedObject(child_position.create_child_position(number)))


def save_instead(variable: Any, replacement: Callable[[], Tensor | None]) -> None:
    """Makes checkpoints store what `replacement` gives for `variable`, unless that is None."""
    # The reference is weak so that dropping the variable frees its memory at once.
    variable._serialize_to_tensors = functools.partial(_entries, weakref.ref(variable), replacement)


def _entries(
    variable: weakref.ref[Any], replacement: Callable[[], Tensor | None]
) -> dict[str, object]:
    source, value = variable(), replacement()
    entries = type(source)._serialize_to_tensors(source)  # type: ignore[union-attr]
    return entries if value is None else dict.fromkeys(entries, value)
