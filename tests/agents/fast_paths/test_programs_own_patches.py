"""What a program has put into TF-Agents, or taken from its modules, works after `install()`."""

import functools
import importlib

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.environments import random_py_environment
from tf_agents.replay_buffers import tf_uniform_replay_buffer
from tf_agents.specs import ArraySpec

from tests.agents.fast_paths.both_sides import same_on_both_sides
from tfspecs import agents


@pytest.mark.parametrize(
    ("module", "owner", "name"),
    [
        ("train.actor", "Actor", "run"),
        ("train.learner", "Learner", "run"),
        ("metrics.py_metrics", "EnvironmentSteps", "call"),
        ("policies.py_tf_eager_policy", "PyTFEagerPolicyBase", "_action"),
    ],
)
def test_a_method_that_was_wrapped_before_install_is_not_skipped(monkeypatch, module, owner, name):
    with agents.installed():  # Some of these modules import `reverb`.
        cls = getattr(importlib.import_module(f"tf_agents.{module}"), owner)
    monkeypatch.setattr(cls, name, functools.wraps(getattr(cls, name))(lambda *_: "the program's"))
    arguments = {"run": 1, "call": 2, "_action": 3}[name] * [None]
    with agents.installed():
        assert getattr(cls, name)(*arguments) == "the program's"


def test_a_replaced_should_reset_is_used(monkeypatch):
    base = random_py_environment.py_environment.PyEnvironment
    monkeypatch.setattr(base, "should_reset", lambda self, time_step: True)

    def program():
        env = random_py_environment.RandomPyEnvironment(ArraySpec([], np.float32))
        env.reset()
        yield env.step(0).step_type

    assert same_on_both_sides(program) == [0]


def test_a_replaced_helper_of_the_buffer_is_used(monkeypatch):
    only_the_first = (tf.constant(0, tf.int64), tf.constant(1, tf.int64))
    monkeypatch.setattr(tf_uniform_replay_buffer, "_valid_range_ids", lambda *_: only_the_first)

    def program():
        buffer = tf_uniform_replay_buffer.TFUniformReplayBuffer(tf.TensorSpec([]), 1, 4)
        for number in range(4):
            buffer.add_batch(tf.fill([1], float(number)))
        yield buffer.get_next(20)[0]

    same_on_both_sides(program)


def test_the_numpy_of_a_star_import_takes_all_arguments():
    def program():
        names = {}
        exec("from tf_agents.drivers.py_driver import *", names)
        yield names["np"].sum(np.ones((2, 3)), 1, keepdims=True)
        yield names["np"].sum(np.True_, dtype=np.float32)

    same_on_both_sides(program)
