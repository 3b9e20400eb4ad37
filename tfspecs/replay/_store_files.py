"""The part of `Store` that holds its contents, and saves and restores them."""

from __future__ import annotations

import dataclasses
import io
import os
import pathlib
import threading
import weakref
from collections.abc import Mapping
from typing import IO, TypeVar

import numpy as np

from tfspecs._storage.files import replacing
from tfspecs._tensorflow import Saveable, is_loaded, require_tensorflow, tf, unconverted
from tfspecs._types import Nest, Spec
from tfspecs.convert._interface import step_encoder
from tfspecs.replay._archive import SavedStore, write_store
from tfspecs.replay._contents import Contents, about, same_store
from tfspecs.replay._eager import refuse_tracing
from tfspecs.replay._episode_ends import EpisodeEnds
from tfspecs.replay._migration import Sources, match_layouts
from tfspecs.replay._settings import LeafLayout, Settings
from tfspecs.replay._step_spec import StepSpec
from tfspecs.replay._step_validator import StepValidator

_S = TypeVar("_S", bound="StoreFiles")


class _Closed:
    """Takes the place of the contents of a closed store."""

    def __init__(self, reason: str = "the store is closed") -> None:
        self._reason = reason

    def __getattr__(self, name: str) -> object:
        raise ValueError(self._reason)


_stores_in_directories: weakref.WeakSet[StoreFiles] = weakref.WeakSet()


def _close_in_forked_child() -> None:
    """A child would be a second writer, and would keep the lock after its parent's death."""
    for store in list(_stores_in_directories):
        if isinstance(store._contents, Contents):
            store._contents.memory.disown()
            store._lock = threading.RLock()
            store._contents = _Closed(  # type: ignore[assignment]
                "a store in a directory can be used only by the process that opened it, and this"
                " is a forked one: send the steps to that process"
            )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_in_forked_child)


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
        self._lock = threading.RLock()
        self._checkpoint_entry: object = None
        self._contents = Contents.open(settings, specs, directory)
        if directory is not None:
            _stores_in_directories.add(self)

    @property
    def spec(self) -> Nest:
        """The nest of `ArraySpec`s for one step. A ragged spec stays TensorFlow's."""
        specs = zip(self._validator.checker.specs, self._settings.leaves)
        return self._structure.pack([_ragged_spec(x) if x.is_ragged else spec for spec, x in specs])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file, which replaces any at `path` whole or not at all.

        It holds the contents of one moment: other threads wait until it is written.
        """
        with replacing(pathlib.Path(path)) as stream:
            self._write(stream)

    def _write(self, stream: IO[bytes]) -> None:
        with self._lock:
            steps = self._contents.steps
            write_store(stream, self._settings, steps, self._random, self._drop_extra_keys)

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

        Args:
            path: the file.
            spec: the spec that the store is to have, if it has changed or has containers of your
                own classes. Leaves are matched by path.
            defaults: `{path: value}` for the leaves that `spec` has gained.
            renames: `{old path: new path}` for the leaves or containers that it has renamed.
            directory: a new directory to load into, in place of memory.

        Raises:
            SpecError: the leaves differ in any other way. It names their paths.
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
            archive.load_into(self._contents.steps, sources)
        except BaseException:
            self.close()
            raise

    def _restore(self, stream: IO[bytes]) -> None:
        try:
            archive = SavedStore(stream)
            sources = same_store(archive.settings, self._settings, self._validator.checker.nest)
            with self._lock:
                self._contents = self._contents.restored(self._settings, archive, sources)
                self._random = archive.random
        except ValueError as error:
            raise about("the store in the checkpoint", error) from None

    def _children(self, for_saved_model: bool) -> Mapping[str, object]:
        from tfspecs.replay._checkpoint import SavedBytes  # That module imports TensorFlow.

        if for_saved_model:
            return {}
        refuse_tracing("a checkpoint", "save and restore it outside the function")
        if self._checkpoint_entry is None:
            self._checkpoint_entry = SavedBytes(self._write, self._restore)
        return {"contents": self._checkpoint_entry}

    def __getstate__(self) -> tuple[Nest, bytes]:
        """A copy or an unpickled store lives in memory."""
        stream = io.BytesIO()
        self._write(stream)
        if not is_loaded() and any(leaf.is_ragged for leaf in self._settings.leaves):
            return None, stream.getvalue()  # Its spec came from a file, and is in this one.
        return self._encoder.spaces if self._encoder else self.spec, stream.getvalue()

    def __setstate__(self, state: tuple[Nest, bytes]) -> None:
        self._load(SavedStore(io.BytesIO(state[1])), state[0])

    def close(self) -> None:
        """Frees the memory, or writes the directory's files to disk and lets others open it."""
        with self._lock:
            contents, self._contents = self._contents, _Closed()  # type: ignore[assignment]
            if isinstance(contents, Contents):
                contents.close()

    def __enter__(self: _S) -> _S:
        return self

    def __exit__(self, error_class: type | None, *details: object) -> None:
        with self._lock:
            if error_class is not None and isinstance(self._contents, Contents):
                self._contents.steps.end_episodes()  # As after any other crash.
            self.close()
