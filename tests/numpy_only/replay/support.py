"""A store written with plain lists, and steps whose every leaf follows from an id."""

import dataclasses

import numpy as np

from tfspecs import ArraySpec
from tfspecs.replay import Store

ID = ArraySpec([], np.int64)
PLAIN = {"id": ID, "pair": ArraySpec([2], np.float32)}
RICH = {
    **PLAIN,
    "stack": ArraySpec([2, 3], np.int32),
    "text": ArraySpec([], "string"),
    "tokens": ArraySpec([None], np.int16),
}


def store_of(spec, capacity, **options):
    return Store(spec, capacity, frame_stacks={"stack": -1} if "stack" in spec else None, **options)


def step_of(spec, number, length=None):
    """A stack continues that of the number before, except at each seventh."""
    number = int(number)
    frames = np.arange(number - 2, number + 1, dtype=np.int32) * (1 if number % 7 else -1)
    leaves = {
        "id": np.int64(number),
        "pair": np.float32([number, -number]),
        "stack": np.stack([frames, frames + 5]),
        "text": np.array(f"é{number}" * (number % 5 * 40), object),
        "tokens": np.full(number % 4 if length is None else length, number % 99 + 1, np.int16),
    }
    return {key: leaves[key] for key in spec}


def steps_of(spec, numbers):
    steps = [step_of(spec, number, numbers[0] % 4) for number in numbers]
    return {key: np.stack([step[key] for step in steps]) for key in spec}


def assert_whole_steps(spec, batch):
    """Every leaf of every step in the batch belongs to the step's id."""
    ids = batch.data["id"]
    for number, flat in zip(*np.unique(ids, return_index=True)):
        index = np.unravel_index(flat, ids.shape)
        length = batch.lengths["tokens"][index] if "tokens" in spec else None
        for key, expected in step_of(spec, number, length).items():
            found = batch.data[key][index]
            if key == "tokens":
                assert not found[length:].any()
                found = found[:length]
            assert np.array_equal(found, expected), (key, number)


def windows_in(store, steps=1, *, pad=False, draws=600):
    """The different windows of ids among many draws from a small store."""
    data = store.sample(draws, steps, pad=pad).data
    return set(map(tuple, (data["id"] if isinstance(data, dict) else data).tolist()))


@dataclasses.dataclass
class Entry:
    id: int
    key: int
    episode: int
    is_first: bool
    is_last: bool
    priority: float


class Model:
    def __init__(self, capacity):
        self.capacity, self.entries = capacity, []
        self.open, self.greatest, self.keys = {}, 1.0, 0

    def add(self, numbers, envs, lasts):
        """Steps that one call adds and pushes out at once get no key."""
        self.keys -= max(len(numbers) - self.capacity, 0)
        for number, env, is_last in zip(numbers, envs, lasts):
            episode = self.open.setdefault(env, number)
            entry = Entry(number, self.keys, episode, episode == number, is_last, self.greatest)
            self.entries = [*self.entries, entry][-self.capacity :]
            self.keys += 1
            if is_last:
                del self.open[env]

    def update(self, keys, priorities):
        for key, priority in zip(keys, priorities):
            for entry in self.entries:
                if entry.key == key:
                    entry.priority, self.greatest = priority, max(self.greatest, priority)

    def rest_of_episode(self, first):
        return [e for e in self.entries if e.episode == first.episode and e.key >= first.key]

    def windows(self, length, pad=False):
        """By the ids of each window that can be drawn, its first step."""
        windows = {}
        for first in self.entries:
            ids = [entry.id for entry in self.rest_of_episode(first)][:length]
            if first.priority and (pad or len(ids) == length):
                windows[(*ids, *ids[-1:] * (length - len(ids)))] = first
        return windows

    def episodes(self):
        begun = [self.rest_of_episode(entry) for entry in self.entries if entry.is_first]
        return [[entry.id for entry in episode] for episode in begun if episode[-1].is_last]
