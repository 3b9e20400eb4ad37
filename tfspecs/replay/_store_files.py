"""The part of `Store` that holds its contents, and saves and restores them."""

from __future__ import annotations

import dataclasses
import io
import os
import pathlib
import weakref
from collections.abc import Mapping
from typing import IO, TypeVar

import numpy as np

from tfspecs._storage.archive import archive_as_array, write_archive
from tfspecs._storage.files import replacing
from tfspecs._storage.locks import Lock
from tfspecs._tensorflow import Saveable, is_loaded, require_tensorflow, tf, unconverted
from tfspecs._types import Array, Nest, Spec
from tfspecs.convert._space_steps import step_encoder
from tfspecs.replay._archive import SavedStore, store_documents, store_parts
from tfspecs.replay._bounds import changed_bounds
from tfspecs.replay._contents import Contents, about, same_store
from tfspecs.replay._disk_steps import DiskSteps
from tfspecs.replay._eager import graph_error, refuse_tracing
from tfspecs.replay._episode_ends import EpisodeEnds
from tfspecs.replay._migration import Sources, match_layouts
from tfspecs.replay._settings import LeafLayout, Settings, as_generator
from tfspecs.replay._step_spec import StepSpec
from tfspecs.replay._step_validator import StepValidator

_S = TypeVar("_S", bound="StoreFiles")


class _Closed:
    """Takes the place of the contents of a closed store."""

    def __init__(self, reason: str = "the store is closed") -> None:
        self._reason = reason

    def __getattr__(self, name: str) -> object:
        raise ValueError(self._reason)


#: Weak references, in a set that another thread can change while a fork lists it.
_stores: dict[int, weakref.ref[StoreFiles]] = {}


def _each_store(method: str) -> None:
    for reference in _stores.copy().values():
        if (store := reference()) is not None:
            getattr(store, method)()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _each_store("_count_fork"),
        after_in_child=lambda: _each_store("_become_child"),
    )


def _ragged_spec(leaf: LeafLayout) -> Spec:
    require_tensorflow("the spec of a store with a ragged leaf")
    return tf.RaggedTensorSpec(leaf.shape, leaf.dtype, leaf.ragged_rank, leaf.row_splits_dtype)


