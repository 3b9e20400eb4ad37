"""A store's steps with the indexes that are derived from them, in memory or in a directory."""

from __future__ import annotations

import dataclasses
import os
import weakref

from tfspecs._types import Nest
from tfspecs.nest._paths import show_path
from tfspecs.replay._archive import SavedStore
from tfspecs.replay._bounds import changed_bounds, require_within
from tfspecs.replay._directory import Directory
from tfspecs.replay._disk_steps import DiskSteps
from tfspecs.replay._episodes import EpisodeIndex
from tfspecs.replay._memory import Memory
from tfspecs.replay._migration import Sources, match_layouts
from tfspecs.replay._settings import Settings
from tfspecs.replay._steps import Steps
from tfspecs.replay._windows import Windows


class Contents:
    """Dropping the last reference to it closes it."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.windows, self.episodes = Windows(steps), EpisodeIndex(steps)
        self._close = weakref.finalize(self, _close, steps, os.getpid())
        # A daemon thread or another exit handler may still use the store. Its files stay whole.
        self._close.atexit = False

    @classmethod
    def open(
        cls, settings: Settings, specs: Nest, directory: str | os.PathLike[str] | None
    ) -> Contents:
        indexes = range(len(settings.leaves))
        if directory is None:
            return cls(Steps(settings, indexes, Memory()))
        files = Directory(directory)
        try:
            if (saved := files.saved) is None:
                steps = DiskSteps(settings, indexes, files)
            else:
                sources = same_store(saved, settings, specs)
                steps = DiskSteps(settings, sources, files)  # type: ignore[arg-type]
                require_within(steps, steps.stored(), changed_bounds(saved, settings, sources))
                # The steps that are added from now on follow the new spec's bounds.
                settings = dataclasses.replace(settings, leaves=saved.leaves)
            files.write_settings(settings)
            steps.mark_open()
        except BaseException as error:
            files.close()
            if isinstance(error, ValueError) and str(files.path) not in str(error):
                raise about(files.path, error) from None
            raise
        return cls(steps)

    def restored(self, settings: Settings, archive: SavedStore, sources: Sources) -> Contents:
        """The contents of `archive`. If it is refused, these stay as they are."""
        changed = changed_bounds(archive.settings, settings, sources)
        is_on_disk = isinstance(self.steps, DiskSteps)
        if changed or not is_on_disk:
            contents = Contents.open(settings, None, None)
            archive.load_into(contents.steps, sources, changed)
            if not is_on_disk:
                return contents
        archive.verify()
        try:
            archive.load_into(self.steps, sources, ())
        finally:
            self.windows, self.episodes = Windows(self.steps), EpisodeIndex(self.steps)
        return self

    def close(self) -> None:
        self._close()


def _close(steps: Steps, process: int) -> None:
    if os.getpid() == process:  # A forked child has a copy, and the files are not its own.
        steps.close()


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
