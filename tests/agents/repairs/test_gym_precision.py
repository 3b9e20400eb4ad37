import gym
import numpy as np
import pytest


@pytest.mark.parametrize(
    ("name", "state", "total"),
    [
        ("Pendulum-v1", [10.607973070395197, 7.4029262000652745], -710.8778015806179),
        (
            "MountainCarContinuous-v0",
            [-0.5610750317573547, -0.0034545420203357935],
            -6.767286051356038,
        ),
    ],
)
def test_an_episode_is_the_one_of_numpy_1(name, state, total):
    environment = gym.make(name)
    environment.reset(seed=0)
    actions = np.random.RandomState(0).uniform(-1.2, 1.2, (150, 1)).astype(np.float32)
    rewards = [environment.step(action)[1] for action in actions]
    # A step in float32 is off by about 1e-8.
    assert environment.unwrapped.state.tolist() == pytest.approx(state, rel=1e-11, abs=0)
    assert np.sum(rewards) == pytest.approx(total, rel=1e-11)
