"""Seeded random sequences of operations, on a store and on a plain model of it."""

import copy
import itertools
import random

import numpy as np
import pytest

from tests.numpy_only.replay.support import (
    PLAIN,
    RICH,
    Model,
    assert_whole_steps,
    step_of,
    steps_of,
    store_of,
)
from tfspecs.replay import Store


class Run:
    def __init__(self, seed, spec, num_envs, alpha, on_disk, folder):
        self.random, self.spec, self.alpha = random.Random(seed), spec, alpha
        self.folder, self.ids, self.keys, self.lengths = folder, itertools.count(1), [], {}
        capacity = self.random.choice([num_envs, 5, 13, 40])
        directory = folder / "first" if on_disk else None
        self.options = {"num_envs": num_envs, "alpha": alpha, "directory": directory, "seed": seed}
        self.store, self.model = store_of(spec, capacity, **self.options), Model(capacity)

    def new(self, count):
        numbers = list(itertools.islice(self.ids, count))
        self.lengths.update(dict.fromkeys(numbers, numbers[0] % 4))
        return numbers, [self.random.random() < 0.2 for _ in numbers]

    def add(self):
        numbers, lasts = self.new(self.store.num_envs)
        if len(numbers) == 1 and self.random.random() < 0.8:
            self.store.add(step_of(self.spec, numbers[0]), lasts[0])
        else:
            self.store.add_batch(steps_of(self.spec, numbers), lasts)
        self.model.add(numbers, range(len(numbers)), lasts)

    def extend(self):
        numbers, lasts = self.new(self.random.choice([1, 2, 3, 6, 13, self.store.capacity + 2]))
        env, last = self.random.randrange(self.store.num_envs), lasts
        if self.random.random() < 0.6:
            last = self.random.random() < 0.5
            lasts = [False] * (len(numbers) - 1) + [last]
        self.store.extend(steps_of(self.spec, numbers), env=env, last=last)
        self.model.add(numbers, [env] * len(numbers), lasts)

    def sample(self):
        length, pad = self.random.choice([1, 2, 3, 5]), self.random.random() < 0.3
        expected = self.model.windows(length, pad)
        if not expected:
            with pytest.raises(ValueError, match="cannot sample"):
                self.store.sample(4, length, pad=pad)
            return
        batch = self.store.sample(1500, length, pad=pad, beta=0.5)
        ids = batch.data["id"]
        _, rows = np.unique(ids[:, 0], return_index=True)
        assert set(map(tuple, ids.tolist())) == set(expected)
        least = min(entry.priority for entry in expected.values())
        for row in rows:
            first = expected[tuple(ids[row])]
            assert batch.keys[row] == first.key
            assert batch.mask[row].tolist() == [i < len(set(ids[row])) for i in range(length)]
            weight = (least / first.priority) ** (0.5 * (self.alpha or 0))
            assert abs(batch.weights[row] - weight) < 1e-6
        assert_whole_steps(self.spec, batch)
        self.keys += batch.keys[:5].tolist()

    def sample_few(self):
        """Reading strings is slow, so the stores that have them draw few windows."""
        length, pad = self.random.choice([1, 2, 3]), self.random.random() < 0.3
        if expected := self.model.windows(length, pad):
            batch = self.store.sample(12, length, pad=pad)
            assert set(map(tuple, batch.data["id"].tolist())) <= set(expected)
            lengths = [[self.lengths[number] for number in row] for row in batch.data["id"]]
            assert batch.lengths["tokens"].tolist() == lengths
            assert_whole_steps(self.spec, batch)
            self.keys += batch.keys[:5].tolist()

    def update(self):
        if self.alpha is not None and self.keys:
            keys = self.random.choices(self.keys[-15:], k=4)
            priorities = self.random.choices([0.0, 1.0, 1.5, 2.0], k=4)
            self.store.update_priorities(keys, priorities)
            self.model.update(keys, priorities)

    def episodes(self):
        assert [e["id"].tolist() for e in self.store.episodes()] == self.model.episodes()

    def end_episodes(self):
        self.store.end_episodes()
        self.model.open.clear()

    def save_and_load(self):
        self.store.save(self.folder / "saved")
        if self.options["directory"]:
            self.options["directory"] = self.folder / str(next(self.ids))
        loaded = Store.load(self.folder / "saved", directory=self.options["directory"])
        for length in (1, 2):
            if self.model.windows(length):
                keys = [store.sample(9, length).keys.tolist() for store in (self.store, loaded)]
                assert keys[0] == keys[1]
        self.store.close()
        self.store = loaded
        self.resume()

    def resume(self):
        if self.random.random() < 0.5:
            self.store.continue_episodes()
        else:
            self.model.open.clear()
            self.add()

    def reopen(self):
        if self.options["directory"]:
            self.store.close()
            self.store = store_of(self.spec, self.model.capacity, **self.options)
            self.resume()
        else:
            self.store = copy.deepcopy(self.store)


@pytest.mark.parametrize("spec", [PLAIN, RICH], ids=["plain", "rich"])
@pytest.mark.parametrize("num_envs", [1, 3])
@pytest.mark.parametrize("alpha", [None, 0.7])
@pytest.mark.parametrize(("seed", "on_disk"), [(0, False), (1, False), (5, False), (7, True)])
def test_store_agrees_with_model(seed, spec, num_envs, alpha, on_disk, tmp_path):
    run = Run(seed, spec, num_envs, alpha, on_disk, tmp_path)
    sample = run.sample if spec is PLAIN else run.sample_few
    operations = [run.add, run.extend, sample, run.update, run.episodes]
    operations += [run.end_episodes, run.save_and_load, run.reopen]
    for operation in run.random.choices(operations, [40, 8, 16, 10, 6, 2, 1.5, 1.5], k=170):
        operation()
        assert len(run.store) == len(run.model.entries)
    assert run.model.keys > 2 * run.model.capacity
    run.store.close()
