"""A step is stored once, is never shared with the caller, and goes with its last item."""

import collections
import gc

import numpy as np
import pytest

from tests.local_reverb.support import local, table, take, write_windows
from tfspecs.agents.local_reverb import _pools
from tfspecs.agents.local_reverb._client import sample_batch


def pool_of(size):
    """The pool of steps that are one int16 vector. Each test has a size of its own."""
    return _pools.pool_for((_pools.Leaf(np.dtype(np.int16), (size,)),))


def stored(pool):
    _pools.release_dropped()
    return len(pool)


@pytest.mark.parametrize(
    ("size", "remover"), list(enumerate(["Fifo", "Lifo", "Uniform", "MinHeap", "Prioritized"], 1))
)
def test_only_the_steps_of_live_items_are_stored(serve, size, remover):
    pool, client = pool_of(size), serve(table(remover=remover, max_size=20))
    write_windows(client, 500, 5, step=lambda n: np.full(size, n, np.int16))
    assert pool.capacity <= 128
    steps = set()
    for _ in range(20):
        (sample,) = client.sample("t", emit_timesteps=False)
        numbers = sample.data[0][:, 0].tolist()
        assert numbers == list(range(numbers[0], numbers[0] + 5))
        steps.update(numbers)
        if len(steps) == 5:
            at_first = stored(pool)
        client.mutate_priorities("t", deletes=[sample.info.key])
    assert (at_first, stored(pool)) == (len(steps), 0)


@pytest.mark.parametrize("how", ["reset", "sample", "drop"])
def test_tables_share_steps_and_the_last_item_frees_the_columns(how):
    pool = pool_of(50_000)
    server = local.Server([table(name=name, max_times_sampled=1) for name in "ab"])
    client = server.localhost_client()
    for number in range(10):
        client.insert(np.full(50_000, number, np.int16), {"a": 1, "b": 1})
    assert stored(pool) == 10
    client.reset("a")
    assert stored(pool) == 10
    if how == "reset":
        client.reset("b")
    elif how == "sample":
        assert len(take(client, 10, "b")) == 10
    else:
        del server
        gc.collect()
    assert (stored(pool), pool.capacity) == (0, 1)


def test_no_memory_is_shared_with_the_caller(serve):
    client, step = serve(table()), np.zeros(2)
    writer = client.trajectory_writer(1)
    writer.append(step)
    step += 1
    writer.history[-1].numpy()[:] = 2
    writer.create_item("t", 1, writer.history[-1])
    next(client.sample("t", emit_timesteps=False)).data[0][:] = 3
    assert take(client) == [[0, 0]]


Pair = collections.namedtuple("Pair", "b a")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"x": 1.0, "y": 1}, "'x' is float64.* but was int64"),
        ({"x": 1, "y": {"z": 1}}, "at 'y'"),
        ({"x": 1, "y": object()}, "at 'y'.* cannot be a tensor"),
        ({"x": 1, "y": 2**70}, "at 'y'"),
        (Pair(1, 2), "at the root"),
    ],
)
def test_a_refused_step_changes_nothing(serve, step, message):
    client = serve(table())
    writer = client.trajectory_writer(3)
    writer.append({"x": 1, "y": 2})
    with pytest.raises(ValueError, match=message):
        writer.append(step)
    writer.append({"y": 4, "x": 3})
    writer.create_item("t", 1, writer.history["x"][:])
    assert take(client) == [[1, 3]]


def test_steps_are_matched_by_key_and_items_are_in_the_order_of_dm_tree(serve):
    client = serve(table())
    writer = client.trajectory_writer(2)
    writer.append(collections.OrderedDict(b=1, a=2))
    writer.append(collections.OrderedDict(b=3, c=4))
    writer.history.clear()
    history = writer.history
    writer.create_item("t", 1, collections.OrderedDict(z=history["b"][:], y=history["c"][-1]))
    (sample,) = client.sample("t", emit_timesteps=False)
    assert [column.tolist() for column in sample.data] == [4, [1, 3]]


def test_probabilities_stay_exact_after_a_huge_priority(serve):
    client = serve(table(sampler="Prioritized"))
    client.insert(0, {"t": 1e40})
    key = next(client.sample("t"))[0].info.key
    for _ in range(40):
        client.insert(1, {"t": 0.1})
    with pytest.raises(ValueError, match="negative"):
        client.mutate_priorities("t", {key: -1.0}, [key])
    client.mutate_priorities("t", {key: 0.0})
    info, (data,) = sample_batch(client.server_address, "t", 200)
    assert data.tolist() == [[1]] * 200
    np.testing.assert_allclose(info.probability, 1 / 40, rtol=1e-9)


def test_a_batch_is_stacked_across_writers_and_refuses_other_shapes(serve):
    client = serve(local.Table.queue("t", 10))
    write_windows(client, 3)
    with client.trajectory_writer(2) as writer:
        writer.append({"x": 7, "extra": 0.5})
        writer.append({"x": 8})
        writer.create_item("t", 1, writer.history["x"][:])
    write_windows(client, 2)
    write_windows(client, 3, 3)
    info, (data,) = sample_batch(client.server_address, "t", 3)
    assert (data.tolist(), info.table_size.tolist()) == ([[0, 1], [1, 2], [7, 8]], [5, 4, 3])
    with pytest.raises(ValueError, match=r"int64\[2\] and int64\[3\]"):
        sample_batch(client.server_address, "t", 2)
    assert take(client) == [[0, 1, 2]]
