import numpy as np
from tf_agents.environments import wrappers
from tf_agents.specs import array_spec

from tests.agents.repairs.support import Recorder


def test_actions_are_spaced_in_float64():
    inner = Recorder(array_spec.BoundedArraySpec((1,), np.float32, -1, 1))
    environment = wrappers.ActionDiscretizeWrapper(inner, 4)
    environment.reset()
    environment.step(np.int32(1))
    assert inner.action.tolist() == [-0.33333333333333337]
