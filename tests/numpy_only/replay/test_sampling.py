"""The distribution of each kind of sample, the sum tree, and n-step returns."""

import collections

import numpy as np
import pytest

from tests.numpy_only.replay.support import ID, Model
from tfspecs import ArraySpec
from tfspecs.replay import Store, n_step_returns
from tfspecs.replay._sum_tree import SumTree


def assert_drawn_in_proportion(drawn, weights):
    """Pearson's statistic is within five standard deviations of its mean."""
    counts = collections.Counter(drawn)
    assert set(counts) <= set(weights)
    scale, freedom = len(drawn) / sum(weights.values()), len(weights) - 1
    statistic = sum((counts[k] - w * scale) ** 2 / (w * scale) for k, w in weights.items())
    assert statistic < freedom + 5 * (2 * freedom) ** 0.5


def filled(lengths, capacity, **options):
    """Episodes of these lengths, each added in two parts so that two environments interleave."""
    store, model, number = Store(ID, capacity, num_envs=2, seed=1, **options), Model(capacity), 0
    for pair in zip(lengths[::2], lengths[1::2]):
        for is_last in (False, True):
            for env, length in enumerate(pair):
                count = length - length // 2 if is_last else length // 2
                numbers, number = range(number, number + count), number + count
                store.extend(np.array(numbers, np.int64), env=env, last=is_last)
                model.add(numbers, [env] * count, [is_last and n == number - 1 for n in numbers])
    return store, model


@pytest.mark.parametrize(
    ("lengths", "steps", "pad"),
    [
        ([5, 3, 9, 1] * 9, 1, False),
        ([5, 3, 9, 1] * 9, 4, False),
        ([5, 3, 9, 1] * 9, 4, True),
        ([2] * 70 + [6, 2, 2, 7] + [2] * 10, 5, False),
    ],
    ids=["steps", "short episodes", "padded", "rare windows"],
)
@pytest.mark.parametrize("alpha", [None, 0.5])
@pytest.mark.parametrize(("batch_size", "calls"), [(20_000, 1), (4, 700)])
def test_windows_are_drawn_in_proportion(lengths, steps, pad, alpha, batch_size, calls):
    store, model = filled(lengths, 100, alpha=alpha)
    if alpha:
        keys = [entry.key for entry in model.entries]
        priorities = np.random.default_rng(0).uniform(0.5, 30, len(keys))
        store.update_priorities(keys, priorities)
        model.update(keys, priorities)
    batches = [store.sample(batch_size, steps, pad=pad).data.tolist() for _ in range(calls)]
    weights = {ids: e.priority ** (alpha or 0) for ids, e in model.windows(steps, pad).items()}
    assert_drawn_in_proportion([tuple(row) for batch in batches for row in batch], weights)


def test_weights_undo_the_priorities():
    store = Store(ID, 10, alpha=1.0, seed=0)
    store.extend(np.arange(4))
    store.update_priorities(range(4), [1, 2, 4, 9])
    batch = store.sample(40_000)
    totals = np.bincount(batch.data, batch.weights)
    np.testing.assert_allclose(totals / totals.sum(), 0.25, atol=0.015)
    assert batch.weights.max() == 1
    assert (store.sample(9, beta=0).weights == 1).all()


def test_episodes_are_drawn_evenly_whatever_their_lengths():
    store, model = filled([5, 3, 9, 1] * 9, 100)
    batch = store.sample_episodes(3000)
    drawn = [tuple(row[mask].tolist()) for row, mask in zip(batch.data, batch.mask)]
    assert_drawn_in_proportion(drawn, dict.fromkeys(map(tuple, model.episodes()), 1))


def test_an_overwritten_episode_is_not_read():
    store = Store(ID, 4)
    store.extend(np.arange(4), last=[False, True, False, True])
    episodes = store.episodes()
    store.add(4)
    assert [episode.tolist() for episode in episodes] == [[2, 3]]
    with pytest.raises(LookupError, match="overwritten"):
        episodes[0]


def test_the_seed_alone_decides_the_draws():
    draws = []
    for global_seed in (1, 2):
        np.random.seed(global_seed)
        draws.append(filled([5, 9], 20)[0].sample(30, 2).keys.tolist())
    assert draws[0] == draws[1]


@pytest.mark.parametrize("alpha", [0, 0.6])
def test_nothing_to_draw_is_explained(alpha):
    store = Store(ID, 10, alpha=alpha)
    with pytest.raises(ValueError, match="empty"):
        store.sample(1)
    store.extend(np.arange(4), last=[False, True, False, False])
    with pytest.raises(ValueError, match=r"window of 3 steps.*pad=True"):
        store.sample(1, 3)
    store.update_priorities(range(4), 0)
    with pytest.raises(ValueError, match="priority 0"):
        store.sample(1)
    with pytest.raises(ValueError, match="no episode is stored"):
        Store(ID, 3).sample_episodes(1)


