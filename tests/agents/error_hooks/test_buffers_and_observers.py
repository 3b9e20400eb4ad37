import importlib
import textwrap

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.replay_buffers import (
    episodic_replay_buffer,
    py_uniform_replay_buffer,
    reverb_replay_buffer,
    reverb_utils,
    tf_uniform_replay_buffer,
)
from tf_agents.specs import tensor_spec
from tf_agents.trajectories import Trajectory
from tf_agents.utils.example_encoding_dataset import TFRecordObserver

import tfspecs
from tests.agents.error_hooks.errors import explained
from tests.agents.error_hooks.training import ACTION, OBSERVATION, TIME_STEP, arrays, zeros
from tfspecs import agents

STEP = Trajectory(
    TIME_STEP.step_type, OBSERVATION, ACTION, (), TIME_STEP.step_type, *TIME_STEP[1:3]
)


def py_buffer(specs=OBSERVATION):
    return py_uniform_replay_buffer.PyUniformReplayBuffer(tensor_spec.to_nest_array_spec(specs), 4)


def tf_buffer(size=1):
    return tf_uniform_replay_buffer.TFUniformReplayBuffer(OBSERVATION, size, 4)


@pytest.mark.parametrize("make", [py_buffer, tf_buffer])
def test_wrong_items(make):
    good, one = arrays(OBSERVATION, 1), arrays(OBSERVATION)
    add = make().add_batch
    explained(lambda: add(one), "speed", "lacks the batch axis", "np.expand_dims(x, 0)")
    explained(lambda: add(arrays(OBSERVATION, 5)), "found [5, 3]", "batch_size=5")
    explained(lambda: add(arrays(OBSERVATION, 1, 2)), "spare outer axis")
    explained(lambda: add({**good, "speed": np.zeros([1, 4], "f")}), "speed", "found [1, 4]")
    explained(lambda: add({**good, "time": good["speed"]}), "time", "no such key")
    with agents.installed():
        make().add_batch(tf.nest.map_structure(lambda x: np.expand_dims(x, 0), one))
        make().add_batch(tf.nest.map_structure(np.float64, good))
        tf_buffer(5).add_batch(arrays(OBSERVATION, 5))


def test_wrong_tensors_in_a_graph_and_outside():
    buffer, good = tf_buffer(2), zeros(OBSERVATION, 2)
    wide = {**good, "speed": tf.zeros([2, 3], tf.float64)}
    assert "batch_size" not in explained(lambda: buffer.add_batch(wide), "speed", "found float64")
    explained(lambda: tf.function(buffer.add_batch)(wide), "speed", "found float64")
    explained(lambda: tf.function(buffer.add_batch)(zeros(OBSERVATION, 3)), "batch_size=3")


def test_a_buffer_with_the_other_kind_of_spec():
    specs = tensor_spec.to_nest_array_spec(OBSERVATION)
    make = tf_uniform_replay_buffer.TFUniformReplayBuffer
    explained(lambda: make(specs, 1), "tensor_spec.from_spec(data_spec)")
    assert make(tensor_spec.from_spec(specs), 1).num_frames() == 0
    make = py_uniform_replay_buffer.PyUniformReplayBuffer
    explained(lambda: make(OBSERVATION, 4), "tensor_spec.to_nest_array_spec(data_spec)")
    assert make(specs, 4).size == 0


def test_an_episodic_buffer():
    def add(method, items, count=None):
        # In a graph, because an eager error keeps the lock that all these buffers share.
        buffer = episodic_replay_buffer.EpisodicReplayBuffer(STEP, capacity=4)
        function = tf.function(getattr(buffer, method), autograph=False)
        return function(items, buffer.create_episode_ids(count))

    explained(lambda: add("add_batch", zeros(STEP), 1), "speed", "x[None]")
    wide = zeros(STEP, 2)._replace(reward=tf.zeros([2], tf.float64))
    explained(lambda: add("add_sequence", wide), "reward", "found float64")
    with agents.installed():
        assert add("add_batch", tf.nest.map_structure(lambda x: x[None], zeros(STEP)), 1) == [0]


def test_a_record_observer(tmp_path):
    path = str(tmp_path / "steps")
    batched, single = (TFRecordObserver(path, OBSERVATION, mode) for mode in (False, True))
    explained(lambda: batched(arrays(OBSERVATION)), "speed", "py_mode=True")
    explained(lambda: batched(arrays(OBSERVATION, 2)), "tfspecs.unstack(data)", "py_mode=True")
    with agents.installed():
        for step in tfspecs.unstack(arrays(OBSERVATION, 2)):
            single(step)
    single.close()
    assert len(list(tf.data.TFRecordDataset(path))) == 2


@pytest.fixture(params=[None, True], ids=["default", "local"])
def buffer(request):
    with agents.installed(local_reverb=request.param):
        reverb = importlib.import_module("reverb")
        selector, limiter = reverb.selectors.Fifo, reverb.rate_limiters.MinSize(1)
        table = reverb.Table("steps", selector(), selector(), 99, limiter, max_times_sampled=1)
        server = reverb.Server([table])
        yield reverb_replay_buffer.ReverbReplayBuffer(STEP, "steps", 2, local_server=server)
        server.stop()


def observer_of(buffer, module=reverb_utils, length=2, **options):
    return module.ReverbAddTrajectoryObserver(buffer.py_client, "steps", length, **options)


@pytest.mark.parametrize(
    "options", [{}, {"module": agents}, {"module": agents, "spec": STEP}], ids=str
)
def test_the_hint_for_a_batched_environment_writes_each_one_apart(buffer, options):
    batch = arrays(STEP, 3)._replace(reward=np.float32([0, 1, 2]))
    with pytest.raises(ValueError, match="a batch of 3") as caught:
        observer_of(buffer, **options)(batch)
    assert "x[0]" not in str(caught.value)
    names = {"tf": tf, "observers": [observer_of(buffer, **options) for _ in range(3)]}
    exec(textwrap.dedent(str(caught.value).partition("instead:\n")[2]), names)
    del caught
    for _ in range(2):
        names["observe"](batch)
    for observer in names["observers"]:
        observer.close()
    items = buffer.py_client.sample("steps", 3, emit_timesteps=False)
    rewards = [tf.nest.flatten(item.data)[-2].tolist() for item in items]
    assert sorted(rewards) == [[0, 0], [1, 1], [2, 2]]


def test_a_longer_sample_than_the_items_and_a_step_unlike_the_first(buffer):
    with pytest.raises(ValueError, match="(?s)num_steps > sequence_length.*Ask for num_steps=2"):
        buffer.as_dataset(1, 3)
    observer = observer_of(buffer)
    observer(arrays(STEP))
    with pytest.raises(ValueError, match="(?s)first step.*action +dtype"):
        observer(arrays(STEP)._replace(action=np.int64(0)))
