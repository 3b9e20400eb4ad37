"""n-step transitions beside a plain loop over whole episodes."""

import collections
import itertools
import random

import numpy as np
import pytest

from tests.numpy_only.replay.support import RICH, step_of, store_of
from tests.numpy_only.replay.test_sampling import assert_drawn_in_proportion
from tfspecs import ArraySpec, stack
from tfspecs.replay import Store, n_step_returns

NUMBER, GAMMA = ArraySpec([], np.float32), 0.9
LEAVES = {key: RICH[key] for key in ("id", "stack")}
Step = collections.namedtuple("Step", "reward discount was_taken is_last")


def episodes_of_one_env(rng, usual_discounts):
    """They terminate, with or without their final observation, or reach a time limit."""
    while True:
        steps = [
            Step(rng.random(), rng.choice(usual_discounts), True, False)
            for _ in range(rng.randrange(1, 7))
        ]
        ending = rng.choice(["terminated", "terminated and observed", "time limit"])
        if ending != "time limit":
            steps[-1] = steps[-1]._replace(discount=0.0, is_last=ending == "terminated")
        if ending != "terminated":
            steps.append(Step(np.nan, 1.0, False, True))
        yield steps


def by_loop(episodes, oldest, n):
    """By key: the return, the discount, the count and, unless that ends, the key to go on from."""
    expected = {}
    for episode in episodes:
        for start, (key, _) in enumerate(episode):
            total, factor, at = 0.0, 1.0, start
            while factor and at < min(start + n, len(episode)) and episode[at][1].was_taken:
                step = episode[at][1]
                if at + 1 == len(episode) and step.discount:
                    break  # What follows it has not been added yet.
                total, factor = total + factor * step.reward, factor * GAMMA * step.discount
                at += 1
            if key >= oldest and at > start:
                expected[key] = total, factor, at - start, episode[at][0] if factor else None
    return expected


@pytest.mark.parametrize("n", [1, 3, 8])
@pytest.mark.parametrize("num_envs", [1, 3])
@pytest.mark.parametrize("alpha", [None, 1.0])
@pytest.mark.parametrize("end", ["discount", "terminated"])
def test_transitions_agree_with_a_loop_over_whole_episodes(n, num_envs, alpha, end):
    rng, capacity = random.Random(n + num_envs), 23
    spec = {**LEAVES, "reward": NUMBER, end: NUMBER if end == "discount" else ArraySpec([], bool)}
    store = store_of(spec, capacity, num_envs=num_envs, alpha=alpha, seed=0)
    usual = [1.0, 0.5] if end == "discount" else [1.0]
    streams = [itertools.chain.from_iterable(episodes_of_one_env(rng, usual)) for _ in range(3)]
    current = [[] for _ in range(num_envs)]
    episodes, keys, priorities = list(current), itertools.count(), {}

    def take(envs):
        rows, lasts = [], []
        for env in envs:
            key, step = next(keys), next(streams[env])
            current[env].append((key, step))
            priorities[key] = 1.0
            if step.is_last:
                current[env] = []
                episodes.append(current[env])
            value = np.float32(step.discount) if end == "discount" else np.bool_(not step.discount)
            rows.append({**step_of(LEAVES, key), "reward": np.float32(step.reward), end: value})
            lasts.append(step.is_last)
        return stack(rows), lasts

    for _ in range(30):
        if rng.random() < 0.6:
            store.add_batch(*take(range(num_envs)))
        else:
            env = rng.randrange(num_envs)
            steps, lasts = take([env] * rng.randrange(1, 9))
            store.extend(steps, env=env, last=lasts)
        expected = by_loop(episodes, len(priorities) - capacity, n)
        if not expected:
            with pytest.raises(ValueError, match="cannot sample a transition"):
                store.sample_transitions(1, n, gamma=GAMMA)
            continue
        batch = store.sample_transitions(1000, n, gamma=GAMMA)
        assert set(batch.keys) == set(expected)
        least = min(priorities[key] for key in expected)
        for key, row in zip(*np.unique(batch.keys, return_index=True)):
            total, factor, count, later = expected[key]
            found = batch.returns[row], batch.discount[row], batch.count[row], batch.weights[row]
            assert found == pytest.approx((total, factor, count, least / priorities[key]), 1e-5)
            for steps, number in [(batch.step, key), (batch.bootstrap, later)][: 1 + bool(factor)]:
                assert steps["id"][row] == number
                assert (steps["stack"][row] == step_of(LEAVES, number)["stack"]).all()
        if alpha:
            priorities[batch.keys[0]] = 0.5
            store.update_priorities(batch.keys[:1], 0.5)
    assert len(priorities) > 2 * capacity
    drawn = store.sample_transitions(5000, n, gamma=GAMMA).keys.tolist()
    assert_drawn_in_proportion(drawn, {key: priorities[key] for key in expected})


