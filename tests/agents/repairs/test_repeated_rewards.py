import numpy as np
from tf_agents.environments import wrappers
from tf_agents.specs import array_spec

from tests.agents.repairs.support import Recorder


def test_small_rewards_are_not_lost_beside_a_large_one():
    inner = Recorder(array_spec.ArraySpec((), np.int32), rewards=[2.0**24, 1.0, 1.0])
    environment = wrappers.ActionRepeat(inner, 3)
    environment.reset()
    reward = environment.step(np.int32(0)).reward
    assert (reward.dtype, reward.item()) == (np.float32, 2**24 + 2)