@pytest.mark.parametrize(
    ("keys", "priorities", "message"),
    [
        *[([0, 1], [50, bad], r"priorities\[1\]") for bad in (np.nan, np.inf, -1e-9, 1e300)],
        ([0, 1], [[50], [50]], "one priority each"),
        ([0, 2], [50, 50], "the key 2"),
        ([0, -1], [50, 50], "the key -1"),
        ([0.0], [50], "integers"),
        ([0], ["50"], "real numbers"),
    ],
)
def test_a_refused_update_changes_nothing(keys, priorities, message):
    store = Store(ID, 10, alpha=1.0, seed=0)
    store.extend(np.arange(2))
    with pytest.raises((TypeError, ValueError), match=message):
        store.update_priorities(keys, priorities)
    store.add(2)
    assert (store.sample(50).weights == 1).all()


@pytest.mark.parametrize("size", [1, 17, 4096, 4097, 65_536, 65_537, 1_100_000])
def test_sum_tree_at_each_number_of_levels(size):
    random, tree, weights = np.random.default_rng(size), SumTree(size), {}
    assert tree.draw(random, 1) is None
    assert tree.least_positive() == np.inf
    places = np.concatenate([[0, size - 1], random.integers(0, size, 40)])
    for _ in range(60):
        indexes = random.choice(places, 6)
        values = random.uniform(1, 9, 6) * (random.random(6) < 0.7)
        tree.set(indexes, values)
        weights.update(zip(indexes.tolist(), values))
        assert tree.least_positive() == min(filter(None, weights.values()), default=np.inf)
    tree.set(np.array([size - 1]), 5.0)
    weights = {index: w for index, w in {**weights, size - 1: 5.0}.items() if w}
    drawn = tree.draw(random, 20_000).tolist()
    if size == 1:
        assert set(drawn) == {0}
    else:
        assert_drawn_in_proportion(drawn, weights)


def test_sum_tree_keeps_no_trace_of_a_huge_weight():
    tree, everything = SumTree(70_000), np.arange(70_000)
    tree.set(everything, 1e200)
    tree.set(everything, -0.0)
    tree.set(np.array([3, 69_999]), np.array([1e-200, 3e-200]))
    assert_drawn_in_proportion(
        tree.draw(np.random.default_rng(0), 4000).tolist(), {3: 1, 69_999: 3}
    )
    assert tree.least_positive() == 1e-200


def test_sum_tree_takes_any_number_of_empty_changes():
    tree = SumTree(5000)
    for _ in range(5000):
        tree.set(np.zeros(0, int), 1.0)
    assert tree.least_positive() == np.inf


@pytest.mark.parametrize("n", [1, 3, 6])
@pytest.mark.parametrize("by_flag", [False, True])
def test_n_step_returns_agree_with_a_loop(n, by_flag):
    random, gamma = np.random.default_rng(n), 0.9
    usual = 1.0 if by_flag else 0.5
    # Terminated, with and without the final observation; truncated; terminated at once; unfinished.
    episodes = [[1, usual, 1, 0], [1, 1, 0, 1], [1, usual, 1, 1, 1], [0], [1], [1, usual, 1]]
    discounts = np.concatenate(episodes)
    rewards = random.normal(size=(len(discounts), 2))
    ends = np.cumsum([len(episode) for episode in episodes]) - 1
    ids = np.arange(len(discounts))
    steps = {"id": ids, "reward": rewards, "discount": discounts, "done": discounts == 0}
    store = Store({k: ArraySpec(v.shape[1:], v.dtype) for k, v in steps.items()}, 99, seed=0)
    store.extend(steps, last=np.isin(ids, ends[:-1]))
    batch = store.sample(400, n + 1, pad=True)
    result = n_step_returns(batch, gamma, terminated="done" if by_flag else None)
    assert set(batch.keys) == set(ids)
    for row, start in enumerate(batch.keys):
        end, total, factor, at = ends[ends >= start][0], np.zeros(2), 1.0, start
        while at < start + n and factor and (at < end or discounts[at] == 0):
            total, factor = total + factor * rewards[at], factor * gamma * discounts[at]
            at += 1
        np.testing.assert_allclose(result.returns[row], total)
        assert result.discount[row] == pytest.approx(factor)
        assert (result.count[row], result.bootstrap["id"][row]) == (at - start, min(at, end))


def test_n_step_returns_refuse_what_they_would_misread():
    store = Store({"reward": ArraySpec([], np.float32), "discount": ArraySpec([], bool)}, 9)
    store.add({"reward": 1.0, "discount": True})
    with pytest.raises(ValueError, match=r"steps=n \+ 1"):
        n_step_returns(store.sample(2), 0.9)
    with pytest.raises(TypeError, match="terminated="):
        n_step_returns(store.sample(2, 2, pad=True), 0.9)
    store.add({"reward": 1.0, "discount": True})
    with pytest.raises(ValueError, match="without pad=True.*sample_transitions"):
        n_step_returns(store.sample(2, 2), 0.9, terminated="discount")
