"""Loops as people write them, with eager calls. Each function gives one iteration of a loop."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from tf_agents.agents import DqnAgent, PPOClipAgent
from tf_agents.bandits.agents.lin_ucb_agent import LinearUCBAgent
from tf_agents.bandits.environments import stationary_stochastic_py_environment as stationary
from tf_agents.drivers.dynamic_episode_driver import DynamicEpisodeDriver
from tf_agents.drivers.dynamic_step_driver import DynamicStepDriver
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments import TFPyEnvironment, suite_gym
from tf_agents.metrics import tf_metrics
from tf_agents.networks import actor_distribution_network, network, q_network, value_network
from tf_agents.policies import PyTFEagerPolicy
from tf_agents.replay_buffers import TFUniformReplayBuffer
from tf_agents.trajectories import from_transition
from tf_agents.utils import common

Iteration = Callable[[], object]


class OwnNetwork(network.Network):
    def __init__(self, spec, name="own"):
        super().__init__(spec, (), name)
        self.scale = 0.5
        self.hidden, self.out = tf.keras.layers.Dense(64, "relu"), tf.keras.layers.Dense(2)

    def call(self, observation, step_type=None, network_state=(), training=False):
        return self.out(self.hidden(observation * self.scale)), network_state


def adam():
    return tf.keras.optimizers.Adam(1e-4)


def dqn(has_own_network: bool = False) -> tuple:
    """An environment, an agent, a buffer with a few steps, and an iterator of its batches."""
    env = TFPyEnvironment(suite_gym.load("CartPole-v1"))
    observation, action = env.observation_spec(), env.action_spec()
    if has_own_network:
        net = OwnNetwork(observation)
    else:
        net = q_network.QNetwork(observation, action, fc_layer_params=(100,))
    agent = DqnAgent(env.time_step_spec(), action, net, adam(), train_step_counter=tf.Variable(0))
    agent.initialize()
    buffer = TFUniformReplayBuffer(agent.collect_data_spec, 1, 10_000)
    DynamicStepDriver(env, agent.collect_policy, [buffer.add_batch], num_steps=5).run()
    return env, agent, buffer, iter(buffer.as_dataset(64, 2, num_parallel_calls=3).prefetch(3))


def own_loop() -> Iteration:
    env, agent, buffer, batches = dqn()
    agent.train = common.function(agent.train)

    def iteration():
        before = env.current_time_step()
        step = agent.collect_policy.action(before)
        buffer.add_batch(from_transition(before, step, env.step(step.action)))
        return agent.train(next(batches)[0]).loss.numpy(), agent.train_step_counter.numpy()

    return iteration


def eager_driver(has_own_network: bool = False) -> Iteration:
    env, agent, buffer, batches = dqn(has_own_network)
    observers = [buffer.add_batch, tf_metrics.AverageReturnMetric(), tf_metrics.EnvironmentSteps()]
    driver = DynamicStepDriver(env, agent.collect_policy, observers)
    return lambda: (driver.run(), agent.train(next(batches)[0]).loss.numpy())


def own_network() -> Iteration:
    return eager_driver(has_own_network=True)


def on_policy(driver, agent, buffer) -> Iteration:
    return lambda: (driver.run(), agent.train(buffer.gather_all()).loss.numpy(), buffer.clear())


def eager_ppo() -> Iteration:
    env = TFPyEnvironment(suite_gym.load("Pendulum-v1", max_episode_steps=30))
    observation, action = env.observation_spec(), env.action_spec()
    agent = PPOClipAgent(
        env.time_step_spec(),
        action,
        adam(),
        actor_distribution_network.ActorDistributionNetwork(
            observation, action, fc_layer_params=(64,)
        ),
        value_network.ValueNetwork(observation),
        num_epochs=3,
        importance_ratio_clipping=0.2,
    )
    agent.initialize()
    buffer = TFUniformReplayBuffer(agent.collect_data_spec, 1, 1000)
    driver = DynamicEpisodeDriver(env, agent.collect_policy, [buffer.add_batch])
    return on_policy(driver, agent, buffer)


def bandit() -> Iteration:
    env = TFPyEnvironment(
        stationary.StationaryStochasticPyEnvironment(
            lambda: np.random.rand(4, 5).astype(np.float32),
            [lambda context, arm=arm: context[arm] for arm in range(3)],
            batch_size=4,
        )
    )
    agent = LinearUCBAgent(env.time_step_spec(), env.action_spec())
    buffer = TFUniformReplayBuffer(agent.policy.trajectory_spec, 4, 2)
    driver = DynamicStepDriver(env, agent.collect_policy, [buffer.add_batch], num_steps=8)
    return on_policy(driver, agent, buffer)


def new_wrapper() -> Iteration:
    """Stock TF-Agents traces the policy for each collection."""
    env, policy = suite_gym.load("CartPole-v1"), dqn()[1].collect_policy

    def iteration():
        wrapper = PyTFEagerPolicy(policy, use_tf_function=True)
        return PyDriver(env, wrapper, [], max_steps=40).run(env.reset())

    return iteration
