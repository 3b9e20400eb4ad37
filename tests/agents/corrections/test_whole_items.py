"""The TF buffers while another thread adds, and the Python buffers while they are empty."""

import contextlib
import itertools
import threading

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.replay_buffers import (
    py_hashed_replay_buffer,
    py_uniform_replay_buffer,
    tf_uniform_replay_buffer,
)
from tf_agents.specs import ArraySpec
from tf_agents.trajectories import Trajectory

from tfspecs import agents

SIZE = 5000
SPEC = {"observation": tf.TensorSpec([SIZE], tf.int64), "reward": tf.TensorSpec([], tf.int64)}


@pytest.fixture(params=["ours", "ours, installed", "theirs, installed"])
def make(request):
    theirs = tf_uniform_replay_buffer.TFUniformReplayBuffer
    cls = agents.TFUniformReplayBuffer if "ours" in request.param else theirs
    with agents.installed() if "installed" in request.param else contextlib.nullcontext():
        yield lambda: cls(SPEC, batch_size=1, max_length=4)


def item(t):
    return {"observation": tf.fill([1, SIZE], t), "reward": t[None]}


@contextlib.contextmanager
def adding(buffer):
    """Another thread adds in a graph that this thread has traced."""

    @tf.function
    def add(first):
        for t in tf.range(first, first + 20):
            buffer.add_batch(item(t))

    def collect():
        for first in itertools.takewhile(lambda _: not done.is_set(), itertools.count(21, 20)):
            add(tf.constant(first, tf.int64))

    add(tf.constant(1, tf.int64))
    done, thread = threading.Event(), threading.Thread(target=collect)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def assert_consecutive_and_whole(items):
    rewards = items["reward"].numpy()
    assert (items["observation"].numpy() == rewards[..., None]).all()
    assert (np.diff(rewards) == 1).all()


def test_samples_are_whole_while_a_thread_adds(make):
    buffer = make()
    with adding(buffer):
        dataset = iter(buffer.as_dataset(4, num_steps=2, num_parallel_calls=2))
        gather_all = tf.function(buffer.gather_all)
        for _ in range(15):
            assert_consecutive_and_whole(next(dataset)[0])
            assert_consecutive_and_whole(buffer.get_next(4, 2)[0])
            assert_consecutive_and_whole(gather_all())


def test_a_graph_can_wait_for_the_buffers_dataset_and_then_use_the_buffer(make):
    buffer = make()
    buffer.add_batch(item(tf.constant(1, tf.int64)))
    dataset = iter(buffer.as_dataset(1))

    @tf.function
    def step():
        items = next(dataset)[0]
        tf.debugging.assert_positive(items["reward"])
        sample = buffer.get_next(1)[0]
        buffer.add_batch(items)
        return sample["reward"]

    assert [int(step()[0]) for _ in range(30)] == [1] * 30


def test_an_error_that_is_kept_does_not_keep_the_mutex(make):
    buffer = make()
    with pytest.raises(tf.errors.InvalidArgumentError, match="is empty") as caught:
        buffer.get_next()
    buffer.add_batch(item(tf.constant(1, tf.int64)))
    assert int(tf.function(buffer.num_frames)()) == 1 and caught.tb is not None


def test_a_single_pass_keeps_environments_apart_after_wrapping_around():
    with agents.installed():
        for cls in (tf_uniform_replay_buffer.TFUniformReplayBuffer, agents.TFUniformReplayBuffer):
            buffer = cls(tf.TensorSpec([], tf.int32), batch_size=2, max_length=3)
            for t in range(8):
                buffer.add_batch(tf.constant([t, 100 + t]))
            dataset = buffer.as_dataset(num_steps=3, single_deterministic_pass=True)
            assert [steps.numpy().tolist() for steps, _ in dataset] == [[5, 6, 7], [105, 106, 107]]


@pytest.mark.parametrize("adds", [1, 3, 31])
@pytest.mark.parametrize("is_python", [False, True])
def test_a_failed_add_changes_nothing(adds, is_python):
    def step(t):
        return {"a": np.int32([t]), "b": np.int32([[t, t]])}

    def contents():
        return tf.nest.map_structure(lambda x: np.asarray(x).tolist(), buffer.gather_all())

    with agents.installed():
        if is_python:
            spec = {"a": ArraySpec([], np.int32), "b": ArraySpec([2], np.int32)}
            buffer = py_uniform_replay_buffer.PyUniformReplayBuffer(spec, 3)
            wrong = np.int32([[99, 99, 99]])
        else:
            spec = {"a": tf.TensorSpec([], tf.int32), "b": tf.TensorSpec([2], tf.int32)}
            buffer = tf_uniform_replay_buffer.TFUniformReplayBuffer(spec, 1, 3)
            wrong = tf.constant([[0.5, 0.5]])
        for t in range(adds):
            buffer.add_batch(step(t))
        before, stored = contents(), min(adds, 3)
        with pytest.raises((ValueError, TypeError, tf.errors.InvalidArgumentError)):
            buffer.add_batch({**step(99), "b": wrong})
        assert int(buffer.size if is_python else buffer.num_frames()) == stored
        assert contents()["a"][0][:stored] == before["a"][0][:stored]


PYTHON_BUFFERS = [
    agents.PyUniformReplayBuffer,
    py_uniform_replay_buffer.PyUniformReplayBuffer,
    py_hashed_replay_buffer.PyHashedReplayBuffer,
]


@pytest.mark.parametrize("cls", PYTHON_BUFFERS)
def test_an_empty_python_buffer_makes_up_no_step(cls):
    spec = Trajectory((), ArraySpec([2, 2, 1], np.uint8), (), (), (), (), ())
    with agents.installed():
        buffer = cls(spec, capacity=10)
        with pytest.raises(ValueError, match="is empty"):
            buffer.get_next()
        with pytest.raises(tf.errors.InvalidArgumentError, match="is empty"):
            next(iter(buffer.as_dataset(4)))
        # An iterator that is made before the first add reads nothing until it is asked.
        early = iter(buffer.as_dataset(4).prefetch(2))
        threading.Event().wait(0.2)
        buffer.add_batch(spec.replace(observation=np.full((1, 2, 2, 1), 7, np.uint8)))
        assert (next(early).observation.numpy() == 7).all()
