"""Small policies and time steps for the tests of acting."""

import numpy as np
import tensorflow as tf
from tf_agents.policies.tf_policy import TFPolicy
from tf_agents.trajectories import PolicyStep, time_step

from tests.support import B, S

STEPS = time_step.time_step_spec({"b": S([2]), "a": S([])})


class Recurrent(TFPolicy):
    """Its results depend on each input, a variable, a Python number and, if asked, chance."""

    def __init__(self, noise=0.0):
        state = {"y": S([2]), "x": [S([]), S([])]}
        super().__init__(
            STEPS, B([2], tf.float32, -99, 99), state, {"r": S([])}, automatic_state_reset=False
        )
        self.weight, self.scale, self.noise, self.runs = tf.Variable(1.0), 1.0, noise, []

    def _action(self, time_step, policy_state, seed=None):
        self.runs.append(tf.executing_eagerly())
        a, b = time_step.observation["a"], time_step.observation["b"]
        action = b * self.weight * self.scale + policy_state["y"]
        if self.noise:
            action += tf.random.uniform(tf.shape(b), seed=seed)
        first, second = policy_state["x"]
        state = {"y": b, "x": [first + a, second - 2 * first]}
        return PolicyStep(action, state, {"r": tf.cast(time_step.reward, tf.float32)})


class Stateless(TFPolicy):
    """Its action is `choose(observation["a"])`."""

    def __init__(self, choose):
        super().__init__(STEPS, S([]))
        self.choose = choose

    def _action(self, time_step, policy_state, seed=None):
        return PolicyStep(self.choose(time_step.observation["a"]))


def step(number, outer=()):
    def full(value, *shape):
        return np.full((*outer, *shape), value, np.float32)

    observation = {"b": full(number / 2, 2), "a": full(number)}
    return time_step.TimeStep(np.ones(outer, np.int32), full(number + 1), full(1), observation)


def tensor_step(number, size=1):
    return tf.nest.map_structure(tf.constant, step(number, (size,)))


def episode(policy, steps, size=1):
    state = policy.get_initial_state(size)
    for one in steps:
        result = policy.action(one, state)
        state = result.state
        yield result
