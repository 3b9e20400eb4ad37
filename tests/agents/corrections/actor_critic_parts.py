"""Linear networks whose outputs NumPy can repeat, and seeded batches of episodes."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.networks.network import Network
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import Trajectory, time_step_spec

from tests.agents.corrections.actor_critic_reference import FIRST, LAST, MID
from tfspecs import agents

OBSERVATION = tf.TensorSpec([2])
STEPS = time_step_spec(OBSERVATION)
ROWS = 6
ACTIONS = {
    "scalar": BoundedTensorSpec([], tf.float32, 0.25, 1),
    "vector": BoundedTensorSpec([2], tf.float32, [-0.5, 0.25], [0.25, 3]),
    "nested": {
        "a": BoundedTensorSpec([], tf.float32, -1, 0.5),
        "b": BoundedTensorSpec([2, 3], tf.float32, 0, 0.5),
    },
}
WEIGHTS = {"none": None, "scalar": 0.5, "rows": np.float32([0.5, 2, 0, 1, 3, 0.25])}
WEIGHTS["column"] = WEIGHTS["rows"][:, None]
DEVIATION = 0.5


@pytest.fixture(scope="module", autouse=True)
def installed():
    with agents.installed():
        yield


class OneDeviationUp(tfp.distributions.Normal):
    """Its draws are known: one standard deviation above the mean."""

    def _sample_n(self, n, seed=None):
        return tf.repeat((self.loc + self.scale)[None], n, axis=0)


class Linear(Network):
    """`slope` times the sum of the observation. With a state, agents give it sequences."""

    def __init__(self, slope, inputs=OBSERVATION, recurrent=False, name=None):
        super().__init__(inputs, tf.TensorSpec([1]) if recurrent else (), name=name)
        self.slope = tf.Variable(slope)

    def call(self, observation, step_type=(), network_state=(), training=False):
        return self.slope * tf.reduce_sum(observation, -1), network_state

    def no_memory(self, output):
        return tf.zeros([tf.shape(output)[0], 1]) if self.state_spec else ()


class Actor(Linear):
    """Each element of the action is that number, or a distribution around it."""

    def __init__(self, spec, distribution=None, recurrent=False, name=None):
        super().__init__(0.5, recurrent=recurrent, name=name)
        self.outputs = lambda: (spec, distribution)

    def call(self, observation, step_type=(), network_state=(), training=False):
        specs, distribution = self.outputs()
        mean = self.slope * tf.reduce_sum(observation, -1)

        def leaf(spec):
            action = mean[(..., *[None] * spec.shape.rank)] + tf.zeros(spec.shape)
            if distribution is None:
                return action
            normal = distribution(action, DEVIATION * tf.ones_like(action))
            return tfp.distributions.Independent(normal, spec.shape.rank)

        return tf.nest.map_structure(leaf, specs), self.no_memory(mean)


class Critic(Linear):
    """That number, plus `gain` times the sum of the action times the first observed number."""

    def __init__(self, slope, spec, gain=1.0, recurrent=False, name=None):
        super().__init__(slope, (OBSERVATION, spec), recurrent, name)
        self.gain = gain

    def call(self, inputs, step_type=(), network_state=(), training=False):
        observation, action = inputs
        outer = observation.shape.rank - 1
        total = sum(tf.reduce_sum(x, range(outer, x.shape.rank)) for x in tf.nest.flatten(action))
        value = self.slope * tf.reduce_sum(observation, -1)
        return value + self.gain * total * observation[..., 0], self.no_memory(value)


def flat(actions):
    """`[batch, time, all elements]`."""
    leaves = [np.reshape(x, (*x.shape[:2], -1)) for x in tf.nest.flatten(actions)]
    return np.concatenate(leaves, -1)


def bounds(spec):
    specs = tf.nest.flatten(spec)
    return [
        np.concatenate([np.broadcast_to(getattr(s, end), s.shape).ravel() for s in specs])
        for end in ("minimum", "maximum")
    ]


def batch(spec, steps, seed=0):
    """Windows of episodes of three steps, at each offset. Half of the rows have time limits."""
    random = np.random.default_rng(seed)
    types = np.int32([FIRST, MID, LAST])[(np.arange(ROWS)[:, None] + np.arange(steps + 1)) % 3]
    is_terminal = (types[:, 1:] == LAST) & (np.arange(ROWS)[:, None] < 3)

    def numbers(*shape):
        return np.float32(random.normal(size=(ROWS, steps, *shape)))

    return Trajectory(
        step_type=types[:, :-1],
        observation=numbers(2),
        action=tf.nest.map_structure(lambda leaf: numbers(*leaf.shape), spec),
        policy_info=(),
        next_step_type=types[:, 1:],
        reward=numbers(),
        discount=np.float32(~is_terminal * random.choice([0.5, 1], (ROWS, steps))),
    )


def tensors(experience):
    return tf.nest.map_structure(tf.constant, experience)


def still():
    """An optimizer that changes nothing, so that all losses of a step see the same networks."""
    return tf.compat.v1.train.GradientDescentOptimizer(0.0)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
