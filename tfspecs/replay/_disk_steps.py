"""The steps of a store in a directory: its state in files, and a checksum of each step."""

from __future__ import annotations

import functools
import warnings
import zlib
from collections.abc import Sequence

import numpy as np

from tfspecs._storage.rows import chunks, read_rows, spans, write_rows
from tfspecs._types import Array
from tfspecs.replay._columns import damaged, row_checksums
from tfspecs.replay._directory import Directory
from tfspecs.replay._settings import Settings
from tfspecs.replay._steps import Head, Steps

#: The third counter is 0, or after a clean close, 1 more than a checksum of the episodes.
_END, _FLOOR, _CLOSED = range(3)
#: The last row of the checksums has that of the priorities, and one of the machine's start.
_PRIORITIES, _BOOT = range(2)
_EVERYTHING = 2**62  # As a floor, it leaves no step stored.
_INT64, _UINT32 = np.dtype(np.int64), np.dtype(np.uint32)


@functools.cache
def _boot() -> int:
    """A number that changes when the machine restarts, or 0 if the system has none."""
    try:
        with open("/proc/sys/kernel/random/boot_id", "rb") as stream:
            return zlib.crc32(stream.read())
    except OSError:
        return 0


class DiskSteps(Steps):
    """Room on the disk is reserved before each write, since a mapped file cannot report an error.

    The system writes pages in any order. So after a crash of the machine the counters can include
    steps that are not whole, and the checksums tell which.
    """

    def __init__(self, settings: Settings, indexes: Sequence[int], files: Directory) -> None:
        self.files, self._indexes = files, indexes
        self._counters = files.array("counters", (3,), _INT64)
        self._tails = files.array("tails", (settings.num_envs,), _INT64)
        super().__init__(settings, indexes, files)
        self._checksums = files.array("checksums", (self.size + 1, len(indexes) + 1), _UINT32)
        self._ring_names = ["previous", "marks", *(f"leaf{index}_rows" for index in indexes)]
        self._ring_names += ["priorities"] * (self.priorities is not None)
        self._reserved = 0  # The disk has room for the slots below this one.
        if not files.has_checksums:  # Any other directory has this room, and opens on a full disk.
            for name in ("counters", "tails", "greatest_priority"):
                files.reserve(name)
            files.reserve("checksums", first=self.size)
        with files.reading_in_order():
            self._read_state()

    def mark_open(self) -> None:
        """The mark of a clean close leaves the disk before any step changes."""
        self._counters[_CLOSED], self._checksums[-1, _BOOT] = 0, _boot()
        self.files.sync("counters", "checksums")

    def _read_state(self) -> None:
        end, floor, closed = self._counters.tolist()
        if floor < 0 or not 0 <= end < _EVERYTHING or end < floor != _EVERYTHING:
            raise damaged("counters")
        self.head = end, min(floor, end), self.head[2]
        has_checksums = self.files.has_checksums
        if not closed:
            self.greatest_priority[0] = max(self.greatest_priority[0], 1.0)
            if has_checksums and (not _boot() or _boot() != self._checksums[-1, _BOOT]):
                self._recover()
        stored = self.stored()
        self.check(stored)
        if closed:
            if closed != self._episodes_checksum() + 1:
                raise damaged("counters", "tails", "previous", "marks")
            if has_checksums and self._checksums[-1, _PRIORITIES] != self._priorities_checksum():
                raise damaged("priorities", "greatest_priority", "checksums")
            self.paused = end, tuple(self._tails.tolist())
        for column in self.columns:
            column.attach(stored)
        if not has_checksums:
            self.make_room(stored)
            self._write_checksums(stored)
            return
        for part in chunks(stored, 64):
            wrong = self._checksums_of(part) != read_rows(self._checksums[:-1], part)
            if wrong.any():
                leaves = dict(zip(self._indexes, self.columns))
                leaf = leaves.get(int(wrong.any(0).argmax()))
                raise damaged(*(leaf.files if leaf else ("previous", "marks")), "checksums")

    def _recover(self) -> None:
        """Keeps the longest run of whole steps, after what may have been a crash of the machine."""
        stored = self.stored()
        broken = [np.array([stored.start - 1], np.int64)]
        for part in chunks(stored, 64):
            wrong = self._checksums_of(part) != read_rows(self._checksums[:-1], part)
            broken.append(np.flatnonzero(wrong.any(1)) + part.start)
        limits = np.concatenate([*broken, [stored.stop]])
        longest = int(np.diff(limits).argmax())
        whole = range(int(limits[longest]) + 1, int(limits[longest + 1]))
        if len(whole) < len(stored):
            warnings.warn(
                f"{self.files.path} was not closed, and some of its steps are damaged, as after a"
                f" power cut: {len(whole):,} of its {len(stored):,} steps are kept",
                stacklevel=2,
            )
            self.replace_head(whole, self.head[2])
        if self.priorities is not None:
            for view in spans(self.priorities, whole):
                self.greatest_priority[0] = view.max(initial=self.greatest_priority[0])

    def _checksums_of(self, numbers: range) -> Array:
        """For each step, one for each leaf, and then one for its place in its episode."""
        checksums = np.empty((len(numbers), len(self.columns) + 1), _UINT32)
        for index, column in zip(self._indexes, self.columns):
            checksums[:, index] = column.checksums(numbers)
        links = np.empty((len(numbers), 2), _INT64)
        links[:, 0], links[:, 1] = read_rows(self.previous, numbers), read_rows(self.marks, numbers)
        checksums[:, -1] = row_checksums(links, numbers)
        return checksums

    def _write_checksums(self, numbers: range) -> None:
        for part in chunks(numbers, 64):
            write_rows(self._checksums[:-1], part.start, self._checksums_of(part))

    def _episodes_checksum(self) -> int:
        stored = self.stored()
        rings = [*spans(self.previous, stored), *spans(self.marks, stored)]
        return _checksum([self._counters[:_CLOSED], self._tails, *rings])

    def _priorities_checksum(self) -> int:
        rings = [] if self.priorities is None else spans(self.priorities, self.stored())
        return _checksum([self.greatest_priority, *rings])

    def make_room(self, numbers: range) -> None:
        needed = min(numbers.stop, self.size)
        if needed > self._reserved:
            names = [*self._ring_names, "checksums"]
            self._reserved = min([self.files.reserve(name, needed) for name in names])

    def append_one(self, leaves: Sequence[object], is_last: bool) -> None:
        self.make_room(range(self.head[0], self.head[0] + 1))
        super().append_one(leaves, is_last)

    def _publish_written(self, head: Head, new: range) -> None:
        if len(new) == 1 and self.takes_single_steps:  # The same checksums, several times as fast.
            slot, seed = new.start % self.size, new.start % 2**32
            checksums = self._checksums[slot]
            for index, column in zip(self._indexes, self.columns):
                checksums[index] = zlib.crc32(column.rows[slot : slot + 1].tobytes(), seed)
            links = np.array([self._previous_items[slot], self._marks_items[slot]], _INT64)
            checksums[-1] = zlib.crc32(links.data, seed)
        else:
            self._write_checksums(new)
        self._publish(head)

    def _publish(self, head: Head) -> None:
        try:
            self.head = head
            self._counters[_FLOOR], self._counters[_END] = head[1], head[0]
        except BaseException:
            self._counters[_FLOOR], self._counters[_END] = self.head[1], self.head[0]
            raise

    def replace_head(self, stored: range, tails: tuple[int, ...]) -> None:
        """At every moment, the files show those steps or none."""
        self._counters[_FLOOR] = _EVERYTHING
        super().replace_head(stored, tails)
        self._write_checksums(stored)
        self._counters[_END] = stored.stop
        self._counters[_FLOOR] = stored.start

    def close(self) -> None:
        """The mark of a clean close reaches the disk after all that it vouches for."""
        try:
            self._publish(self.head)
            self._tails[:] = self.unfinished()
            self._checksums[-1, _PRIORITIES] = self._priorities_checksum()
            self.files.sync()
            self._counters[_CLOSED] = self._episodes_checksum() + 1
            self.files.sync("counters")
        finally:
            self.files.close()


def _checksum(arrays: Sequence[Array]) -> int:
    return functools.reduce(lambda value, array: zlib.crc32(array.data, value), arrays, 0)
