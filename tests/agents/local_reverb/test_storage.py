"""A step is stored once, is never shared with the caller, and goes with its last item."""

import collections
import gc
import tracemalloc
import weakref

import numpy as np
import pytest

from tests.agents.local_reverb.support import local, table, take, write_windows
from tfspecs.agents.local_reverb import _leaves, _pools
from tfspecs.agents.local_reverb._client import sample_batch


def pools(subject):
    return list(subject.live.items().pools.values())


def frame_stack(number):
    stack = np.full((84, 84, 4), 87, np.uint8)
    for age in range(4):
        stack[(number - age) % 80, (number - age) // 80 % 80, age] = 236
    return stack


def noise(number):
    return np.random.default_rng(number).integers(0, 256, 20_000, np.uint8)


def bytes_kept(function):
    """The memory that `function` allocates and does not free."""
    tracemalloc.start()
    try:
        function()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("remover", ["Fifo", "Lifo", "Uniform", "MinHeap", "Prioritized"])
def test_only_the_steps_of_live_items_are_stored(serve, remover):
    subject = table(remover=remover, max_size=20)
    client = serve(subject)
    write_windows(client, 500, 5)
    (pool,) = pools(subject)
    assert pool.capacity <= 128
    at_first, steps = len(pool), set()
    for _ in range(20):
        (sample,) = client.sample("t", emit_timesteps=False)
        numbers = sample.data[0].tolist()
        assert numbers == list(range(numbers[0], numbers[0] + 5))
        steps.update(numbers)
        client.mutate_priorities("t", deletes=[sample.info.key])
    assert (at_first, len(pool)) == (len(steps), 0)


@pytest.mark.parametrize("how", ["reset", "sample", "drop"])
def test_the_last_item_frees_the_pool_without_a_collection(how):
    subject = table(max_size=200, max_times_sampled=1)
    server = local.Server([subject])
    client = server.localhost_client()
    write_windows(client, 200, 1)
    pool = weakref.ref(*pools(subject))
    if how == "reset":
        client.reset("t")
    elif how == "sample":
        assert len(take(client, 200)) == 200
    else:
        del server, subject
    assert pool() is None


def test_tables_share_large_values(serve):
    client, steps = serve(table(name="a"), table(name="b")), list(map(noise, range(50)))
    kept = bytes_kept(lambda: [client.insert(step, {"a": 1, "b": 1}) for step in steps])
    assert 50 * 20_000 < kept < 60 * 20_000
    client.reset("a")
    assert take(client, name="b") == [[steps[0].tolist()]]


def test_frame_stacks_take_less_memory_than_in_the_real_reverb(serve):
    client = serve(table(max_size=500))
    assert bytes_kept(lambda: write_windows(client, 500, step=frame_stack)) < 500 * 1500


def test_large_values_come_back_whether_or_not_they_compress(serve):
    steps = [noise(n) * (n % 3 > 0) for n in range(7)]
    steps[4] = np.repeat(steps[4], 2)[::2]  # It is not contiguous.
    client = serve(local.Table.queue("t", 9))
    write_windows(client, 7, step=steps.__getitem__)
    _, (data,) = sample_batch(client.server_address, "t", 6)
    np.testing.assert_array_equal(data, list(zip(steps, steps[1:])))


@pytest.mark.parametrize(("rows_are_free", "factor"), [(True, 2), (False, 1.25)])
def test_a_pool_grows_with_its_steps_and_not_with_max_size(
    serve, monkeypatch, rows_are_free, factor
):
    monkeypatch.setattr(_pools, "UNWRITTEN_ROWS_ARE_FREE", rows_are_free)
    subject = table(max_size=10**7)
    write_windows(serve(subject), 6000, 1, step=lambda n: np.zeros(4000, np.uint8))
    assert pools(subject)[0].capacity <= 6000 * factor + 4


def test_an_int_is_stored_as_int64_where_numpy_would_make_it_int32(monkeypatch):
    asarray = np.asarray
    with monkeypatch.context() as patch:  # As NumPy 1 does on Windows.
        patch.setattr(np, "asarray", lambda x: asarray(x, np.int32 if type(x) is int else None))
        dtypes = [_leaves.to_array(x).dtype for x in (3, True, np.int32(3), 2.0)]
    assert dtypes == [np.int64, bool, np.int32, np.float64]


def test_a_table_is_whole_after_it_could_not_grow(serve, monkeypatch):
    def refuse(column, count):
        raise MemoryError

    client = serve(local.Table.queue("t", 9))
    write_windows(client, 6, 1)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(_pools.Column, "grown", refuse)
        client.insert(7, {"t": 1})
    client.insert(8, {"t": 1})
    assert take(client, 7) == [[0], [1], [2], [3], [4], [5], [8]]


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
        ({"x": 1, "y": np.ma.array(9, mask=True)}, "at 'y'.* masked"),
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
