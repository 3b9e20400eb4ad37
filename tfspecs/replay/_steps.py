"""The stored steps: a column for each leaf, and how the steps form episodes.

Steps are numbered from 0 in the order of their arrival. The rings have a spare slot for each
environment, so new steps are written where no stored step is. One assignment then makes them
part of the store. An interrupt or a crash before it changes nothing that a reader can see.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np

from tfspecs._storage.locks import Lock
from tfspecs._storage.rows import chunks, read_rows, write_rows
from tfspecs._types import Array
from tfspecs.replay._columns import Column, damaged
from tfspecs.replay._frame_column import FrameColumn
from tfspecs.replay._memory import Memory
from tfspecs.replay._packed_columns import PackedColumn, PackedColumns
from tfspecs.replay._ragged_column import RaggedColumn
from tfspecs.replay._settings import LeafLayout, Settings
from tfspecs.replay._variable_column import VariableColumn
from tfspecs.specs._dtypes import as_dtype

#: In place of the number of the step before: there is none, or it was never stored.
NO_STEP, SKIPPED_STEP = -1, -2
Head = tuple[int, int, tuple[int, ...]]
_INT64 = np.dtype(np.int64)


def _column(name: str, leaf: LeafLayout, size: int, memory: Memory) -> Column:
    if leaf.frame_axis is not None:
        return FrameColumn(name, leaf, size, memory)
    if leaf.has_uneven_rows:
        return RaggedColumn(name, leaf, size, memory)
    if leaf.dtype == "string" or None in leaf.shape:
        return VariableColumn(name, leaf, size, memory)
    shape = (size, *(own or 0 for own in leaf.shape))
    return Column(memory.array(f"{name}_rows", shape, as_dtype(leaf.dtype).numpy), f"{name}_rows")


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
        paused: for steps that were read from files, the first and the last item of the head that
            they were written with.
    """

    def __init__(self, settings: Settings, indexes: Sequence[int], memory: Memory) -> None:
        """`indexes` has the number by which `memory` names each leaf."""
        self.capacity, self.num_envs = settings.capacity, settings.num_envs
        self.size = size = settings.capacity + settings.num_envs
        self.previous = memory.array("previous", (size,), _INT64)
        self.marks = memory.array("marks", (size,), np.dtype(np.int32))
        self.greatest_priority = memory.array("greatest_priority", (1,), np.dtype(np.float64))
        self.priorities: Array | None = None
        if settings.alpha is not None:
            self.priorities = memory.array("priorities", (size,), np.dtype(np.float64))
        self._packed = packed = PackedColumns(settings.leaves, size, memory)
        self.columns = [
            packed.columns.get(place) or _column(f"leaf{index}", leaf, size, memory)
            for place, (index, leaf) in enumerate(zip(indexes, settings.leaves))
        ]
        self._unpacked = [pair for pair in enumerate(self.columns) if pair[0] not in packed.columns]
        are_plain = all(type(column) in (Column, PackedColumn) for column in self.columns)
        self.takes_single_steps = are_plain and self.num_envs == 1
        self._are_plain = are_plain
        self._rings = [column.rows for column in self.columns]
        # A memoryview assigns one number in half the time that an array takes.
        self._previous_items, self._marks_items = self.previous.data, self.marks.data
        self.head: Head = 0, 0, (NO_STEP,) * self.num_envs
        self.paused = -1, self.head[2]
        self._is_persistent = memory.is_persistent
        if not memory.is_persistent:
            self.greatest_priority[0] = 1.0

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

    def stored(self) -> range:
        """The numbers of the stored steps."""
        end, floor, _ = self.head
        return range(max(end - self.capacity, floor), end)

    def keys_of(self, slots: Array) -> Array:
        """The numbers of the stored steps in these slots."""
        oldest = self.stored().start
        return (slots - oldest) % self.size + oldest

    def read(self, slots: Array, ragged: Container[int] = ()) -> list[object]:
        """Each leaf of the steps in these slots. One whose index is in `ragged` is a `Ragged`."""
        values: list[object] = [None] * len(self.columns)
        self._packed.read_into(values, slots)
        for index, column in self._unpacked:
            values[index] = column.read_ragged(slots) if index in ragged else column.read(slots)
        return values

    def lengths(self, slots: Array) -> Sequence[object]:
        if self._are_plain:
            return [None] * len(self.columns)
        return [column.lengths(slots) for column in self.columns]

    def make_room(self, numbers: range) -> None:
        """Makes sure that the rings' rows for these steps can be written. In memory they can."""

    def append_one(self, leaves: Sequence[object], is_last: bool) -> None:
        """A short way to `append_across`, for a store that `takes_single_steps`."""
        end, floor, tails = self.head
        slot = end % self.size
        for ring, leaf in zip(self._rings, leaves):
            ring[slot] = leaf
        self._previous_items[slot] = tails[0]
        self._marks_items[slot] = 1 if is_last else 0
        if self.priorities is not None:
            self.priorities[slot] = self.greatest_priority[0]
        head = end + 1, floor, (NO_STEP if is_last else end,)
        if self._is_persistent:
            self._publish_written(head, range(end, end + 1))
        else:
            self.head = head

    def append_across(
        self, lock: Lock, encoded: Sequence[Array], is_last: Array, is_first: Array | None
    ) -> None:
        """Adds one step of each environment."""
        end, _, tails = self.head
        previous = np.array(tails, np.int64)
        if is_first is not None:
            previous[is_first] = NO_STEP
        envs = np.arange(self.num_envs, dtype=np.int64)
        new_tails = np.where(is_last, NO_STEP, end + envs).tolist()
        self._append(lock, encoded, previous, 2 * envs + is_last, tuple(new_tails))

    def append_along(
        self, lock: Lock, encoded: Sequence[Array], env: int, is_last: Array, is_first: Array | None
    ) -> None:
        """Adds consecutive steps of one environment. Of too many, it keeps the newest."""
        end, _, tails = self.head
        skipped = max(len(is_last) - self.capacity, 0)
        previous = np.arange(end - skipped - 1, end - skipped - 1 + len(is_last), dtype=np.int64)
        previous[skipped] = SKIPPED_STEP if skipped else tails[env]
        previous[1:][is_last[:-1]] = NO_STEP
        if is_first is not None:
            previous[is_first] = NO_STEP
        tail = NO_STEP if is_last[-1] else end + len(is_last) - skipped - 1
        self._append(
            lock,
            [values[skipped:] for values in encoded],
            previous[skipped:],
            2 * env + is_last[skipped:],
            (*tails[:env], tail, *tails[env + 1 :]),
        )

    def _append(
        self,
        lock: Lock,
        encoded: Sequence[Array],
        previous: Array,
        marks: Array,
        tails: tuple[int, ...],
    ) -> None:
        end, floor, old_tails = self.head
        oldest, new = self.stored().start, range(end, end + len(marks))
        # If the spare slots are too few, the steps that are to be overwritten leave first.
        overwrites = new.stop - self.size > oldest
        if overwrites:
            floor = oldest = new.stop - self.capacity
        self.make_room(new)
        for column, values in zip(self.columns, encoded):
            column.make_room(end, values, oldest)

        def write() -> None:
            if overwrites:
                self._publish((end, floor, old_tails))
            for column, values in zip(self.columns, encoded):
                column.write(end, values, previous, oldest)
            write_rows(self.previous, end, previous)
            write_rows(self.marks, end, marks)
            if self.priorities is not None:
                write_rows(self.priorities, end, self.greatest_priority.repeat(len(marks)))
            self._publish_written((new.stop, floor, tails), new)

        if overwrites:
            lock.commit(write)  # So that those steps do not leave for nothing.
        else:
            write()

    def _publish(self, head: Head) -> None:
        self.head = head

    def _publish_written(self, head: Head, new: range) -> None:
        self.head = head

    def replace_head(self, stored: range, tails: tuple[int, ...]) -> None:
        """Declares other steps stored. The episodes that `tails` leaves unfinished are paused."""
        self.head = stored.stop, stored.start, (NO_STEP,) * self.num_envs
        self.paused = stored.stop, tails

    def unfinished(self) -> tuple[int, ...]:
        """For each environment, the last step of an episode that could go on, as in `head`."""
        end, _, tails = self.head
        return self.paused[1] if self.paused[0] == end else tails

    def end_episodes(self) -> None:
        end, floor, _ = self.head
        tails = (NO_STEP,) * self.num_envs
        self.head, self.paused = (end, floor, tails), (-1, tails)

    def continue_episodes(self) -> None:
        end, floor, _ = self.head
        if self.paused[0] not in (-1, end):
            raise ValueError(
                "steps were added since the store was loaded, and have started new episodes: call"
                " continue_episodes() before adding any"
            )
        self.head, self.paused = (end, floor, self.unfinished()), (-1, self.paused[1])

    def close(self) -> None:
        """Memory is freed with the last reference to its array."""
