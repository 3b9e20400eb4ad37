"""Reverb's observers and `ReverbReplayBuffer`'s datasets beside the originals, on both Reverbs."""

import collections
import contextlib
import importlib
import importlib.machinery
import threading
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from tests.agents.fast_paths.both_sides import attempt, exactly
from tfspecs import agents
from tfspecs.agents import _patching

with agents.installed():
    from tf_agents.replay_buffers import reverb_replay_buffer, reverb_utils
    from tf_agents.trajectories import trajectory


def step(number, is_boundary=False):
    observation = collections.OrderedDict(z=np.full(3, number, np.float32), a=np.int64(number))
    kind = np.array(2 if is_boundary else 1, np.int32)
    one = np.float32(1)
    return trajectory.Trajectory(kind, observation, np.int32(number), (), kind, one, one)


SPEC = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), step(0))


@contextlib.contextmanager
def unpatched(**options):
    with agents.installed(**options):
        _patching.undo()
        yield


@pytest.fixture(params=[True, False], ids=["local", "real"])
def both(request):
    """Runs `program(reverb, serve)` without and with the patches, and requires the same result."""
    if not request.param and not importlib.machinery.PathFinder.find_spec("reverb"):
        pytest.skip("the real Reverb is not installed")

    def run(program):
        results = []
        for side in (unpatched, agents.installed):
            with side(local_reverb=request.param), contextlib.ExitStack() as stack:
                reverb = importlib.import_module("reverb")

                def serve(*tables, length=2, timeout=300, reverb=reverb, stack=stack):
                    server = reverb.Server(list(tables))
                    stack.callback(server.stop)
                    return reverb_replay_buffer.ReverbReplayBuffer(
                        SPEC,
                        tables[0].name,
                        length,
                        local_server=server,
                        rate_limiter_timeout_ms=timeout,
                    )

                results.append(program(reverb, serve))
        assert exactly(results[1]) == exactly(results[0])
        return results[1]

    return run


def write(buffer, numbers, tables="t", length=2, boundaries=(), **options):
    observer = reverb_utils.ReverbAddTrajectoryObserver(buffer.py_client, tables, length, **options)
    for number in numbers:
        observer(step(number, number in boundaries))
    observer.close()


def drain(buffer, table):
    count = buffer.py_client.server_info()[table].current_size
    samples = buffer.py_client.sample(table, count, emit_timesteps=False)
    return [(float(sample.info.priority), list(sample.data)) for sample in samples]


@pytest.mark.parametrize(
    "options",
    [
        {"length": 2},
        {"length": 3, "stride_length": 2, "priority": 2.5},
        {"length": 4, "pad_end_of_episodes": True, "tile_end_of_episodes": True},
    ],
)
def test_an_observer_writes_the_same_items(both, options):
    def program(reverb, serve):
        buffer = serve(reverb.Table.queue("t", 100), reverb.Table.queue("u", 100))
        write(buffer, range(14), ["t", "u"], boundaries=(5, 7), **options)
        return drain(buffer, "t"), drain(buffer, "u")

    first, second = both(program)
    assert len(first) == len(second) > 3


def test_an_observer_with_a_missing_leaf_a_mock_or_no_writer(both):
    def program(reverb, serve):
        client = serve(reverb.Table.queue("t", 100)).py_client
        observer = reverb_utils.ReverbTrajectorySequenceObserver(client, "t", 2)
        steps = [{"b": 1}, {"b": 2}, {"a": 3, "b": 3}, {"a": 4, "b": 4}, {"b": 5}, {"a": 6, "b": 6}]
        outcomes = [attempt(observer, each) for each in steps]
        with mock.patch.object(type(observer._writer), "create_item", autospec=True) as create:
            observer({"a": 7, "b": 7})
        observer.close()
        items = [list(sample.data) for sample in client.sample("t", 2, emit_timesteps=False)]
        return outcomes, create.call_count, items, attempt(observer, steps[0])

    outcomes, calls, *_ = both(program)
    assert (outcomes.count("ValueError"), calls) == (3, 1)


def uniform(reverb, sampler=None):
    sampler = sampler or reverb.selectors.Uniform()
    return reverb.Table("t", sampler, reverb.selectors.Fifo(), 100, reverb.rate_limiters.MinSize(1))


def test_batches_have_the_same_spec_info_and_distribution(both):
    def program(reverb, serve):
        buffer = serve(uniform(reverb, reverb.selectors.Prioritized(1.0)), timeout=-1)
        write(buffer, [0, 1], priority=1.0)
        write(buffer, [10, 11], priority=3.0)
        dataset = buffer.as_dataset(sample_batch_size=40, num_steps=2, num_parallel_calls=3)
        data, info = next(iter(dataset.prefetch(2).batch(50)))
        is_second = data.action.numpy() >= 10
        np.testing.assert_array_equal(data.action, is_second * 10 + [0, 1])
        np.testing.assert_array_equal(data.observation["z"][..., 2], data.observation["a"])
        np.testing.assert_array_equal(info.priority, np.where(is_second, 3, 1))
        np.testing.assert_allclose(info.probability, np.where(is_second, 0.75, 0.25))
        assert len(np.unique(info.key[is_second])) == 1
        assert np.unique(info.table_size) == [2]
        assert 0.68 < is_second.mean() < 0.82
        return repr(dataset.element_spec), dataset.options().deterministic

    both(program)


@pytest.mark.parametrize("in_order", [True, False])
def test_a_queue_gives_each_item_once_and_then_ends(both, in_order):
    def program(reverb, serve):
        buffer = serve(reverb.Table.queue("t", 100))
        write(buffer, range(23 if in_order else 21))
        dataset = buffer.as_dataset(4, single_deterministic_pass=in_order)
        numbers = [int(n) for data, _ in dataset for n in data.action[:, 0]]
        return numbers if in_order else sorted(numbers), buffer.num_frames()

    assert both(program) == (list(range(20)), 0)


def test_a_batch_waits_for_items_that_come_one_by_one(both):
    def program(reverb, serve):
        buffer = serve(reverb.Table.queue("t", 1), timeout=-1)
        writer = threading.Thread(target=write, args=(buffer, range(7)))
        writer.start()
        iterator = iter(buffer.as_dataset(3, single_deterministic_pass=True))
        batches = [next(iterator)[0].action[:, 0].numpy().tolist() for _ in range(2)]
        writer.join()
        return batches

    assert both(program) == [[0, 1, 2], [3, 4, 5]]


def test_other_arguments_and_wrong_ones(both):
    def program(reverb, serve):
        buffer = serve(uniform(reverb), length=4)
        write(buffer, [3] * 4, length=4)

        def first(buffer, *args, **kwargs):
            return next(iter(buffer.as_dataset(*args, **kwargs)))[0]

        too_short = serve(uniform(reverb), length=4)
        write(too_short, [3] * 2)
        return [
            first(buffer),
            first(buffer, 2, num_steps=2),
            first(buffer, 2, sequence_preprocess_fn=lambda data: data.action[0]),
            attempt(first, buffer, 2, num_steps=3),
            attempt(first, buffer, 2, num_parallel_calls=3),
            attempt(first, too_short, 2),
        ]

    assert both(program)[3:] == ["ValueError", "ValueError", "InvalidArgumentError"]
