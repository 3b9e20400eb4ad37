"""The stored steps: a column for each leaf, and how the steps form episodes.

Steps are numbered from 0 in the order of their arrival. The rings have a spare slot for each
environment, so new steps are written where no stored step is. One assignment then makes them
part of the store. An interrupt or a crash before it changes nothing that a reader can see.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence

import numpy as np

from tfspecs._storage.rows import chunks, read_rows, spans, write_rows
from tfspecs._types import Array
from tfspecs.replay._columns import Column, damaged
from tfspecs.replay._frame_column import FrameColumn
from tfspecs.replay._memory import Memory
from tfspecs.replay._ragged_column import RaggedColumn
from tfspecs.replay._settings import LeafLayout, Settings
from tfspecs.replay._variable_column import VariableColumn
from tfspecs.specs._interface import as_dtype

#: In place of the number of the step before: there is none, or it was never stored.
NO_STEP, SKIPPED_STEP = -1, -2
#: The third counter is 0, or after a clean close, 1 more than a checksum of the episodes.
_END, _FLOOR, _CLOSED = range(3)
_EVERYTHING = 2**62  # As a floor, it leaves no step stored.
_INT64 = np.dtype(np.int64)


def _column(name: str, leaf: LeafLayout, size: int, memory: Memory) -> Column:
    if leaf.frame_axis is not None:
        return FrameColumn(name, leaf, size, memory)
    if leaf.has_uneven_rows:
        return RaggedColumn(name, leaf, size, memory)
    if leaf.dtype == "string" or None in leaf.shape:
        return VariableColumn(name, leaf, size, memory)
    shape = (size, *(own or 0 for own in leaf.shape))
    return Column(memory.array(f"{name}_rows", shape, as_dtype(leaf.dtype).numpy))


class Steps:
    """Not thread-safe.

    Attributes:
        size: the number of slots in each ring.
        previous: by slot, the number of the step before it in its episode, or a negative one.
        marks: by slot, twice the index of the environment, plus 1 if the step ends an episode.
        priorities: by slot, the priority to the power of alpha. It is None without alpha.
        greatest_priority: one number, the greatest that `priorities` has had.
        head: the number of the next step; a number below which no step is stored; and for each
            environment the last step of its unfinished episode, or a negative number.
    """

    def __init__(self, settings: Settings, names: Sequence[str], memory: Memory) -> None:
        """`names` has the name in `memory` of each leaf."""
        self.capacity, self.num_envs = settings.capacity, settings.num_envs
        self.size = size = settings.capacity + settings.num_envs
        self._counters = memory.array("counters", (3,), _INT64)
        self._tails = memory.array("tails", (self.num_envs,), _INT64)
        self.previous = memory.array("previous", (size,), _INT64)
        self.marks = memory.array("marks", (size,), np.dtype(np.int32))
        self.greatest_priority = memory.array("greatest_priority", (1,), np.dtype(np.float64))
        self.priorities: Array | None = None
        if settings.alpha is not None:
            self.priorities = memory.array("priorities", (size,), np.dtype(np.float64))
        self.columns = [_column(*pair, size, memory) for pair in zip(names, settings.leaves)]
        are_plain = all(type(column) is Column for column in self.columns)
        self.takes_single_steps = are_plain and self.num_envs == 1
        self._rings = [column.rows for column in self.columns]
        self._is_persistent = memory.is_persistent
        end, floor, closed = self._counters.tolist()
        if floor < 0 or not 0 <= end < _EVERYTHING or end < floor != _EVERYTHING:
            raise damaged("counters")
        floor = min(floor, end)
        # After a crash the environments start anew, so their next steps continue no episode.
        tails = tuple(self._tails.tolist()) if closed else (NO_STEP,) * self.num_envs
        self.head: tuple[int, int, tuple[int, ...]] = end, floor, tails
        self.greatest_priority[0] = max(self.greatest_priority[0], 1.0)
        self.check(self.stored())
        if closed and closed != self._checksum() + 1:
            raise damaged("counters", "tails", "previous", "marks")
        for column in self.columns:
            column.attach(self.stored())
        self._counters[_CLOSED] = 0

    def check(self, stored: range) -> None:
        """Refuses links, marks and priorities from files that no store could have written."""
        greatest = self.greatest_priority[0]
        if not 1 <= greatest < np.inf:
            raise damaged("greatest_priority")
        for part in chunks(stored, 8):
            marks, previous = read_rows(self.marks, part), read_rows(self.previous, part)
            if marks.min() < 0 or marks.max() >= 2 * self.num_envs:
                raise damaged("marks")
            if (
                previous.min() < SKIPPED_STEP
                or (previous >= np.arange(part.start, part.stop)).any()
            ):
                raise damaged("previous", "counters")
            # The step before is of the same environment, and does not end an episode.
            is_linked = previous >= stored.start
            if (self.marks.take(previous[is_linked] % self.size) != marks[is_linked] & ~1).any():
                raise damaged("previous", "marks", "counters")
            if self.priorities is not None:
                priorities = read_rows(self.priorities, part)
                if not (priorities.min() >= 0 and priorities.max() <= greatest):
                    raise damaged("priorities", "greatest_priority")

    def _checksum(self) -> int:
        stored, checksum = self.stored(), 0
        rings = [*spans(self.previous, stored), *spans(self.marks, stored)]
        for array in (self._counters[:_CLOSED], self._tails, *rings):
            checksum = zlib.crc32(array.data, checksum)
        return checksum

    def stored(self) -> range:
        """The numbers of the stored steps."""
        end, floor, _ = self.head
        return range(max(end - self.capacity, floor), end)

    def append_one(self, leaves: Sequence[object], is_last: bool) -> None:
        """A short way to `append_across`, for a store that `takes_single_steps`."""
        end, floor, tails = self.head
        slot = end % self.size
        for ring, leaf in zip(self._rings, leaves):
            ring[slot] = leaf
        self.previous[slot] = tails[0]
        self.marks[slot] = is_last
        if self.priorities is not None:
            self.priorities[slot] = self.greatest_priority[0]
        head = end + 1, floor, (NO_STEP if is_last else end,)
        if self._is_persistent:
            self.commit(head)
        else:
            self.head = head

    def append_across(
        self, encoded: Sequence[Array], is_last: Array, is_first: Array | None
    ) -> None:
        """Adds one step of each environment."""
        end, _, tails = self.head
        previous = np.array(tails) if is_first is None else np.where(is_first, NO_STEP, tails)
        envs = np.arange(self.num_envs)
        new_tails = np.where(is_last, NO_STEP, end + envs).tolist()
        self._append(encoded, previous, 2 * envs + is_last, tuple(new_tails))

    def append_along(
        self, encoded: Sequence[Array], env: int, is_last: Array, is_first: Array | None
    ) -> None:
        """Adds consecutive steps of one environment. Of too many, it keeps the newest."""
        end, _, tails = self.head
        skipped = max(len(is_last) - self.capacity, 0)
        previous = np.arange(end - skipped - 1, end - skipped - 1 + len(is_last))
        previous[skipped] = SKIPPED_STEP if skipped else tails[env]
        previous[1:][is_last[:-1]] = NO_STEP
        if is_first is not None:
            previous[is_first] = NO_STEP
        tail = NO_STEP if is_last[-1] else end + len(is_last) - skipped - 1
        self._append(
            [values[skipped:] for values in encoded],
            previous[skipped:],
            2 * env + is_last[skipped:],
            (*tails[:env], tail, *tails[env + 1 :]),
        )

    def _append(
        self, encoded: Sequence[Array], previous: Array, marks: Array, tails: tuple[int, ...]
    ) -> None:
        end, floor, old_tails = self.head
        oldest, stop = self.stored().start, end + len(marks)

        def write() -> None:
            for column, values in zip(self.columns, encoded):
                column.write(end, values, previous, oldest)
            write_rows(self.previous, end, previous)
            write_rows(self.marks, end, marks)
            if self.priorities is not None:
                write_rows(self.priorities, end, self.greatest_priority.repeat(len(marks)))
            self.commit((stop, floor, tails))

        if stop - self.size <= oldest:
            write()
            return
        # The spare slots are too few, so the steps that are to be overwritten leave first.
        floor = oldest = stop - self.capacity
        try:
            self.commit((end, floor, old_tails))
            write()
        except BaseException:
            if self.head[0] == end:  # Complete the change, so that those did not leave for nothing.
                self.commit((end, floor, old_tails))
                write()
            raise

    def commit(self, head: tuple[int, int, tuple[int, ...]]) -> None:
        """Makes `head` the state, in memory and in the files."""
        try:
            self._counters[_CLOSED] = 0  # A signal handler may have closed the store meanwhile.
            self.head = head
            self._counters[_FLOOR], self._counters[_END] = head[1], head[0]
        except BaseException:
            self._counters[_FLOOR], self._counters[_END] = self.head[1], self.head[0]
            raise

    def replace_head(self, stored: range, tails: tuple[int, ...]) -> None:
        """Declares other steps stored. At every moment, the files show those or none."""
        counters = self._counters
        counters[_FLOOR] = _EVERYTHING
        self.head = stored.stop, stored.start, tails
        counters[_END] = stored.stop
        counters[_FLOOR] = stored.start

    def end_episodes(self) -> None:
        end, floor, _ = self.head
        self.head = end, floor, (NO_STEP,) * self.num_envs

    def keep_episodes_open(self) -> None:
        """Lets whoever opens the files next continue the unfinished episodes."""
        if self._is_persistent:
            self.commit(self.head)
            self._tails[:] = self.head[2]
            self._counters[_CLOSED] = self._checksum() + 1
