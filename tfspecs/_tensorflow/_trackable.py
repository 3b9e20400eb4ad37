"""Taking part in checkpoints and SavedModels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tfspecs._tensorflow import classes, private
from tfspecs._tensorflow._loading import when_loaded

#: The child that a SavedModel takes for its signature if it is given none.
SIGNATURE_CHILD = "_default_save_signature"


class _NotTrackableYet:
    """The base class of `Saveable` until TensorFlow is imported."""


class Saveable(_NotTrackableYet):
    """An object that shows checkpoints and SavedModels what `_children` gives.

    Its base class becomes TensorFlow's `Trackable` when TensorFlow is imported. So subclasses
    can be defined and used without TensorFlow, and their instances can be saved later.
    """

    _loads_as_dict = False

    def _children(self, for_saved_model: bool) -> Mapping[str, object]:
        raise NotImplementedError

    def _restore_late(self, name: str, child: object) -> None:
        """Gives a new child the value that an earlier restore has kept for it, if any."""
        classes.Trackable._maybe_initialize_trackable(self)
        classes.Trackable._handle_deferred_dependencies(self, name, child)

    def _trackable_children(
        self, save_type: str = "checkpoint", **kwargs: object
    ) -> Mapping[str, object]:
        return self._children(save_type == "savedmodel")

    def _lookup_dependency(
        self, name: str, cached_dependencies: Mapping[str, object] | None = None
    ) -> object:
        classes.Trackable._maybe_initialize_trackable(self)
        return (cached_dependencies or self._children(False)).get(name)

    @property
    def _object_identifier(self) -> str:
        if self._loads_as_dict:
            return "trackable_dict_wrapper"
        return classes.Trackable._object_identifier.fget(self)


def _become_trackable() -> None:
    Saveable.__bases__ = (private.Trackable,)


when_loaded(_become_trackable)


def track_while_saving(owner: object, name: str, child: object) -> None:
    """Makes `child` part of `owner` in the SavedModel being written, if there is one."""
    in_save = private.in_save_context
    if in_save is not None and in_save() and isinstance(owner, classes.Trackable):
        owner._track_trackable(child, name, overwrite=True)


def captured_objects(concrete_functions: Iterable[Any]) -> list[object]:
    """The variables and tables that the functions use, which a SavedModel must hold."""
    found: dict[int, object] = {}
    for concrete in concrete_functions:
        found.update((id(variable), variable) for variable in concrete.variables)
        for tensor in concrete.captured_inputs:
            reference = getattr(tensor, "_parent_trackable", None)
            owner = reference and reference()
            # A replica of a distributed variable is saved by that variable.
            if owner is not None and not hasattr(owner, "_distributed_container"):
                found[id(owner)] = owner
    return list(found.values())
