"""The errors of docs/troubleshooting.md: each is raised by TF-Agents, and its advice works."""

import contextlib
import re

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.agents.dqn import dqn_agent
from tf_agents.environments import py_environment, utils
from tf_agents.networks import q_network, q_rnn_network
from tf_agents.policies import q_policy, random_tf_policy
from tf_agents.replay_buffers import tf_uniform_replay_buffer
from tf_agents.specs import array_spec
from tf_agents.trajectories import time_step as ts

import tfspecs
import tfspecs.agents
from tests.support import ROOT, B, S

PAGE = (ROOT / "docs" / "troubleshooting.md").read_text()
OBSERVATION, ACTION = S([3]), B([], tf.int32, 0, 1)
STEP = ts.time_step_spec(OBSERVATION)


@pytest.fixture(scope="module")
def agent():
    network = q_network.QNetwork(OBSERVATION, ACTION, fc_layer_params=(2,))
    return dqn_agent.DqnAgent(STEP, ACTION, network, tf.keras.optimizers.SGD())


def zeros(specs, *outer):
    return tf.nest.map_structure(lambda spec: tf.zeros([*outer, *spec.shape], spec.dtype), specs)


def step(observation):
    return zeros(STEP, 1)._replace(observation=observation)


def assert_as_documented(words, call, leaf):
    """The page has `words`, `call` raises them, and `install()` adds the leaf's name."""
    assert words in PAGE
    messages = []
    for context in (contextlib.nullcontext, tfspecs.agents.installed):
        with context(), pytest.raises(Exception, match=re.escape(words)) as caught:
            call()
        messages.append(str(caught.value))
    assert messages[0] != messages[1] and leaf in messages[1]


def test_batched_and_unbatched():
    policy = random_tf_policy.RandomTFPolicy(STEP, ACTION)
    bad = step(tf.zeros([1, 1, 3]))
    assert_as_documented("Received a mix of batched", lambda: policy.action(bad), "observation")
    assert policy.action(step(bad.observation[0])).action.shape == (1,)


def test_two_outer_dimensions(agent):
    item = zeros(agent.collect_data_spec)
    assert_as_documented(
        "two outer dimensions", lambda: agent.train(tfspecs.batch(item)), "observation"
    )
    assert np.isfinite(agent.train(tfspecs.batch(tfspecs.stack([item, item]))).loss)


def test_dtypes(agent):
    batch = zeros(agent.collect_data_spec, 4, 2)
    batch = batch._replace(observation=tf.zeros([4, 2, 3], tf.float64))
    bad = step(tf.zeros([1, 3], tf.float64))
    assert_as_documented("dtypes do not match", lambda: agent.train(batch), "observation")
    assert_as_documented("Inconsistent dtypes", lambda: agent.policy.action(bad), "observation")
    assert agent.policy.action(tfspecs.conform(bad, STEP)).action.shape == (1,)


def test_structures(agent):
    spec = agent.collect_data_spec
    buffer = tf_uniform_replay_buffer.TFUniformReplayBuffer(spec, 1, 5)
    item = zeros(spec, 1)._replace(observation=[[0.0, 0.0, 0.0]])
    assert_as_documented("two structures do not", lambda: buffer.add_batch(item), "observation")
    assert_as_documented("have matching structures", lambda: agent.train(item), "observation")
    buffer.add_batch(item._replace(observation=np.asarray(item.observation, np.float32)))
    buffer.add_batch(tfspecs.conform(item, spec))
    assert buffer.num_frames() == 2


def test_policy_state():
    network = q_rnn_network.QRnnNetwork(OBSERVATION, ACTION, lstm_size=(2,))
    policy, first = q_policy.QPolicy(STEP, ACTION, network), zeros(STEP, 1)
    state = policy.get_initial_state(1)
    assert_as_documented(
        "policy_state and", lambda: policy.action(first, state[:1]), "`policy_state`"
    )
    assert_as_documented("policy_state and", lambda: policy.distribution(first), "`policy_state`")
    assert policy.action(first, policy.action(first, state).state).action.shape == (1,)


def test_bounds():
    class Environment(py_environment.PyEnvironment):
        observation = np.float32([0, 2, 0])

        def observation_spec(self):
            return array_spec.BoundedArraySpec([3], np.float32, 0, 1)

        def action_spec(self):
            return array_spec.BoundedArraySpec([], np.int32, 0, 1)

        def _reset(self):
            return ts.restart(self.observation)

        def _step(self, action):
            return ts.termination(self.observation, 0.0)

    env = Environment()
    assert_as_documented(
        "Given `time_step`", lambda: utils.validate_py_environment(env, 1), "observation"
    )
    assert "2.0 at index [1]" in str(tfspecs.explain(env.reset(), env.time_step_spec()))
    env.observation = tfspecs.project(env.observation, env.observation_spec())
    utils.validate_py_environment(env, 1)


def test_add_batch(agent):
    spec = agent.collect_data_spec
    buffer = tf_uniform_replay_buffer.TFUniformReplayBuffer(spec, 2, 5)
    assert_as_documented(
        "Must have updates.shape", lambda: buffer.add_batch(zeros(spec)), "observation"
    )
    assert_as_documented(
        "must be a prefix", lambda: buffer.add_batch(zeros(spec, 3)), "observation"
    )
    buffer.clear()
    buffer.add_batch(tfspecs.stack([zeros(spec)] * 2))
    assert buffer.num_frames() == 2
