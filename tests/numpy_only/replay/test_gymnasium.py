"""A store with the steps of Gymnasium's environments, as they come."""

import numpy as np
import pytest

from tfspecs import ArraySpec, SpecError
from tfspecs.replay import Store, n_step_returns

NUMBER, FLAG = ArraySpec([], np.float32), ArraySpec([], bool)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("extra", [{}, {"info": np.ones(1)}], ids=["exact", "extra key"])
@pytest.mark.parametrize("reward", [0.1, -np.inf, np.nan])
def test_a_float64_reward_is_rounded_as_a_python_float_is(dtype, extra, reward):
    store = Store({"reward": ArraySpec([], dtype)}, 9, drop_extra_keys=True)
    for value in (reward, np.float64(reward), np.array(reward)):
        store.add({"reward": value, **extra})
    store.add_batch({"reward": np.array([reward]), **extra})
    store.extend({"reward": np.array([reward] * 2), **extra})
    assert store.episodes()[0]["reward"].tobytes() == np.full(6, reward, dtype).tobytes()


def test_other_float64_values_are_refused_by_name():
    store = Store({"reward": NUMBER, "count": ArraySpec([], np.int32)}, 9)
    with pytest.raises(SpecError, match=r"reward: float32 cannot hold 1e\+300"):
        store.add({"reward": np.float64(1e300), "count": 0})
    with pytest.raises(SpecError, match=r"reward: float32 cannot hold -1e\+300"):
        store.extend({"reward": np.array([np.nan, -1e300]), "count": np.int32([0, 0])})
    with pytest.raises(SpecError, match="count"):
        store.add_batch({"reward": np.ones(1), "count": np.ones(1)})
    with pytest.raises(SpecError, match="reward"):
        store.add_batch({"reward": np.ones((1, 1)), "count": np.int32([0])})
    assert len(store) == 0


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_the_episodes_of_a_vector_environment_stay_apart(name):
    envs = pytest.importorskip("gymnasium", "1.0").make_vec(name, 3, "sync", max_episode_steps=14)
    spec = {"observation": envs.single_observation_space, "reward": NUMBER, "terminated": FLAG}
    store, transitions = Store(spec, 303, num_envs=3, seed=0), {}
    envs.action_space.seed(0)
    observation, was_over = envs.reset(seed=0)[0], np.zeros(3, bool)
    for _ in range(100):
        after, reward, terminated, truncated, _ = envs.step(envs.action_space.sample())
        step = {"observation": observation, "reward": reward, "terminated": terminated}
        store.add_batch(step, last=was_over)
        for env in np.flatnonzero(~was_over):
            outcome = after[env].tobytes(), np.float32(reward[env]), float(not terminated[env])
            transitions[observation[env].tobytes()] = outcome
        observation, was_over = after, terminated | truncated
    store.add_batch({**step, "observation": observation, "terminated": np.zeros(3, bool)}, True)
    batch = store.sample_transitions(4000, gamma=1.0)
    assert transitions == {
        before.tobytes(): (after.tobytes(), reward, discount)
        for before, after, reward, discount in zip(
            batch.step["observation"], batch.bootstrap["observation"], batch.returns, batch.discount
        )
    }


def test_errors_name_the_call_or_the_argument_to_change(tmp_path):
    store, steps = Store({"r": NUMBER}, 9, num_envs=2), {"r": np.ones(2)}
    with pytest.raises(ValueError, match="use add_batch"):
        store.add(steps)
    store.add_batch(steps)
    batch = store.sample(1, 2, pad=True)
    with pytest.raises(KeyError, match=r"no path reward.*reward="):
        n_step_returns(batch, 0.9)
    with pytest.raises(KeyError, match=r"no path discount.*terminated="):
        n_step_returns(batch, 0.9, reward="r")
    store.save(tmp_path / "saved")
    with pytest.raises(NotADirectoryError, match=r"saved is a file.*Store\.load"):
        Store(store.spec, 9, directory=tmp_path / "saved")
