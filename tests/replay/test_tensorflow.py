"""A store with tensors, datasets, checkpoints and TF-Agents' trajectories."""

import gc

import numpy as np
import pytest
import tensorflow as tf

from tests.numpy_only.replay.support import (
    ID,
    PLAIN,
    RICH,
    assert_whole_steps,
    step_of,
    steps_of,
    store_of,
)
from tests.support import needs_agents
from tfspecs import SpecError
from tfspecs.replay import Store, n_step_returns

S = tf.TensorSpec
FIRST, MID, LAST = range(3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool", "complex64", "string"])
@pytest.mark.parametrize("shape", [[], [2], [None]], ids=str)
def test_tensors_go_in_and_come_out_of_a_dataset(dtype, shape, tmp_path):
    value = tf.constant([b"a\0", b"\xff"]) if dtype == "string" else tf.cast([1.0, 0.0], dtype)
    value = value if shape else value[0]
    store = Store({"x": S(shape, dtype)}, 4)
    store.add({"x": value})
    store.add({"x": tf.Variable(value)})
    store.add_batch({"x": value[None]}, tf.constant([False]))
    store.extend({"x": value[None]}, last=tf.constant(True))
    store.save(tmp_path / "saved")
    found = next(iter(Store.load(tmp_path / "saved").dataset(1, 4))).data["x"]
    assert found.dtype == dtype
    assert found.numpy().tolist() == tf.stack([value] * 4)[None].numpy().tolist()


def test_what_is_no_dense_eager_value_is_refused():
    store = Store({"x": S([2])}, 4)
    with pytest.raises(TypeError, match="inside a graph"):
        tf.function(store.add)({"x": tf.zeros(2)})
    with pytest.raises(SpecError, match="x"):
        store.add({"x": tf.sparse.from_dense(tf.ones(2))})
    for spec in (
        tf.RaggedTensorSpec(ragged_rank=1),
        S(None),
        S([], tf.variant),
        S([], tf.resource),
    ):
        with pytest.raises((TypeError, ValueError), match="odd"):
            Store({"odd": spec}, 4)
    assert len(store) == 0


def test_a_function_cannot_freeze_a_sample_or_an_update():
    store = Store(ID, 4, alpha=1.0)
    store.add(1, True)
    for sample in (store.sample, store.sample_episodes):
        with pytest.raises(TypeError, match="the same at every call"):
            tf.function(sample)(1)
    with pytest.raises(TypeError, match="inside a graph"):
        tf.function(store.update_priorities)(tf.constant([0]), tf.ones(1))


def test_a_dataset_has_static_shapes_and_the_stores_own_draws():
    stores = [store_of(RICH, 9, seed=0, alpha=1.0) for _ in range(2)]
    for store in stores:
        store.extend(steps_of(RICH, [1, 2, 3, 4]))
    beta = tf.Variable(0.0)
    dataset = stores[0].dataset(5, 3, pad=True, beta=lambda: beta)
    gc.collect()
    spec, batches = dataset.element_spec, iter(dataset)
    assert (spec.keys, spec.weights, spec.mask) == (S([5], tf.int64), S([5]), S([5, 3], tf.bool))
    assert spec.data["stack"] == S([5, 3, 2, 3], tf.int32)
    assert spec.data["tokens"] == S([5, 3, None], tf.int16)
    assert spec.lengths["tokens"] == S([5, 3], tf.int64)
    next_batch = tf.function(lambda: next(batches))
    for number in range(5, 9):
        found, expected = next_batch(), stores[1].sample(5, 3, pad=True, beta=beta.numpy())
        assert_whole_steps(RICH, expected)
        np.testing.assert_array_equal(found.data["stack"], expected.data["stack"])
        np.testing.assert_array_equal(found.weights, expected.weights)
        assert found.lengths["id"] == ()
        beta.assign_add(0.25)
        for store in stores:
            store.update_priorities(found.keys, tf.range(1.0, 6.0))
            store.add(step_of(RICH, number))


def test_a_dataset_gives_numpy_arrays():
    store = Store({"id": ID, "tokens": S([None], tf.int32)}, 9)
    store.add({"id": 7, "tokens": np.int32([1, 2])})
    (batch,) = store.dataset(1).take(1).as_numpy_iterator()
    assert (batch.data["id"].tolist(), batch.lengths["tokens"].tolist()) == ([7], [2])


def test_a_dataset_says_why_it_has_nothing_and_feeds_n_step_returns():
    store = Store({"reward": S([]), "discount": S([]), "parts": [S([]), S([2])]}, 9)
    with pytest.raises(tf.errors.InvalidArgumentError, match="the store is empty"):
        next(iter(store.dataset(2)))
    store.add({"reward": 3.0, "discount": 0.0, "parts": [1.0, tf.ones(2)]}, True)
    result = n_step_returns(next(iter(store.dataset(2, 3, pad=True))), 0.9)
    assert (result.returns.tolist(), result.discount.tolist()) == ([3, 3], [0, 0])
    assert result.bootstrap["parts"][1].shape == (2, 2)


def in_module(store):
    module = tf.Module()
    module.stores = {"main": store}
    module.weight = tf.Variable(1.0)
    assert len(module.variables) == 1
    return module


@pytest.mark.parametrize("wrap", [lambda store: store, in_module], ids=["alone", "module"])
@pytest.mark.parametrize("is_deferred", [False, True])
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_checkpoint_restores_steps_priorities_and_draws(wrap, is_deferred, on_disk, tmp_path):
    saved = store_of(RICH, 5, alpha=1.0, seed=0)
    saved.extend(steps_of(RICH, range(1, 8)), last=False)
    saved.update_priorities([1, 2], [5, 0.5])
    path = tf.train.Checkpoint(replay=wrap(saved)).save(str(tmp_path / "checkpoint"))
    store = store_of(RICH, 5, alpha=1.0, directory=tmp_path / "steps" if on_disk else None)
    if is_deferred:
        checkpoint = tf.train.Checkpoint()
        status = checkpoint.restore(path)
        checkpoint.replay = wrap(store)
    else:
        store.extend(steps_of(RICH, [11, 12, 13]))
        store.sample(1, 2)
        episodes = store.episodes()
        status = tf.train.Checkpoint(replay=wrap(store)).restore(path)
        assert list(episodes) == []
    status.assert_consumed()
    for each in (saved, store):
        each.add(step_of(RICH, 8))
    found, expected = store.sample(30, 2), saved.sample(30, 2)
    assert_whole_steps(RICH, found)
    np.testing.assert_array_equal(found.data["id"], expected.data["id"])
    np.testing.assert_array_equal(found.weights, expected.weights)


def test_a_checkpoint_of_another_store_is_refused(tmp_path):
    path = tf.train.Checkpoint(replay=Store(PLAIN, 5)).save(str(tmp_path / "checkpoint"))
    for store, message in [(Store(PLAIN, 6), "capacity=5"), (Store({"id": ID}, 5), "pair")]:
        store.add(step_of(store.spec, 1))
        with pytest.raises(ValueError, match=message):
            tf.train.Checkpoint(replay=store).restore(path).expect_partial()
        assert len(store) == 1


def test_a_function_cannot_freeze_a_checkpoint(tmp_path):
    with pytest.raises(TypeError, match="outside the function"):
        tf.function(tf.train.Checkpoint(replay=Store(ID, 5)).write)(str(tmp_path / "checkpoint"))


def test_a_saved_model_leaves_the_store_out(tmp_path):
    tf.saved_model.save(in_module(Store(ID, 5)), str(tmp_path))
    assert tf.saved_model.load(str(tmp_path)).weight.numpy() == 1


@needs_agents
@pytest.mark.parametrize("way", ["add", "add_batch", "extend", "extend one by one", "loaded"])
def test_a_trajectory_ends_its_own_episodes(way, tmp_path):
    from tf_agents.trajectories import Trajectory

    kind = S([], tf.int32)
    store = Store(Trajectory(kind, S([], tf.int64), (), (), kind, S([]), S([])), 20)
    if way == "loaded":
        store.save(tmp_path / "saved")
        store = Store.load(tmp_path / "saved")
    # The second episode is cut short by a reset, and the third ends after one transition.
    types = np.int32([FIRST, MID, LAST, FIRST, MID, FIRST, LAST])
    next_types = np.int32([MID, LAST, FIRST, MID, MID, LAST, FIRST])
    ones = np.ones(7, np.float32)
    steps = Trajectory(types, np.arange(7), (), (), next_types, ones, ones)
    if way == "extend":
        store.extend(steps, last=None)
    for t in range(len(store), 7):
        row = tf.nest.map_structure(lambda x, t=t: tf.constant(x[t : t + 1]), steps)
        if way == "add_batch":
            store.add_batch(row)
        elif way == "extend one by one":
            store.extend(row, last=False)
        else:
            store.add(tf.nest.map_structure(lambda x, t=t: x[t], steps))
    data = next(iter(store.dataset(200, 2))).data
    assert way == "loaded" or type(data) is Trajectory
    assert set(map(tuple, data.observation.numpy().tolist())) == {(0, 1), (1, 2), (3, 4), (5, 6)}
    assert [episode.observation.tolist() for episode in store.episodes()] == [[0, 1, 2], [5, 6]]


@needs_agents
def test_an_agent_trains_on_what_a_driver_collected():
    from tf_agents.agents import DqnAgent
    from tf_agents.drivers.py_driver import PyDriver
    from tf_agents.environments import suite_gym
    from tf_agents.networks.q_network import QNetwork
    from tf_agents.policies.random_py_policy import RandomPyPolicy
    from tf_agents.specs import tensor_spec

    env = suite_gym.load("CartPole-v1", max_episode_steps=4)
    specs = env.time_step_spec(), env.action_spec()
    time_step, action = tensor_spec.from_spec(specs)
    network = QNetwork(time_step.observation, action, fc_layer_params=(4,))
    agent = DqnAgent(time_step, action, network, tf.compat.v1.train.GradientDescentOptimizer(0.1))
    store = Store(agent.collect_data_spec, 99, alpha=0.6, seed=0)
    PyDriver(env, RandomPyPolicy(*specs), [store.add], max_episodes=3).run(env.reset())
    assert [e.step_type.tolist() for e in store.episodes()] == [[FIRST, MID, MID, MID, LAST]] * 3
    for train, batch in [
        (tf.function(agent.train), store.sample(8, 2)),
        (agent.train, next(iter(store.dataset(8, 2)))),
    ]:
        errors = train(batch.data, weights=batch.weights).extra.td_error
        assert np.all(errors != 0)  # The agent gives 0 for a pair that crosses an episode's end.
        store.update_priorities(batch.keys, tf.abs(errors))
    assert store.sample(99, 2).weights.min() < 1
