"""A store with tensors, datasets, checkpoints and TF-Agents' trajectories."""

import gc
import pathlib
import pickle
import signal
import sys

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
from tests.numpy_only.replay.test_saving import OPTIONS, assert_is_example
from tests.support import needs_agents, python_output
from tfspecs import BoundedArraySpec, SpecError
from tfspecs.replay import Store, n_step_returns

S = tf.TensorSpec
FIRST, MID, LAST = range(3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool", "complex64", "string"])
@pytest.mark.parametrize("shape", [[], [2], [None]], ids=str)
def test_tensors_go_in_and_come_out_of_a_dataset(dtype, shape, tmp_path):
    value = tf.constant([b"a\0", b"\xff"]) if dtype == "string" else tf.cast([1.0, 0.0], dtype)
    value = value if shape else value[0]
    store = Store({"x": S(shape, dtype), "id": ID}, 4)
    store.add({"x": value, "id": 1})
    store.add({"x": tf.Variable(value), "id": 2})
    store.add_batch({"x": value[None], "id": np.int64([3])}, tf.constant([False]))
    store.extend({"x": value[None], "id": np.int64([4])}, last=tf.constant(True))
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


CALLS = {
    "add": lambda store: store.add(STEP),
    "add_batch": lambda store: store.add_batch(STEPS),
    "extend": lambda store: store.extend(STEPS),
    "end_episodes": Store.end_episodes,
    "continue_episodes": Store.continue_episodes,
    "update_priorities": lambda store: store.update_priorities([0], [2.0]),
    "sample": lambda store: store.sample(1),
    "sample_episodes": lambda store: store.sample_episodes(1),
    "sample_transitions": lambda store: store.sample_transitions(1, gamma=0.9),
    "episodes": Store.episodes,
    "len": len,
    "save": lambda store: store.save("saved"),
    "copy": pickle.dumps,
    "close": Store.close,
}
STEP, STEPS = {"reward": 1.0, "discount": 0.0}, {"reward": np.ones(1), "discount": np.zeros(1)}


@pytest.mark.parametrize("name", CALLS)
def test_a_graph_refuses_each_call_that_it_would_run_only_once(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    store = Store({"reward": S([]), "discount": S([])}, 4, alpha=1.0)
    store.add(STEP, True)
    with pytest.raises(TypeError, match=f"inside a graph: (a )?{name}.*the same at every call"):
        tf.function(lambda: CALLS[name](store), autograph=False)()
    assert (len(store), list(tmp_path.iterdir())) == (1, [])


def test_a_signal_handler_saves_while_a_function_is_traced(tmp_path):
    store = Store(ID, 9)
    store.add(7)
    earlier = signal.signal(signal.SIGTERM, lambda *_: store.save(tmp_path / "saved"))
    try:
        tf.function(lambda: signal.raise_signal(signal.SIGTERM), autograph=False)()
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert Store.load(tmp_path / "saved").sample(1).data.tolist() == [7]


def test_a_graph_adds_at_each_call_through_numpy_function():
    store = Store(ID, 9)

    @tf.function
    def add(number):
        tf.numpy_function(store.add, [number], [])

    for number in range(5):
        add(tf.constant(number, tf.int64))
    assert set(store.sample(99).data) == set(range(5))


@pytest.mark.parametrize("end", ["discount", "terminated"])
@pytest.mark.parametrize("way", ["function", "xla", "map", "unknown sizes"])
def test_n_step_returns_in_a_graph_are_the_eager_ones(way, end):
    discounts = np.float32([1, 0.5, 0, 1, 1, 1, 0, 1, 1, 1])
    steps = {"reward": np.arange(20, dtype=np.float32).reshape(10, 2), "id": np.arange(10)}
    steps["reward"][5] = np.nan  # That of a final observation.
    steps[end] = discounts if end == "discount" else discounts == 0
    store = Store({key: S(x.shape[1:], x.dtype) for key, x in steps.items()}, 10, seed=0)
    store.extend(steps, last=np.isin(steps["id"], [2, 5, 7]))
    dataset = store.dataset(60, 4, pad=True)

    def both(batch):
        return batch, n_step_returns(batch, tf.identity(0.5) if way == "xla" else 0.5)

    if way == "map":
        batch, found = next(iter(dataset.map(both)))
    else:
        signature = None
        if way == "unknown sizes":
            signature = tf.nest.map_structure(
                lambda x: S([None] * len(x.shape[:2]) + list(x.shape[2:]), x.dtype),
                [dataset.element_spec],
            )
        batch, found = tf.function(both, signature, jit_compile=way == "xla")(next(iter(dataset)))
    for tensor, array in zip(*map(tf.nest.flatten, (found, n_step_returns(batch, 0.5)))):
        assert tensor.dtype == array.dtype
        np.testing.assert_array_equal(tensor, array)
    assert np.isfinite(found.returns).all()


def test_n_step_returns_in_a_graph_refuse_windows_without_padding():
    store = Store({"reward": S([]), "discount": S([])}, 9)
    store.extend({"reward": np.ones(2), "discount": np.ones(2)})
    returns = tf.function(lambda batch: n_step_returns(batch, 0.5), autograph=False)
    returns(store.sample(2, 2, pad=True))
    with pytest.raises(ValueError, match="pad=True"):
        returns(store.sample(2, 2))
    with pytest.raises(ValueError, match="pad=True"):
        store.dataset(2, 2).map(returns)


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
    store.continue_episodes()
    for each in (saved, store):
        each.add(step_of(RICH, 8))
    found, expected = store.sample(30, 2), saved.sample(30, 2)
    assert_whole_steps(RICH, found)
    np.testing.assert_array_equal(found.data["id"], expected.data["id"])
    np.testing.assert_array_equal(found.weights, expected.weights)


@pytest.mark.parametrize("name", ["string", "uint8"])
def test_a_stored_checkpoint_of_each_form_is_restored(name):
    store = store_of(RICH, 7, **OPTIONS)
    path = pathlib.Path(__file__).parents[1] / "data" / "replay" / "checkpoints" / name
    tf.train.Checkpoint(store=store).read(str(path)).assert_consumed()
    assert_is_example(store)


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_checkpoint_ends_episodes_and_refuses_narrower_bounds(on_disk, tmp_path):
    saved = Store(ID, 5)
    saved.add(7)
    path = tf.train.Checkpoint(store=saved).write(str(tmp_path / "checkpoint"))

    def store_up_to(maximum):
        spec = BoundedArraySpec([], np.int64, 0, maximum)
        store = Store(spec, 5, directory=tmp_path / str(maximum) if on_disk else None)
        store.add(1)
        return store

    narrow, wide = store_up_to(6), store_up_to(7)
    with pytest.raises(SpecError, match=r"\[0, 6\].*have 7"):
        tf.train.Checkpoint(store=narrow).read(path).expect_partial()
    assert narrow.sample(1).data == 1
    tf.train.Checkpoint(store=wide).read(path)
    wide.add(2)
    assert np.unique(wide.sample(50, 2, pad=True).data, axis=0).tolist() == [[2, 2], [7, 7]]


COPIES = """
import sys, numpy as np, tensorflow as tf, tfspecs

def mebibytes(name):
    return next(int(x.split()[1]) for x in open("/proc/self/status") if x.startswith(name)) / 1024

store = tfspecs.replay.Store(tfspecs.ArraySpec([2**20], np.uint8), 100, directory=sys.argv[1])
checkpoint, path = tf.train.Checkpoint(store=store), sys.argv[1] + "-checkpoint"
checkpoint.read(checkpoint.write(path))
for _ in range(100):
    store.add(np.ones(2**20, np.uint8))
before = mebibytes("VmRSS")
checkpoint.read(checkpoint.write(path))
print((mebibytes("VmHWM") - before) / 100)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")
def test_a_checkpoint_is_written_and_read_with_one_copy(tmp_path):
    assert float(python_output("-c", COPIES, tmp_path / "steps").split()[-1]) < 1.4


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
    batch = store.sample_transitions(200, 5, gamma=0.5)
    found = batch.step.observation, batch.bootstrap.observation, batch.returns, batch.discount
    assert set(zip(*(leaf.tolist() for leaf in found))) == {
        (0, 2, 1.5, 0.25),
        (1, 2, 1, 0.5),
        (3, 4, 1, 0.5),
        (5, 6, 1, 0.5),
    }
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


@needs_agents
def test_transitions_of_a_drivers_trajectories_are_those_of_tf_agents():
    from tf_agents.drivers.py_driver import PyDriver
    from tf_agents.environments import suite_gym
    from tf_agents.policies.random_py_policy import RandomPyPolicy
    from tf_agents.trajectories.trajectory import to_n_step_transition

    env = suite_gym.load("CartPole-v1", max_episode_steps=16)
    env.seed(0)
    policy, steps = RandomPyPolicy(env.time_step_spec(), env.action_spec(), seed=0), []
    store = Store(policy.trajectory_spec, 999, seed=0)
    PyDriver(env, policy, [store.add, steps.append], max_episodes=8).run(env.reset())
    assert {float(step.discount) for step in steps if step.is_last()} == {0, 1}
    batch = store.sample_transitions(2000, 3, gamma=0.9)
    assert set(batch.keys) == {key for key, step in enumerate(steps) if not step.is_boundary()}
    stacked = tf.nest.map_structure(lambda *leaves: np.stack(leaves), *steps)
    for count in (1, 2, 3):
        rows = batch.count == count
        windows = batch.keys[rows, None] + np.arange(count + 1)
        assert count == 3 or (stacked.step_type[windows[:, -1]] == LAST).all()
        given = tf.nest.map_structure(lambda x, at=windows: tf.constant(x[at]), stacked)
        expected = to_n_step_transition(given, 0.9).next_time_step
        np.testing.assert_allclose(batch.returns[rows], expected.reward, 1e-6)
        np.testing.assert_allclose(batch.discount[rows], 0.9 * expected.discount, 1e-6)
        np.testing.assert_array_equal(batch.bootstrap.observation[rows], expected.observation)
