"""Small agents with a program's own parts, and running them with and without tracing."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.agents import DqnAgent
from tf_agents.networks import network
from tf_agents.trajectories import Trajectory, time_step

from tests.agents.fast_paths.policies import tensor_step
from tests.support import B, S
from tfspecs import agents
from tfspecs.agents.fast_paths.tracing import _schedule
from tfspecs.agents.fast_paths.tracing._tally import tallies

STEPS = time_step.time_step_spec(S([3]))
ACTIONS = B([], tf.int32, 0, 2)


@contextlib.contextmanager
def tracing_early():
    """`install()`, where the fourth call of a signature is the first to run a graph."""
    tallies.clear()
    with pytest.MonkeyPatch.context() as patch, agents.installed():
        patch.setattr(_schedule, "FIRST_WAIT", 2)
        patch.setattr(_schedule, "_PROFITABLE_USES", 1)
        yield tallies


def assert_close(found, expected):
    tf.nest.assert_same_structure(found, expected)
    for one, wanted in zip(tf.nest.flatten(found), tf.nest.flatten(expected)):
        assert type(one) is type(wanted)
        if isinstance(one, (tf.Tensor, np.ndarray, float)):
            np.testing.assert_allclose(one, wanted, rtol=2e-4, atol=1e-5)
        else:
            assert one == wanted


def same_both_ways(program):
    """Compares what a generator function yields on stock TF-Agents and with tracing."""
    expected = list(program())
    with tracing_early() as counted:
        found = list(program())
    assert len(found) == len(expected) > 0
    for one, wanted in zip(found, expected):
        assert_close(one, wanted)
    return dict(counted)


def acts(policy, count=6):
    return [policy.action(tensor_step(number)).action for number in range(count)]


class Net(network.Network):
    def __init__(self, name="net"):
        super().__init__(S([3]), (), name)
        self.scale = 0.5
        self.hidden, self.out = dense(4, 1, "tanh"), dense(3, 2)

    def call(self, observation, step_type=None, network_state=(), training=False):
        return self.out(self.hidden(observation * self.scale)), network_state


def dense(units, seed, activation=None, **options):
    def initialize(shape, dtype=None):
        return tf.constant(np.random.RandomState(seed).randn(*shape), tf.float32)

    return tf.keras.layers.Dense(units, activation, kernel_initializer=initialize, **options)


def dqn(net=None, optimizer=None, **options):
    agent = DqnAgent(
        STEPS,
        ACTIONS,
        net or Net(),
        optimizer or tf.keras.optimizers.SGD(0.01),
        train_step_counter=tf.Variable(0, dtype=tf.int64),
        **options,
    )
    agent.initialize()
    return agent


def batch(seed, size=4):
    generator = np.random.RandomState(seed)

    def floats(*shape):
        return tf.constant(generator.rand(size, 2, *shape), tf.float32)

    kinds = tf.ones([size, 2], tf.int32)
    actions = tf.constant(generator.randint(3, size=(size, 2)), tf.int32)
    return Trajectory(kinds, floats(3), actions, (), kinds, floats(), floats())


def trains(agent, count=6):
    losses = [agent.train(batch(seed)).loss for seed in range(count)]
    return losses, [weight.numpy() for weight in agent._q_network.weights]