def transitions_in(discounts, last, **options):
    store = Store({"reward": NUMBER, "discount": NUMBER}, 999, seed=0, **options)
    store.extend({"reward": np.ones(len(discounts)), "discount": np.float32(discounts)}, last=last)
    batch = store.sample_transitions(99, 2, gamma=1.0)
    return set(zip(batch.keys.tolist(), batch.returns.tolist(), batch.discount.tolist()))


@pytest.mark.parametrize("alpha", [None, 1.0])
def test_a_final_observation_that_repeats_the_terminal_steps_discount_starts_nothing(alpha):
    assert transitions_in([1, 0, 0], True, alpha=alpha) == {(0, 2, 0), (1, 1, 0)}


def test_an_episode_goes_on_after_a_lost_life():
    assert transitions_in([0, 1, 0], True) == {(0, 1, 0), (1, 2, 0), (2, 1, 0)}


def test_one_transition_among_many_final_observations_is_found():
    assert transitions_in([1] * 500 + [0], [True] * 501) == {(500, 1, 0)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no path reward.*sample_transitions.*reward="),
        ({"reward": "r"}, "no path discount.*terminated="),
        ({"reward": "parts", "terminated": "done"}, "parts is no leaf"),
        ({"reward": "r", "discount": "done"}, "is a bool"),
        ({"reward": "r", "discount": "parts/0"}, "one number a step"),
        ({"n": 0}, "n must be at least 1"),
    ],
)
def test_what_would_be_misread_is_refused(options, message):
    spec = {"r": NUMBER, "done": ArraySpec([], bool), "parts": [ArraySpec([2], np.float32)]}
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        Store(spec, 9).sample_transitions(1, gamma=0.9, **options)


@pytest.mark.parametrize("call", ["add", "add_batch", "extend"])
def test_steps_that_never_said_where_episodes_end_are_refused(call):
    def filled(*lasts):
        store, value = Store({"reward": NUMBER, "discount": NUMBER}, 9), np.ones(1)
        step = dict.fromkeys(store.spec, 1.0 if call == "add" else value)
        for last in lasts:
            getattr(store, call)(step, last=last)
        return store

    store = filled(None, None)
    with pytest.raises(ValueError, match="without last="):
        store.sample_transitions(1, gamma=0.9)
    store.end_episodes()
    for right in (store, filled(False, False), filled(None, True, None)):
        assert set(right.sample_transitions(9, gamma=0.9).keys) == {0}


@pytest.mark.parametrize("name", ["truncated", "done"])
def test_an_episode_that_goes_on_after_its_time_limit_is_refused(name):
    def keys(flags, discounts, last):
        store = Store({"reward": NUMBER, "discount": NUMBER, name: ArraySpec([], bool)}, 9, seed=0)
        steps = {"reward": np.ones(4), "discount": np.float32(discounts), name: np.bool_(flags)}
        store.extend(steps, last=last)
        return set(store.sample_transitions(99, 2, gamma=0.9).keys)

    with pytest.raises(ValueError, match=f"{name} is true in step 1.*final observation"):
        keys([0, 1, 0, 0], [1, 1, 1, 1], False)
    assert keys([0, 1, 1, 0], [1, 1, 1, 1], [0, 0, 1, 0]) == {0, 1}
    assert keys([0, 1, 0, 1], [1, 1, 1, 1], [0, 1, 0, 0]) == {0, 2}
    assert keys([0, 1, 0, 0], [1, 0, 1, 1], False) == {0, 1, 2}


def test_a_boundary_adds_no_reward_whatever_its_discount_is():
    steps = collections.namedtuple("Trajectory", "step_type next_step_type reward discount")(
        np.int32([0, 2]), np.int32([2, 0]), np.float32([1, 99]), np.float32([1, 0])
    )
    store = Store(type(steps)(*(ArraySpec([], leaf.dtype) for leaf in steps)), 9)
    store.extend(steps)
    batch = store.sample_transitions(9, 3, gamma=0.5)
    assert set(zip(batch.keys, batch.returns, batch.discount)) == {(0, 1, 0.5)}


def test_a_flag_for_a_termination_counts_beside_a_discount():
    store = Store(
        {"reward": NUMBER, "discount": NUMBER, "terminated": ArraySpec([], bool)}, 9, seed=0
    )
    steps = {"reward": np.float32([0, 8]), "discount": np.float32([0.5, 0.5])}
    store.extend({**steps, "terminated": np.array([False, True])})
    batch, windows = store.sample_transitions(99, 2, gamma=1.0), store.sample(99, 3, pad=True)
    for keys, found in [(batch.keys, batch), (windows.keys, n_step_returns(windows, 1.0))]:
        assert set(zip(keys, found.returns, found.discount)) == {(0, 4, 0), (1, 8, 0)}
