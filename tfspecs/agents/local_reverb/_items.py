"""The items of one table: adding, sampling and removing them. All of this needs `LOCK`.

An item exists while its key is in `numbers` or `held`. It gets there after all else about it is
stored, and leaves first. So `contents` is right even after a change that an error has cut short.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tfspecs._storage.rows import grown
from tfspecs._types import Array
from tfspecs.agents.local_reverb._contents import COUNTS, Contents, places_by_group
from tfspecs.agents.local_reverb._info import SampleInfo
from tfspecs.agents.local_reverb._layouts import ItemGroup, Layout
from tfspecs.agents.local_reverb._pools import Pool, Step, StepForm
from tfspecs.agents.local_reverb._selectors import Selector

#: A pool is kept for later steps, when it is empty, only if it is this small and has few siblings.
_SPARE_STEPS, _SPARE_POOLS = 64, 8


class Samples(NamedTuple):
    """Items of one layout, stacked. No array shares memory with the table."""

    info: SampleInfo
    columns: list[Array]
    layout: Layout


class Items:
    """Each item has a small number, which indexes the arrays here and is used again.

    Attributes:
        numbers: the number of each key in the table, in the order of insertion.
        held: the same for the items that the rate limiter holds back.
        inserts, samples: the counts that the rate limiter goes by.
    """

    def __init__(
        self, sampler: Selector, remover: Selector, max_size: int, max_times_sampled: int
    ) -> None:
        self._sampler, self._remover = sampler.new_index(), remover.new_index()
        self.max_size, self._max_times_sampled = max_size, max_times_sampled
        self.numbers: dict[int, int] = {}
        self.held: collections.OrderedDict[int, int] = collections.OrderedDict()
        self.groups: dict[Layout, ItemGroup] = {}
        self.pools: dict[StepForm, Pool] = {}
        self.episode_uses: dict[int, int] = {}
        self.inserts = self.samples = self.deleted_episodes = self.unique_samples = 0
        self._free: list[int] = []
        self._keys = np.zeros(0, np.uint64)
        self._priorities = np.zeros(0, np.float64)
        self._times_sampled = np.zeros(0, np.int32)
        self._episodes = np.zeros(0, np.int64)
        self._rows = np.zeros(0, np.int64)
        self._group_of: list[ItemGroup] = []
        self._more_episodes: dict[int, list[int]] = {}

    def check_priority(self, priority: float) -> None:
        self._sampler.check(priority)
        self._remover.check(priority)

    def store(self, key: int, priority: float, layout: Layout, steps: Sequence[Step]) -> int:
        """Gives a new item's number, with which the caller must `admit` it or put it in `held`."""
        slots: list[int] = []
        for form, start, stop in layout.spans:
            pool = self.pools.get(form)
            if pool is None:
                pool = self.pools[form] = Pool(form)
            slots += pool.retain(steps[start:stop])
        group = self.groups.get(layout)
        if group is None:
            group = self.groups[layout] = ItemGroup(layout)
        if self._free:
            number = self._free.pop()
            self._group_of[number] = group
        else:
            number = len(self._group_of)
            if number == len(self._keys):
                self._grow(2 * number + 16)
            self._group_of.append(group)
        self._keys[number], self._priorities[number] = key, priority
        self._times_sampled[number], self._rows[number] = 0, group.add(slots)
        self._episodes[number], *more = {step.episode for step in steps}
        if more:
            self._more_episodes[number] = more
        return number

    def _grow(self, size: int) -> None:
        self._keys, self._priorities = grown(self._keys, size), grown(self._priorities, size)
        self._episodes, self._rows = grown(self._episodes, size), grown(self._rows, size)
        self._times_sampled = grown(self._times_sampled, size)

    def admit(self, key: int, number: int) -> None:
        """Lists an item. If that is one too many, the remover picks one to go, perhaps this one."""
        self.numbers[key], self.inserts = number, self.inserts + 1
        self.held.pop(key, None)
        uses, priority = self.episode_uses, self._priorities.item(number)
        for episode in (self._episodes.item(number), *self._more_episodes.get(number, ())):
            uses[episode] = uses.get(episode, 0) + 1
        self._sampler.add(number, priority)
        self._remover.add(number, priority)
        if len(self.numbers) > self.max_size:
            self.remove(self._remover.pick()[0])

    def remove(self, number: int) -> None:
        del self.numbers[self._keys.item(number)]
        self._sampler.remove(number)
        self._remover.remove(number)
        self._discard(number)

    def _discard(self, number: int) -> None:
        uses = self.episode_uses
        for episode in (self._episodes.item(number), *self._more_episodes.pop(number, ())):
            uses[episode] -= 1
            if not uses[episode]:
                del uses[episode]
                self.deleted_episodes += 1
        group = self._group_of[number]
        slots = group.pop(self._rows.item(number))
        for form, start, stop in group.layout.spans:
            self.pools[form].release(slots[start:stop])
        if not len(group):
            self._drop(group)
        self._free.append(number)

    def _drop(self, group: ItemGroup) -> None:
        del self.groups[group.layout]
        group.slots = group.slots[:0].copy()  # Free numbers still refer to the group.
        for form in {form for form, _, _ in group.layout.spans}:
            pool = self.pools[form]
            if not len(pool) and (pool.capacity > _SPARE_STEPS or len(self.pools) > _SPARE_POOLS):
                del self.pools[form]

    def set_priority(self, number: int, priority: float) -> None:
        self._priorities[number] = priority
        self._sampler.update(number, priority)
        self._remover.update(number, priority)

    def sample(self, count: int, min_size: int) -> Samples:
        """From 1 to `count` samples, whose columns `Layout.join` has yet to finish.

        They end where the table falls below `min_size`.
        """
        if len(self.groups) > 1:  # The next item may not stack with this one.
            count = 1
        used_up: list[int] = []
        if self._max_times_sampled > 0 or count == 1:  # For one item it is the faster way.
            numbers, probabilities, sizes, times = self._pick_in_turn(count, min_size, used_up)
        else:
            numbers, probabilities = self._sampler.draw(count)
            sizes, times = np.full(count, len(self.numbers), np.int64), self._count_samples(numbers)
            self.samples += count
        self.unique_samples += times.tolist().count(1)
        keys, priorities = self._keys.take(numbers), self._priorities.take(numbers)
        group = self._group_of[numbers.item(0)]
        taken = group.layout.take(self.pools, group.slots.take(self._rows.take(numbers), 0))
        for number in used_up:
            self._discard(number)
        info = SampleInfo(keys, probabilities, sizes, priorities, times)
        return Samples(info, taken, group.layout)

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
            times = self._times_sampled.item(number) + 1
            picks.append((number, probability, len(self.numbers), times))
            if not 0 < self._max_times_sampled <= times:
                self._times_sampled[number], self.samples = times, self.samples + 1
                continue
            _, self.samples = self.numbers.pop(self._keys.item(number)), self.samples + 1
            self._sampler.remove(number)
            self._remover.remove(number)
            used_up.append(number)
        return map(np.array, zip(*picks), (np.int64, np.float64, np.int64, np.int32))

    def contents(self, only_held: bool = False) -> Contents:
        """With `only_held`, those of this table after a reset. The pools are not copied."""
        held = [number for key, number in self.held.items() if key not in self.numbers]
        listed = held if only_held else [*self.numbers.values(), *held]
        numbers = np.array(listed, np.int64)
        group_of = list(map(self._group_of.__getitem__, listed))
        groups = {group: place for place, group in enumerate(dict.fromkeys(group_of))}
        layouts = np.fromiter(map(groups.__getitem__, group_of), np.int64, len(listed))
        rows = self._rows.take(numbers)
        has_more = np.zeros(len(self._keys), bool)
        has_more[list(self._more_episodes)] = True
        spanning = np.flatnonzero(has_more.take(numbers)).tolist()
        more = [(place, x) for place in spanning for x in self._more_episodes[listed[place]]]
        return Contents(
            items={
                "keys": self._keys.take(numbers),
                "priorities": self._priorities.take(numbers),
                "times_sampled": self._times_sampled.take(numbers),
                "episodes": self._episodes.take(numbers),
                "layouts": layouts,
            },
            held=len(held),
            more_episodes=np.array(more, np.int64).reshape(-1, 2),
            groups=[
                (group.layout, group.slots.take(rows.take(places), 0))
                for group, places in zip(groups, places_by_group(layouts))
            ],
            pools=self.pools,
            counts={name: 0 if only_held else getattr(self, name) for name in COUNTS},
        )

    def fill(self, contents: Contents) -> Items:
        """Takes over the arrays and pools of `contents`, and builds all else from them."""
        items, size = contents.items, contents.size
        self._keys, self._priorities = items["keys"], items["priorities"]
        self._times_sampled, self._episodes = items["times_sampled"], items["episodes"]
        self._rows = np.zeros(len(self._keys), np.int64)
        for places in places_by_group(items["layouts"]):
            self._rows[places] = np.arange(len(places))
        groups = [ItemGroup(layout, slots) for layout, slots in contents.groups]
        self.groups = {group.layout: group for group in groups}
        self._group_of = list(map(groups.__getitem__, items["layouts"].tolist()))
        for form, slots in contents.used_slots().items():
            self.pools[form] = contents.pools[form]
            self.pools[form].recount(slots)
        self.numbers = dict(zip(self._keys[:size].tolist(), range(size)))
        self.held.update(zip(self._keys[size:].tolist(), range(size, len(self._keys))))
        more = contents.more_episodes
        for number, episode in more.tolist():
            self._more_episodes.setdefault(number, []).append(episode)
        episodes = np.concatenate([self._episodes[:size], more[more[:, 0] < size, 1]])
        self.episode_uses = dict(
            zip(*(x.tolist() for x in np.unique(episodes, return_counts=True)))
        )
        vars(self).update(contents.counts)
        self._sampler.fill(self._priorities[:size])
        self._remover.fill(self._priorities[:size])
        while len(self.numbers) > self.max_size:
            self.remove(self._remover.pick()[0])
        return self