@unconverted
class StoreFiles(Saveable):
    def _open(
        self,
        specs: Nest,
        settings: Settings,
        random: np.random.Generator,
        directory: str | os.PathLike[str] | None,
        drop_extra_keys: bool,
    ) -> None:
        self._settings, self._random = settings, random
        self._drop_extra_keys = bool(drop_extra_keys)
        self._validator = StepValidator(specs, self._drop_extra_keys, settings.leaves)
        self._structure = self._validator.structure
        self._ends = EpisodeEnds(specs, self._structure)
        self._lock = Lock()
        self._checkpoint_entry: object = None
        self._contents = Contents.open(settings, specs, directory)
        self._takes_single_steps = self._contents.steps.takes_single_steps
        self._forks, key, forget = 0, id(self), _stores.pop
        _stores[key] = weakref.ref(self, lambda _: forget(key, None))

    def _count_fork(self) -> None:
        self._forks += 1

    def _become_child(self) -> None:
        """In a forked process, the copy of a store in memory gets a random stream of its own."""
        contents = self._contents
        if isinstance(contents, Contents) and isinstance(contents.steps, DiskSteps):
            # It would be a second writer, and would keep the lock after its parent's death.
            contents.steps.files.disown()
            self._contents = _Closed(  # type: ignore[assignment]
                "a store in a directory can be used only by the process that opened it, and this"
                " is a forked one: send the steps to that process"
            )
        state = self._random.bit_generator.state["state"]
        self._random = as_generator([state["state"], state["inc"], self._forks])

    @property
    def spec(self) -> Nest:
        """The nest of `ArraySpec`s for one step. A ragged spec stays TensorFlow's."""
        specs = zip(self._validator.checker.specs, self._settings.leaves)
        return self._structure.pack([_ragged_spec(x) if x.is_ragged else spec for spec, x in specs])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file, which replaces any at `path` whole or not at all.

        It holds the contents of one moment: other threads wait until it is written.
        """
        refuse_tracing("save")
        with replacing(pathlib.Path(path)) as stream:
            self._lock.read(self._write, stream)

    def _documents(self) -> dict[str, object]:
        steps = self._contents.steps
        return store_documents(self._settings, steps, self._random, self._drop_extra_keys)

    def _write(self, stream: IO[bytes]) -> None:
        write_archive(stream, self._documents(), store_parts(self._contents.steps))

    def _as_array(self) -> Array:
        return self._lock.read(
            lambda: archive_as_array(self._documents(), lambda: store_parts(self._contents.steps))
        )

    @classmethod
    def load(
        cls: type[_S],
        path: str | os.PathLike[str],
        spec: Nest = None,
        *,
        defaults: Mapping[object, Nest] | None = None,
        renames: Mapping[object, object] | None = None,
        directory: str | os.PathLike[str] | None = None,
    ) -> _S:
        """The store that `save` wrote. It goes on with the same keys, priorities and random stream.

        The next steps start new episodes, unless you call `continue_episodes`.

        Args:
            path: the file.
            spec: the spec that the store is to have, if it has changed or has containers of your
                own classes. Leaves are matched by path.
            defaults: `{path: value}` for the leaves that `spec` has gained.
            renames: `{old path: new path}` for the leaves or containers that it has renamed.
            directory: a new directory to load into, in place of memory.

        Raises:
            SpecError: the leaves differ in any other way, or have new bounds that the stored
                values exceed. It names their paths.
            ValueError: the file is cut or damaged. It names the file.
        """
        if os.path.isdir(path):
            raise IsADirectoryError(
                f"{path} is a directory: open one with Store(spec, capacity, directory=...)"
            )
        store = cls.__new__(cls)
        with open(path, "rb") as stream:
            try:
                store._load(SavedStore(stream), spec, defaults, renames, directory)
            except ValueError as error:
                raise about(path, error) from None
        return store

    def _load(
        self,
        archive: SavedStore,
        spec: Nest,
        defaults: Mapping[object, Nest] | None = None,
        renames: Mapping[object, object] | None = None,
        directory: str | os.PathLike[str] | None = None,
    ) -> None:
        saved = archive.settings
        if spec is None and (defaults or renames):
            raise TypeError("defaults and renames describe a change of the spec: pass the new spec")
        wanted = StepSpec.of(saved.specs() if spec is None else spec)
        self._encoder = step_encoder(spec)
        settings = Settings.from_arguments(
            wanted, saved.capacity, saved.num_envs, saved.alpha, None
        )
        specs, leaves = wanted.arrays, settings.leaves
        if spec is None:
            leaves = saved.with_ragged_forms(leaves)
        sources: Sources = match_layouts(saved.leaves, leaves, specs, defaults, renames)
        leaves = tuple(
            leaf._replace(frame_axis=saved.leaves[source].frame_axis)
            if isinstance(source, int)
            else leaf
            for leaf, source in zip(leaves, sources)
        )
        settings = dataclasses.replace(settings, leaves=leaves)
        self._open(specs, settings, archive.random, directory, archive.drop_extra_keys)
        try:
            if self._contents.steps.stored():
                raise FileExistsError(f"{directory} already holds steps: load into a new directory")
            changed = changed_bounds(saved, settings, sources)
            archive.load_into(self._contents.steps, sources, changed)
        except BaseException:
            self.close()
            raise

    def _restore(self, stream: IO[bytes]) -> None:
        try:
            archive = SavedStore(stream)
            sources = same_store(archive.settings, self._settings, self._validator.checker.nest)
            self._lock.change(self._replace_contents, archive, sources)
        except ValueError as error:
            raise about("the store in the checkpoint", error) from None

    def _replace_contents(self, archive: SavedStore, sources: Sources) -> None:
        contents = self._contents
        try:
            if isinstance(contents.steps, DiskSteps):  # A signal handler would save it half full.
                self._contents = _Closed("the store is being restored")  # type: ignore[assignment]
            contents = contents.restored(self._settings, archive, sources)
            self._random = archive.random
        finally:
            self._contents = contents

    def _children(self, for_saved_model: bool) -> Mapping[str, object]:
        from tfspecs.replay._checkpoint import SavedBytes  # That module imports TensorFlow.

        if for_saved_model:
            return {}
        if tf.inside_function():  # Also in a signal handler: its ops would go into the graph.
            raise graph_error("a checkpoint", "save and restore it outside the function")
        if self._checkpoint_entry is None:
            self._checkpoint_entry = SavedBytes(self._as_array, self._restore)
        return {"contents": self._checkpoint_entry}

    def __getstate__(self) -> tuple[Nest, bytes]:
        """A copy or an unpickled store lives in memory."""
        stream = io.BytesIO()
        refuse_tracing("a copy")
        self._lock.read(self._write, stream)
        if not is_loaded() and any(leaf.is_ragged for leaf in self._settings.leaves):
            return None, stream.getvalue()  # Its spec came from a file, and is in this one.
        return self._encoder.spaces if self._encoder else self.spec, stream.getvalue()

    def __setstate__(self, state: tuple[Nest, bytes]) -> None:
        self._load(SavedStore(io.BytesIO(state[1])), state[0])

    def __deepcopy__(self: _S, memo: object = None) -> _S:
        """Unlike an unpickled store, a copy continues the episodes that this one continues."""

        def copied() -> _S:
            store = type(self).__new__(type(self))
            store.__setstate__(self.__getstate__())
            own, other = self._contents.steps, store._contents.steps
            other.head, other.paused = (*other.head[:2], own.head[2]), own.paused
            return store

        return self._lock.read(copied)

    __copy__ = __deepcopy__

    def close(self) -> None:
        """Frees the memory, or writes the directory's files to disk and lets others open it."""
        refuse_tracing("close")
        self._lock.change(self._close)

    def _close(self) -> None:
        contents, self._contents = self._contents, _Closed()  # type: ignore[assignment]
        if isinstance(contents, Contents):
            contents.close()

    def __enter__(self: _S) -> _S:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()
