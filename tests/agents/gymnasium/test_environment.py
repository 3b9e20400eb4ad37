import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from tf_agents.environments import utils
from tf_agents.environments.batched_py_environment import BatchedPyEnvironment

import tfspecs
from tfspecs import SpecError
from tfspecs.agents import GymnasiumEnvironment


class Walk(gymnasium.Env):
    """Ends at 2. It reuses its array, gives float64, and orders its keys its own way."""

    observation_space = spaces.Dict(
        x=spaces.Box(-9, 9, (1,)), name=spaces.Text(5), n=spaces.Discrete(9)
    )
    action_space = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Text(3)])

    def reset(self, *, seed=None, options=None):
        self.x = np.zeros(1)
        return {"n": 0, "x": self.x, "name": "start"}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.x += {-1: -1, 0: 0, 1: 1}[action[0]]
        return {"n": 1, "x": self.x, "name": action[1]}, 1, self.x[0] == 2, False, {"seen": True}


@pytest.mark.parametrize(("move", "discount"), [(1, 0.0), (0, 0.5)])
def test_termination_zeroes_the_discount_and_truncation_keeps_it(move, discount):
    env = GymnasiumEnvironment(gymnasium.wrappers.TimeLimit(Walk(), 2), 0.5)
    steps = [env.reset()] + [env.step((move, b"go")) for _ in range(2)]
    assert env.get_info() == {"seen": True} and env.step((0, "go")).is_first()
    stacked = tfspecs.check(tfspecs.stack(steps), env.time_step_spec(), 1)
    assert (stacked.step_type.tolist(), stacked.discount.tolist()) == (
        [0, 1, 2],
        [1, 0.5, discount],
    )
    assert stacked.observation["x"].tolist() == [[0], [move], [2 * move]]


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_real_environments(name):
    utils.validate_py_environment(GymnasiumEnvironment(name, seed=0), episodes=2)


def test_seeding():
    def starts(seed):
        env = GymnasiumEnvironment("CartPole-v1", seed=seed)
        return [env.reset().observation.tolist() for _ in range(2)]

    assert starts(1) == starts(1) != starts(2) and starts(1)[0] != starts(1)[1]
    batched = BatchedPyEnvironment([GymnasiumEnvironment("CartPole-v1", seed=1)] * 1)
    assert batched.reset().observation.tolist() == starts(1)[:1]


def test_a_wrong_action_is_named():
    env = GymnasiumEnvironment(Walk())
    env.reset()
    with pytest.raises(SpecError, match="action does not fit(.|\n)*0 +dtype"):
        env.step((0.9, "go"))
