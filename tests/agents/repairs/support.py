"""An environment with any action spec, and programs that run in a process of their own."""

import textwrap

import numpy as np
import pytest
from tf_agents.environments import py_environment
from tf_agents.specs import array_spec
from tf_agents.trajectories import time_step

from tests.support import python_output
from tfspecs.agents._packages._versions import has

needs_keras3 = pytest.mark.skipif(not has("keras>=3"), reason="needs Keras 3")


class Recorder(py_environment.PyEnvironment):
    """Keeps the last action, and gives the rewards in turn."""

    def __init__(self, action_spec, rewards=()):
        super().__init__()
        self.spec, self.rewards, self.action = action_spec, iter(rewards), None

    def action_spec(self):
        return self.spec

    def observation_spec(self):
        return array_spec.ArraySpec((), np.float32)

    def _reset(self):
        return time_step.restart(np.float32(0))

    def _step(self, action):
        self.action = action
        return time_step.transition(np.float32(0), next(self.rewards, 0.0))


def last_line(program):
    return python_output("-c", textwrap.dedent(program)).splitlines()[-1]
