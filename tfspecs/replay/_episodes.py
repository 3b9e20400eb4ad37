"""Finding the episodes that are stored from their first step to their last."""

from __future__ import annotations

import bisect
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, overload

import numpy as np

from tfspecs._storage.rows import chunks, read_rows
from tfspecs._types import Array, Nest
from tfspecs.replay._steps import NO_STEP, Steps


class Episode(NamedTuple):
    """The numbers of its first and its last step."""

    first: int
    last: int


class EpisodeIndex:
    """Not thread-safe. It is brought up to date when it is asked."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        #: The number of the first step that it has not seen; by environment, the first step of its
        #: last episode; and the finished episodes, sorted, the first of which may have left.
        self._known: tuple[int, dict[int, int], list[Episode]] = 0, {}, []

    def _catch_up(self) -> tuple[list[Episode], int]:
        """Gives the finished episodes, and the index of the first that is still whole."""
        steps, stored = self._steps, self._steps.stored()
        # It is taken out while it changes, so neither an interrupt nor a handler sees half of it.
        (seen, begun, finished), self._known = self._known, (0, {}, [])
        if seen < stored.start:
            begun, finished = {}, []
        for new in chunks(range(max(seen, stored.start), stored.stop), 8):
            marks, is_first = read_rows(steps.marks, new), read_rows(steps.previous, new) == NO_STEP
            for index in np.flatnonzero(is_first | (marks & 1)).tolist():
                env, is_last = divmod(int(marks[index]), 2)
                if is_first[index]:
                    begun[env] = new[index]
                if is_last and env in begun:
                    bisect.insort(finished, Episode(begun.pop(env), new[index]))
        gone = bisect.bisect_left(finished, (stored.start,))
        if 2 * gone > len(finished):
            finished, gone = finished[gone:], 0
        self._known = stored.stop, begun, finished
        return finished, gone

    def whole(self) -> list[Episode]:
        """In the order in which they began."""
        finished, gone = self._catch_up()
        return finished[gone:]

    def draw(self, random: np.random.Generator, count: int) -> Array:
        """The slots of random episodes. Each repeats its last to the length of the longest."""
        finished, gone = self._catch_up()
        if gone == len(finished):
            raise ValueError(
                "cannot sample: no episode is stored from its first step to its last. An episode"
                " ends with last=True, and must fit in the capacity"
            )
        drawn = [self.slots(finished[i]) for i in random.integers(gone, len(finished), count)]
        steps = np.arange(max(map(len, drawn)))
        return np.stack([slots.take(steps, mode="clip") for slots in drawn])

    def slots(self, episode: Episode) -> Array:
        """The slots of the steps of an episode that is stored."""
        steps, numbers = self._steps, range(episode.first, episode.last + 1)
        envs = read_rows(steps.marks, numbers) >> 1
        return (np.flatnonzero(envs == envs[0]) + episode.first) % steps.size


class Episodes(Sequence[Nest]):
    """The episodes of one moment. Each is read from the store only when it is asked for."""

    def __init__(self, episodes: list[Episode], read: Callable[[Episode], list[Nest]]) -> None:
        """`read` gives the episode's data in a list, or no item if it has been overwritten."""
        self._episodes, self._read = episodes, read

    def __len__(self) -> int:
        return len(self._episodes)

    @overload
    def __getitem__(self, index: int) -> Nest: ...
    @overload
    def __getitem__(self, index: slice) -> Episodes: ...
    def __getitem__(self, index: int | slice) -> Nest:
        if isinstance(index, slice):
            return Episodes(self._episodes[index], self._read)
        for data in self._read(self._episodes[operator.index(index)]):
            return data
        raise LookupError(f"episode {index} has been overwritten since episodes() was called")

    def __iter__(self) -> Iterator[Nest]:
        return (data for episode in self._episodes for data in self._read(episode))

    def __repr__(self) -> str:
        return f"<{len(self)} stored episodes>"
