"""The first error names a NaN or an infinity, and its leaf."""

import gc

import numpy as np
import pytest
import tensorflow as tf
from tf_agents import agents, environments, policies, specs, trajectories
from tf_agents.drivers import dynamic_step_driver, py_driver
from tf_agents.utils import common

from tests.agents.error_hooks.test_parts import CHOICE, PLAIN, actor, value
from tests.agents.error_hooks.training import agent_options, dqn, zeros
from tfspecs.agents import installed
from tfspecs.agents.fast_paths.tracing._tally import tallies


@pytest.fixture(autouse=True, scope="module")
def _installed():
    with installed():
        yield
    gc.collect()  # An agent with weights of NaN would be named in other tests' errors.


class Shop(environments.PyEnvironment):
    def __init__(self, number, good_steps=0):
        super().__init__()
        self._number, self._left = number, good_steps

    def observation_spec(self):
        return specs.ArraySpec([5], np.float32)

    def action_spec(self):
        return specs.BoundedArraySpec([], np.int32, 0, 2)

    def _observe(self):
        self._left -= 1
        return np.full(5, 1 if self._left >= 0 else self._number, np.float32)

    def _reset(self):
        return trajectories.restart(self._observe())

    def _step(self, action):
        if action > 2:
            raise ValueError("no such shelf")
        return trajectories.transition(self._observe(), 0.0)


def own_loop(env, policy):
    env = environments.TFPyEnvironment(env)
    step = env.reset()
    for _ in range(40):
        step = env.step(policy.action(step).action)


def dynamic(env, policy, wrap=lambda run: run):
    env = environments.TFPyEnvironment(env)
    wrap(dynamic_step_driver.DynamicStepDriver(env, policy, num_steps=40).run)()


def in_graph(env, policy):
    dynamic(env, policy, common.function)


def python(env, policy):
    py_driver.PyDriver(env, policies.PyTFEagerPolicy(policy), [], max_steps=40).run(env.reset())


@pytest.mark.parametrize("run", [own_loop, dynamic, in_graph, python])
def test_an_observation(run):
    policy = policies.ActorPolicy(PLAIN, CHOICE, actor(), clip=False)
    with pytest.raises(Exception, match=r"no such shelf\ntime_step.observation holds NaN"):
        run(Shop(np.nan, good_steps=30), policy)


def test_the_weights_of_a_policy():
    policy = policies.ActorPolicy(PLAIN, CHOICE, actor(), clip=False)
    policy.variables()[-1].assign([np.nan] * 3)
    with pytest.raises(ValueError, match=r"weights of ActorPolicy, .*bias:0 holds NaN"):
        own_loop(Shop(1), policy)
    policy.variables()[-1].assign([0] * 3)


def test_a_harmless_nan_says_nothing(caplog):
    own_loop(Shop(np.nan), policies.random_tf_policy.RandomTFPolicy(PLAIN, CHOICE))
    agent = dqn()
    batch = zeros(agent.training_data_spec, 2, 2)
    last_reward_unused = batch._replace(reward=tf.constant([[0, np.nan]] * 2))
    for train in (agent.train, common.function(agent.train)):
        assert np.isfinite(train(last_reward_unused).loss)
    assert "NaN" not in caplog.text


@pytest.mark.parametrize("mode", ["eager", "traced", "own graph"])
def test_a_loss(mode):
    agent = dqn()
    train = common.function(agent.train) if mode == "own graph" else agent.train
    batch = zeros(agent.training_data_spec, 2, 2)
    before = tallies["DqnAgent.train"].traced_calls
    for _ in range(30 if mode == "traced" else 1):
        train(batch)
    assert (tallies["DqnAgent.train"].traced_calls > before) == (mode == "traced")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"experience.reward holds .*infinity"):
        train(batch._replace(reward=batch.reward + np.inf))
    if mode == "own graph":  # Its ops run in any order, so the loss may have reached the weights.
        train = common.function((agent := dqn()).train)
    assert all(np.isfinite(one).all() for one in agent.policy.variables())
    bias = agent.policy.variables()[-1]
    bias.assign([np.nan] * 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)inf or nan.*weights.*holds NaN"):
        train(batch)
    bias.assign([0] * 2)


def test_a_loss_that_raises_nothing_is_logged_once(caplog):
    options = {"num_epochs": 1, "compute_value_and_advantage_in_train": True, **agent_options()}
    agent = agents.PPOAgent(PLAIN, CHOICE, actor_net=actor(), value_net=value(), **options)
    batch = zeros(agent.training_data_spec, 2, 2)
    for _ in range(2):
        agent.train(batch._replace(observation=batch.observation + np.nan))
    assert caplog.text.count("experience/observation holds NaN") == 1
