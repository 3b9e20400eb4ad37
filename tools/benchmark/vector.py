"""Collection from 16 CartPoles with an epsilon-greedy Q network, into a replay buffer.

Run as a module, it also works where Stable-Baselines3 is missing.
"""

import argparse
import importlib.util
from collections.abc import Callable, Iterator

import tensorflow as tf
from tf_agents.agents.dqn.dqn_agent import DqnAgent
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments import suite_gym
from tf_agents.environments.batched_py_environment import BatchedPyEnvironment
from tf_agents.networks.q_network import QNetwork
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer

import tfspecs
from tfspecs import agents
from tfspecs.replay import Store
from tools.benchmark.boundary import traced_add
from tools.benchmark.timing import Peer, Row, measure

NAME, ENVS, STEPS, CAPACITY = "CartPole-v1", 16, 320, 160_000
LAYERS, EPSILON, TARGET = (64, 64), 0.1, 5


def make_agent(env) -> DqnAgent:
    steps, actions = tfspecs.to_tensor_spec((env.time_step_spec(), env.action_spec()))
    network = QNetwork(steps.observation, actions, fc_layer_params=LAYERS)
    optimizer = tf.keras.optimizers.legacy.Adam()
    return DqnAgent(steps, actions, network, optimizer, epsilon_greedy=EPSILON)


def loop(env, policy, observer) -> Callable[[], None]:
    driver, state = PyDriver(env, policy, [observer], max_steps=STEPS), [env.reset()]

    def run() -> None:
        state[0] = driver.run(state[0])[0]

    return run


def ours(mode: str) -> Callable[[], None]:
    env = agents.GymnasiumVectorEnvironment(NAME, num_envs=ENVS, vectorization_mode=mode, seed=0)
    agent = make_agent(env)
    policy = agents.PyTFEagerPolicy(agent.collect_policy, True, batch_time_steps=False)
    return loop(env, policy, Store(agent.collect_data_spec, CAPACITY, num_envs=ENVS).add_batch)


class ArrayActions(PyTFEagerPolicy):
    """The original gives tensors for a batch, which gym's CartPole refuses."""

    def _action(self, time_step, policy_state, seed=None):
        step = super()._action(time_step, policy_state, seed)
        return step._replace(action=step.action.numpy())


def stock(multithreading: bool) -> Callable[[], None]:
    env = BatchedPyEnvironment([suite_gym.load(NAME) for _ in range(ENVS)], multithreading)
    agent = make_agent(env)
    policy = ArrayActions(agent.collect_policy, use_tf_function=True, batch_time_steps=False)
    buffer = TFUniformReplayBuffer(agent.collect_data_spec, ENVS, CAPACITY // ENVS)
    return loop(env, policy, traced_add(buffer))


def stable_baselines() -> Callable[[], object]:
    """The collection of its DQN, with no training."""
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)  # More threads only slow so small a network.
    model = DQN(
        "MlpPolicy",
        make_vec_env(NAME, ENVS, seed=0),
        buffer_size=CAPACITY,
        train_freq=STEPS // ENVS,
        exploration_initial_eps=EPSILON,
        exploration_final_eps=EPSILON,
        policy_kwargs={"net_arch": list(LAYERS)},
        device="cpu",
    )
    _, callback = model._setup_learn(10**12)
    return lambda: model.collect_rollouts(
        model.env, callback, model.train_freq, model.replay_buffer
    )


def rows() -> Iterator[Row]:
    peers = [Peer("TF-Agents", stock(True), TARGET), Peer("TF-Agents, no threads", stock(False))]
    if importlib.util.find_spec("stable_baselines3"):
        peers.append(Peer("Stable-Baselines3", stable_baselines()))
    for label, mode in (("natively vectorised", "vector_entry_point"), ("sync", "sync")):
        yield Row(f"{STEPS} steps, {label}", ours(mode), peers, agents.installed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="turns that each side gets")
    rounds = parser.parse_args().rounds
    for row in rows():
        print(*measure(row, rounds), sep="\n", flush=True)
