"""The observers beside TF-Agents' own, on the same steps."""

import types

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.replay_buffers import reverb_utils
from tf_agents.trajectories import trajectory

import tfspecs
from tfspecs import SpecError, agents

OBSERVERS = [
    "ReverbAddTrajectoryObserver",
    "ReverbTrajectorySequenceObserver",
    "ReverbAddEpisodeObserver",
]


def step(observation, is_last=False, cls=trajectory.Trajectory):
    kinds = map(np.int32, (2, 0) if is_last else (1, 1))
    return cls(next(kinds), observation, np.int32(0), (), next(kinds), np.float32(0), np.float32(1))


SPEC = tfspecs.spec_of(step({"a": np.zeros(4, np.float32), "b": np.zeros(4, np.float32)}))
SIGNATURES = {
    "none": None,
    "time": agents.reverb_signature(SPEC),
    "no time": SPEC,
    "flat": tf.nest.flatten(agents.reverb_signature(SPEC)),
}


@pytest.fixture(scope="module")
def client(reverb):
    signatures = {**SIGNATURES, "one leaf": tf.TensorSpec([2])}
    tables = [reverb.Table.queue(name, 99, signature=value) for name, value in signatures.items()]
    server = reverb.Server(tables)
    yield server.localhost_client()
    server.stop()


def take_all(client, table):
    """The dtype and the values of each column of each item."""
    count = client.server_info()[table].current_size
    assert count
    items = client.sample(table, count, emit_timesteps=False)
    return [[(column.dtype, column.tolist()) for column in item.data] for item in items]


def write(client, cls, table, steps, **options):
    observe = cls(client, table, 9 if "Episode" in cls.__name__ else 2, **options)
    for one in steps:
        observe(one)
    observe.flush()
    observe.close()
    return take_all(client, table)


@pytest.mark.parametrize("table", SIGNATURES)
@pytest.mark.parametrize("name", OBSERVERS)
def test_refilled_arrays_of_any_byte_order_store_their_values(client, name, table):
    def steps(dtype):
        array = np.zeros(8, dtype)
        for number in range(3):
            array[:] = np.arange(8) + number
            yield step({"a": array[:4], "b": array[::-2]}, number == 2)
        array[:] = 99

    expected = write(client, getattr(reverb_utils, name), table, steps("=f4"))
    for dtype in ("<f4", ">f4"):
        assert write(client, getattr(agents, name), table, steps(dtype)) == expected


LEAVES = {
    "int": lambda n: n,
    "float": lambda n: n + 0.1,
    "bool": lambda n: n > 0,
    "str": lambda n: "é" * n,
    "bytes": lambda n: b"x" * n,
    "str array": lambda n: np.array(["a" * n, "b"]),
    "object array": lambda n: np.array([b"a" * n, b"\0"], object),
    "transposed": lambda n: np.arange(n, n + 6).reshape(2, 3).T,
    "tensor": lambda n: tf.constant([n, 1]),
    "variable": lambda n: tf.Variable([n, 1]),
    "list": lambda n: [n, 0.5],
    "list or tuple": lambda n: (list, tuple)[n % 2]([n, 0.5]),
}


@pytest.mark.parametrize("leaf", LEAVES)
def test_every_kind_of_leaf_is_stored_as_by_the_original(client, leaf):
    steps = [step(LEAVES[leaf](number), number == 2) for number in range(3)]
    ours, theirs = (module.ReverbAddTrajectoryObserver for module in (agents, reverb_utils))
    assert write(client, ours, "none", steps) == write(client, theirs, "none", steps)


@pytest.mark.parametrize("table", SIGNATURES)
def test_flattened_steps_and_padding(client, table):
    last = step({"a": np.ones(4, np.float32), "b": np.zeros(4, np.float32)}, True)
    for name, steps, options in [
        (OBSERVERS[1], [tf.nest.flatten(last)] * 2, {}),
        (OBSERVERS[0], [last], {"pad_end_of_episodes": True, "tile_end_of_episodes": True}),
    ]:
        ours, theirs = (
            write(client, getattr(module, name), table, steps, **options)
            for module in (agents, reverb_utils)
        )
        assert ours == theirs


def test_hooks_get_the_steps_own_class_and_a_copy(client):
    class Step(trajectory.Trajectory):
        def is_boundary(self):
            return False

    class RepeatsLastStep(agents.ReverbAddTrajectoryObserver):
        def _get_padding_step(self, example_trajectory):
            assert type(example_trajectory) is Step
            return example_trajectory

    array = np.ones(4, np.float32)
    observe = RepeatsLastStep(client, "time", 2, pad_end_of_episodes=True)
    observe(step({"a": array, "b": array}, True, Step))
    array[:] = 9
    observe.reset()
    observe.close()
    assert take_all(client, "time")[0][1][1] == [[1] * 4] * 2


def test_the_first_step_gives_the_spec_until_the_writer_is_closed(client):
    observe = agents.ReverbTrajectorySequenceObserver(client, "none", 1)
    observe({"a": 1, "b": np.zeros(1)})
    for wrong in ({"a": 1, "c": np.zeros(1)}, {"a": 1, "b": np.zeros(2)}):
        with pytest.raises(SpecError, match="b"):
            observe(wrong)
    observe([2, np.zeros(1)])
    observe.close()
    observe.open()
    observe({"a": 3, "b": np.zeros(2)})
    observe.close()
    assert [item[0][1] for item in take_all(client, "none")] == [[1], [2], [3]]


def test_the_first_step_tells_whether_a_dim_is_time(client):
    for value in (np.float32(1), np.ones(2, np.float32)):
        stored = write(client, agents.ReverbTrajectorySequenceObserver, "one leaf", [value] * 2)
        assert stored[0][0][1] == [value.tolist()] * 2
    for table in ("time", "no time"):
        with pytest.raises(SpecError, match="observation"):
            agents.ReverbAddTrajectoryObserver(client, table, 2)(tfspecs.zeros(SPEC, [1]))


def test_a_client_needs_only_a_writer(client):
    narrow = types.SimpleNamespace(trajectory_writer=client.trajectory_writer)
    observe = agents.ReverbTrajectorySequenceObserver(narrow, "none", 1)
    observe(np.int32(7))
    observe.close()
    assert take_all(client, "none") == [[(np.int32, [7])]]


def test_a_server_may_start_after_the_observer(reverb):
    # Only the real Reverb lets a client wait for a server: the local one refuses the address.
    if reverb.Server.__module__.startswith("tfspecs"):
        pytest.skip("needs the real Reverb")
    port = pytest.importorskip("portpicker").pick_unused_port()
    client = reverb.Client(f"localhost:{port}")
    observe = agents.ReverbTrajectorySequenceObserver(client, "late", 1)
    table = reverb.Table.queue("late", 9, signature={"a": tf.TensorSpec([1])})
    server = reverb.Server([table], port)
    client.server_info(timeout=60)
    with pytest.raises(SpecError, match="a +missing"):
        observe({"b": 1.0})
    observe({"a": 1.0})
    observe.close()
    assert take_all(client, "late") == [[(np.float32, [1.0])]]
    server.stop()
