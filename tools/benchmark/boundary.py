"""Policies, buffers and whole loops, against TF-Agents without `install`."""

import functools
from collections.abc import Iterator

import gymnasium
import numpy as np
import tensorflow as tf
from tf_agents.agents.dqn.dqn_agent import DqnAgent
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.networks.q_network import QNetwork
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.utils import common, nest_utils

import tfspecs
from tfspecs import agents
from tools.benchmark.data import BATCH, SPEC, arrays, tensors
from tools.benchmark.timing import Peer, Row

call = functools.partial
LOOP_STEPS = 20


def cartpole(as_dict: bool) -> agents.GymnasiumEnvironment:
    """With `as_dict`, five entries, so that a time step has eight leaves."""

    def entries(state: np.ndarray) -> dict:
        pole = {"angle": state[2:3], "spin": state[3:]}
        return {"position": state[:1], "velocity": state[1:2], "pole": pole, "all": state}

    env = gymnasium.make("CartPole-v1")
    if as_dict:
        space = tfspecs.to_gymnasium_space(tfspecs.spec_of(entries(env.reset()[0])))
        env = gymnasium.wrappers.TransformObservation(env, entries, space)
    return agents.GymnasiumEnvironment(env, seed=0)


def make_agent(env: agents.GymnasiumEnvironment) -> DqnAgent:
    steps, actions = tfspecs.to_tensor_spec((env.time_step_spec(), env.action_spec()))
    join = tf.keras.layers.Lambda(lambda parts: tf.concat(tf.nest.flatten(parts), -1))
    network = QNetwork(
        steps.observation, actions, preprocessing_combiner=join, fc_layer_params=(64, 64)
    )
    return DqnAgent(steps, actions, network, tf.keras.optimizers.legacy.Adam())


def loop(env, policy, observer):
    driver, state = PyDriver(env, policy, [observer], max_steps=LOOP_STEPS), [env.reset()]

    def run() -> None:
        state[0] = driver.run(state[0])[0]

    return run


def plain_loop(as_dict: bool, buffer_kind: str = "Python"):
    """TF-Agents' own classes, used as its guides use them."""
    env = cartpole(as_dict)
    agent = make_agent(env)
    policy = PyTFEagerPolicy(agent.collect_policy, use_tf_function=True)
    if buffer_kind == "Python":
        add = PyUniformReplayBuffer(policy.collect_data_spec, 10_000).add_batch
    else:
        add = traced_add(TFUniformReplayBuffer(agent.collect_data_spec, 1, 10_000))
    return loop(env, policy, lambda item: add(nest_utils.batch_nested_array(item)))


def fast_loop(buffer_kind: str, jit_compile: bool):
    env = cartpole(as_dict=True)
    agent = make_agent(env)
    policy = agents.PyTFEagerPolicy(agent.collect_policy, True, jit_compile=jit_compile)
    if buffer_kind == "Python":
        buffer = agents.PyUniformReplayBuffer(agent.collect_data_spec, 10_000)
    else:
        buffer = agents.TFUniformReplayBuffer(agent.collect_data_spec, 1, 10_000)
    return loop(env, policy, buffer.add)


def traced_add(buffer: TFUniformReplayBuffer):
    @common.function
    def add(items) -> None:
        buffer.add_batch(items)

    return add


def training(buffer_class):
    """Sampling and one update, in one graph."""
    agent = make_agent(cartpole(as_dict=True))
    buffer = buffer_class(agent.collect_data_spec, BATCH, 10)
    for _ in range(10):
        buffer.add_batch(tfspecs.zeros(agent.collect_data_spec, [BATCH]))
    return common.function(lambda: agent.train(buffer.get_next(64, 2)[0]).loss)


def rows() -> Iterator[Row]:
    env = cartpole(as_dict=True)
    policy, step = make_agent(env).policy, env.reset()
    original = call(PyTFEagerPolicy(policy, use_tf_function=True).action, step)
    for label, jit_compile in (("", False), (", XLA", True)):
        ours = agents.PyTFEagerPolicy(policy, use_tf_function=True, jit_compile=jit_compile)
        yield Row(f"policy step{label}", call(ours.action, step), [Peer("TF-Agents", original, 3)])

    for label, items in (("arrays", arrays(BATCH)), ("tensors", tensors(BATCH))):
        specs = [tfspecs.to_tensor_spec(SPEC) for _ in range(2)]  # A buffer wraps its spec's dicts.
        ours = agents.TFUniformReplayBuffer(specs[0], BATCH, 100)
        peer = Peer(
            "TF-Agents", call(traced_add(TFUniformReplayBuffer(specs[1], BATCH, 100)), items), 3
        )
        yield Row(f"TF buffer `add_batch`, {label}", call(ours.add_batch, items), [peer])

    classes, item = (agents.PyUniformReplayBuffer, PyUniformReplayBuffer), arrays(1)
    ours, theirs = (cls(tfspecs.to_array_spec(SPEC), 1000) for cls in classes)
    for _ in range(1000):
        ours.add_batch(item)
        theirs.add_batch(item)
    peer = Peer("TF-Agents", call(theirs.get_next, 64, 2), 30)
    yield Row("Python buffer `get_next(64, 2)`", call(ours.get_next, 64, 2), [peer])

    for as_dict in (False, True):
        name = f"{LOOP_STEPS} steps, only `install`, {'dict' if as_dict else 'flat'} observation"
        yield Row(
            name, plain_loop(as_dict), [Peer("TF-Agents", plain_loop(as_dict))], agents.installed
        )
    for kind, jit_compile in (("Python", False), ("TF", False), ("Python", True)):
        name = f"{LOOP_STEPS} steps, our policy{' with XLA' * jit_compile} and {kind} buffer"
        peer = Peer("TF-Agents", plain_loop(True, kind), 2)
        yield Row(name, fast_loop(kind, jit_compile), [peer], agents.installed)

    with agents.installed():
        train = training(agents.TFUniformReplayBuffer)
        train()  # It is traced here.
    peer = Peer("TF-Agents", training(TFUniformReplayBuffer))
    yield Row("a training step in a graph", train, [peer])
