"""A store's steps with the indexes that are derived from them, in memory or in a directory."""

from __future__ import annotations

import os
import weakref
from collections.abc import Sequence

from tfspecs._types import Nest
from tfspecs.nest._interface import show_path
from tfspecs.replay._archive import SavedStore
from tfspecs.replay._directory import Directory
from tfspecs.replay._episodes import EpisodeIndex
from tfspecs.replay._memory import Memory
from tfspecs.replay._migration import Sources, match_layouts
from tfspecs.replay._settings import Settings
from tfspecs.replay._steps import Steps
from tfspecs.replay._windows import Windows


class Contents:
    """Dropping the last reference to it closes it."""

    def __init__(self, steps: Steps, memory: Memory) -> None:
        self.steps, self.memory = steps, memory
        self.windows, self.episodes = Windows(steps), EpisodeIndex(steps)
        self._close = weakref.finalize(self, _close, steps, memory, os.getpid())
        # When the process ends its environments do too, so its episodes are not kept open.
        self._close.atexit = False

    @classmethod
    def open(
        cls, settings: Settings, specs: Nest, directory: str | os.PathLike[str] | None
    ) -> Contents:
        indexes: Sequence[object] = range(len(settings.leaves))
        if directory is None:
            memory = Memory()
            return cls(Steps(settings, _names(indexes), memory), memory)
        files = Directory(directory)
        try:
            if files.saved is not None:
                indexes = same_store(files.saved, settings, specs)
            steps = Steps(settings, _names(indexes), files)
            if files.saved is None:
                files.finish_creating(settings)
        except BaseException as error:
            files.close()
            if isinstance(error, ValueError) and str(files.path) not in str(error):
                raise about(files.path, error) from None
            raise
        return cls(steps, files)

    def restored(self, settings: Settings, archive: SavedStore, sources: Sources) -> Contents:
        """The contents of `archive`. If it is damaged, these stay as they are."""
        if not self.memory.is_persistent:
            contents = Contents.open(settings, None, None)
            archive.load_into(contents.steps, sources)
            return contents
        archive.verify()
        try:
            archive.load_into(self.steps, sources)
        finally:
            self.windows, self.episodes = Windows(self.steps), EpisodeIndex(self.steps)
        return self

    def close(self) -> None:
        self._close()


def _close(steps: Steps, memory: Memory, process: int) -> None:
    if os.getpid() == process:  # A forked child has a copy, and the files are not its own.
        steps.keep_episodes_open()
        memory.close()


def _names(indexes: Sequence[object]) -> list[str]:
    return [f"leaf{index}" for index in indexes]


def same_store(saved: Settings, settings: Settings, specs: Nest) -> Sources:
    """For each leaf its index in `saved`, which must have the same settings and leaves."""
    settings.require_same(saved)
    sources = match_layouts(saved.leaves, settings.leaves, specs)
    axes = {leaf.path: leaf.frame_axis for leaf in saved.leaves}
    for leaf in settings.leaves:
        if axes[leaf.path] != leaf.frame_axis:
            raise ValueError(
                f"{show_path(leaf.path)}: its axis in frame_stacks was {axes[leaf.path]}, and now"
                f" is {leaf.frame_axis}"
            )
    return sources


def about(place: object, error: ValueError) -> ValueError:
    """`error`, with the file or the directory that it is about in front of its message."""
    error.args = (f"cannot open {place}: {error}",)
    return error
