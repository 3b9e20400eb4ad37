"""Which items of a buffer follow one another, and in which order they are read.

Items are numbered in the order of their arrival. A *run* is a stretch of batches of one
size. Within a run of size B, the step after item `i` of the same environment is item
`i + B`. Nothing links one run to the next. A *window* is a sequence of consecutive steps.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

_MOST_WINDOW_LENGTHS = 16


class Runs:
    """The first item and the batch size of each run. `followed_by` returns a new object.

    Args:
        table: a row of first items and a row of batch sizes, with room for more runs.
        length: how many columns are in use.
    """

    def __init__(self, table: Numbers, length: int) -> None:
        self._table, self._length = table, length
        self._totals: dict[int, tuple[Numbers, int]] = {}
        self.last_start, self.last_size = table[:, length - 1].tolist()

    @classmethod
    def of_single_items(cls) -> Runs:
        return cls(np.array([[0], [1]], np.int64), 1)

    def since(self, oldest: int) -> Numbers:
        """The columns of the runs from the one that holds item `oldest`."""
        return self._table[:, self._run_of(oldest) : self._length]

    def _run_of(self, number: int) -> int:
        return max(int(self._table[0, : self._length].searchsorted(number, "right")) - 1, 0)

    def followed_by(self, batch_size: int, stored: range) -> Runs:
        """The runs once a batch has begun after the `stored` items."""
        if batch_size == self.last_size and not (stored.stop - self.last_start) % batch_size:
            return self
        table, length, totals = self._table, self._length, self._totals
        if length == table.shape[1]:
            kept = self.since(stored.start)
            table, length, totals = np.concatenate([kept, kept], 1), kept.shape[1], {}
        table[:, length] = stored.stop, batch_size
        runs = Runs(table, length + 1)
        runs._totals = totals
        return runs

    def _windows_before(self, steps: int) -> Numbers:
        """For each run, how many windows the earlier ones had. Each is counted only once."""
        if steps not in self._totals:
            if len(self._totals) >= _MOST_WINDOW_LENGTHS:
                self._totals.clear()
            self._totals[steps] = np.zeros(self._table.shape[1], np.int64), 1
        totals, known = self._totals[steps]
        if known < self._length:
            starts, sizes = self._table[:, known - 1 : self._length]
            windows = np.maximum(np.diff(starts) - (steps - 1) * sizes[:-1], 0)
            totals[known : self._length] = totals[known - 1] + windows.cumsum()
            self._totals[steps] = totals, self._length
        return totals[: self._length]

    def sample(self, stored: range, count: int | None, steps: int | None) -> Numbers:
        """The numbers of uniformly drawn items, or of windows of `steps` steps."""
        later_steps = (steps or 1) - 1
        end = stored.stop - later_steps * self.last_size
        if self.last_start <= stored.start < end:  # All the items are in the last run.
            numbers = np.asarray(np.random.randint(stored.start, end, size=count))
            return (
                numbers if steps is None else numbers[..., None] + self.last_size * np.arange(steps)
            )
        totals, (starts, sizes) = self._windows_before(later_steps + 1), self._table
        first = self._run_of(stored.start)
        in_last = max(end - self.last_start, 0)
        high = int(totals[-1]) + in_last
        after_first = int(totals[first + 1]) if first + 1 < self._length else high
        low = min(int(totals[first] - starts[first]) + stored.start, after_first)
        if low == high:
            raise ValueError(
                f"PyUniformReplayBuffer has {len(stored)} items, but no {steps} steps in a row"
                " of one environment: add more, in batches of one size"
            )
        draws = np.asarray(np.random.randint(low, high, size=count))
        run = totals.searchsorted(draws, "right") - 1
        numbers = np.asarray(draws + starts[run] - totals[run])
        if steps is None:
            return numbers
        return numbers[..., None] + np.multiply.outer(sizes[run], np.arange(steps))

    def _stored(self, stored: range) -> Iterator[tuple[int, int, range]]:
        """The first item, the batch size and the stored items of each run that has any."""
        starts, sizes = self.since(stored.start).tolist()
        for start, size, end in zip(starts, sizes, [*starts[1:], stored.stop]):
            if items := range(max(start, stored.start), end):
                yield start, size, items

    def everything(self, stored: range) -> Numbers:
        """All items, oldest first: [B, T] if they fill batches of one size, else [1, N]."""
        sizes = [size for _, size, _ in self._stored(stored)]
        width = sizes[0] if len(sizes) == 1 and not len(stored) % sizes[0] else 1
        return np.arange(stored.start, stored.stop).reshape(-1, width).T

    def single_pass(self, stored: range, count: int | None, steps: int | None) -> Iterator[Numbers]:
        """Each run's environments in turn, `count` at a time, in windows that do not overlap.

        As in `TFUniformReplayBuffer`, a last window that is short is dropped only if
        `count` is given, and the last group of environments may be smaller than `count`.
        """
        for start, size, items in self._stored(stored):
            batches = range(items.start - (items.start - start) % size, items.stop, size)
            for first in range(0, size, count or 1):
                rows = np.arange(first, min(first + (count or 1), size))
                numbers = rows[:, None] + np.asarray(batches)
                is_stored = (numbers >= items.start) & (numbers < items.stop)
                if count is None:
                    yield from _cut(numbers[is_stored], steps)
                elif steps is None:
                    columns = zip(numbers.T, is_stored.T)
                    yield from (column[kept] for column, kept in columns if kept.any())
                else:
                    windows = _cut(numbers[:, is_stored.all(0)], steps)
                    yield from (window for window in windows if window.shape[1] == steps)


def _cut(numbers: Numbers, steps: int | None) -> Iterator[Numbers]:
    for step in range(0, numbers.shape[-1], steps or 1):
        yield numbers[..., step] if steps is None else numbers[..., step : step + steps]
