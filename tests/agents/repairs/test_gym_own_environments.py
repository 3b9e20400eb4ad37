import copy

import gym
import pytest

from tfspecs import agents


class Counter(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(9)

    def reset(self):
        self._count = 0
        return 0

    def step(self, action):
        self._count += 1
        return self._count, 0.0, False, {}


@pytest.fixture
def make():
    def make(**kwargs):
        gym.register(id="OwnCounter-v0", entry_point=Counter, **kwargs)
        return gym.make("OwnCounter-v0")

    with agents.installed():
        yield make
    del gym.envs.registry.env_specs["OwnCounter-v0"]


@pytest.mark.parametrize(
    "limit",
    [
        {"timestep_limit": 2},
        {"tags": {"wrapper_config.TimeLimit.max_episode_steps": 2}},
        {"tags": {"vnc": False}, "max_episode_steps": 2},
    ],
)
def test_each_old_form_of_the_limit_ends_the_episode(make, limit):
    environment = make(**limit)
    environment.reset()
    assert [environment.step(0)[2] for _ in range(2)] == [False, True]


def test_private_attributes_of_an_environment_with_no_limit_are_read(make):
    environment = make()
    environment.reset()
    environment.step(0)
    assert environment._count == copy.deepcopy(environment)._count == 1
    assert not hasattr(environment, "_other")
