"""The items of one table: adding, sampling and removing them. All of this needs `LOCK`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tfspecs._types import Array
from tfspecs.agents.local_reverb._info import SampleInfo
from tfspecs.agents.local_reverb._layouts import ItemGroup, Layout, doubled
from tfspecs.agents.local_reverb._selectors import Selector


class Item(NamedTuple):
    """An item outside a table. It holds one use of each step in `slots`."""

    key: int
    priority: float
    layout: Layout
    slots: Sequence[int]
    episodes: tuple[int, ...]
    times_sampled: int = 0


class Samples(NamedTuple):
    """Items of one layout, stacked. No array shares memory with the table."""

    info: SampleInfo
    columns: list[Array]
    layout: Layout


class Items:
    """Each item has a small number, which indexes the arrays here and is used again.

    Attributes:
        numbers: the number of each key, in the order of insertion.
        inserts, samples: the counts that the rate limiter goes by.
    """

    def __init__(
        self, sampler: Selector, remover: Selector, max_size: int, max_times_sampled: int
    ) -> None:
        self._sampler, self._remover = sampler.new_index(), remover.new_index()
        self._max_size, self._max_times_sampled = max_size, max_times_sampled
        self.numbers: dict[int, int] = {}
        self.groups: dict[Layout, ItemGroup] = {}
        self.episode_uses: dict[int, int] = {}
        self.inserts = self.samples = self.deleted_episodes = self.unique_samples = 0
        self._free: list[int] = []
        self._keys = np.zeros(16, np.uint64)
        self._priorities = np.zeros(16, np.float64)
        self._times_sampled = np.zeros(16, np.int32)
        self._rows = np.zeros(16, np.int64)
        self._group_of: dict[int, ItemGroup] = {}
        self._episodes_of: dict[int, tuple[int, ...]] = {}

    def check_priority(self, priority: float) -> None:
        self._sampler.check(priority)
        self._remover.check(priority)

    def add(self, item: Item) -> None:
        """Adds an item. If that is one too many, the remover picks one to go, perhaps this one."""
        key, priority, layout, slots, episodes, times_sampled = item
        number = self._free.pop() if self._free else len(self.numbers)
        if number == len(self._keys):
            self._keys, self._priorities = doubled(self._keys), doubled(self._priorities)
            self._times_sampled, self._rows = doubled(self._times_sampled), doubled(self._rows)
        group = self.groups.get(layout)
        if group is None:
            group = self.groups[layout] = ItemGroup(layout)
            for pool, _, _ in layout.spans:
                pool.expected_steps = max(pool.expected_steps, self._max_size)
        self._keys[number], self._priorities[number] = key, priority
        self._times_sampled[number], self._rows[number] = times_sampled, group.add(slots)
        self._group_of[number], self._episodes_of[number] = group, episodes
        for episode in episodes:
            self.episode_uses[episode] = self.episode_uses.get(episode, 0) + 1
        self.numbers[key] = number
        self._sampler.add(number, priority)
        self._remover.add(number, priority)
        self.inserts += 1
        if len(self.numbers) > self._max_size:
            self.remove(self._remover.pick()[0])

    def remove(self, number: int) -> None:
        self._unlist(number)
        self._discard(number)

    def _unlist(self, number: int) -> None:
        """After this the item can no longer be picked, but can still be read."""
        self._sampler.remove(number)
        self._remover.remove(number)
        del self.numbers[self._keys.item(number)]

    def _discard(self, number: int) -> None:
        for episode in self._episodes_of.pop(number):
            self.episode_uses[episode] -= 1
            if not self.episode_uses[episode]:
                del self.episode_uses[episode]
                self.deleted_episodes += 1
        group = self._group_of.pop(number)
        group.remove(self._rows.item(number))
        if not len(group):
            del self.groups[group.layout]
        self._free.append(number)

    def set_priority(self, number: int, priority: float) -> None:
        self._priorities[number] = priority
        self._sampler.update(number, priority)
        self._remover.update(number, priority)

    def sample(self, count: int, min_size: int) -> Samples:
        """From 1 to `count` samples. They end where the table falls below `min_size`."""
        if len(self.groups) > 1:  # The next item may not stack with this one.
            count = 1
        used_up: list[int] = []
        if self._max_times_sampled > 0:
            numbers, probabilities, sizes, times = self._pick_in_turn(count, min_size, used_up)
        else:
            numbers, probabilities = self._sampler.draw(count)
            sizes, times = np.full(count, len(self.numbers), np.int64), self._count_samples(numbers)
        self.samples += len(numbers)
        self.unique_samples += int(np.count_nonzero(times == 1))
        keys, priorities = self._keys.take(numbers), self._priorities.take(numbers)
        group = self._group_of[numbers.item(0)]
        try:
            columns = group.layout.read(group.slots.take(self._rows.take(numbers), 0))
        finally:
            for number in used_up:
                self._discard(number)
        info = SampleInfo(keys, probabilities, sizes, priorities, times)
        return Samples(info, columns, group.layout)

    def _count_samples(self, numbers: Array) -> Array:
        """Each sample's `times_sampled`. An item may occur more than once."""
        listed = numbers.tolist()
        times = self._times_sampled.take(numbers) + 1
        if len(set(listed)) < len(listed):
            seen: dict[int, int] = {}
            for place, number in enumerate(listed):
                repeats = seen[number] = seen.get(number, -1) + 1
                if repeats:
                    times[place] += repeats
        self._times_sampled[numbers] = times
        return times

    def _pick_in_turn(self, count: int, min_size: int, used_up: list[int]) -> Iterable[Array]:
        """Picks one by one, since each pick may take its item out of the table."""
        picks: list[tuple[int, float, int, int]] = []
        while len(picks) < count and len(self.numbers) >= min_size:
            number, probability = self._sampler.pick()
            times = self._times_sampled[number] = self._times_sampled.item(number) + 1
            picks.append((number, probability, len(self.numbers), times))
            if times >= self._max_times_sampled:
                self._unlist(number)
                used_up.append(number)
        return map(np.array, zip(*picks), (np.int64, np.float64, np.int64, np.int32))

    def listed(self) -> Iterable[Item]:
        """The items in the order of insertion. These copies hold no use of their steps."""
        for key, number in self.numbers.items():
            group = self._group_of[number]
            yield Item(
                key,
                self._priorities.item(number),
                group.layout,
                group.slots[self._rows[number]].tolist(),
                self._episodes_of[number],
                self._times_sampled.item(number),
            )
