"""Both uniform buffers store and draw what stock TF-Agents does."""

import collections
import copy
import gc
import itertools
import weakref
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.replay_buffers import table
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.specs import ArraySpec

from tests.agents.fast_paths.both_sides import attempt, same_on_both_sides
from tfspecs.agents import installed
from tfspecs.agents.fast_paths import _tf_uniform_buffer

Item = collections.namedtuple("Item", "number parts")
REQUESTS = list(itertools.product([None, 1, 5], [None, 1, 3], [True, False]))


@pytest.fixture(autouse=True)
def _trace_early(monkeypatch):
    monkeypatch.setattr(_tf_uniform_buffer, "ADDS_BEFORE_TRACING", 1)


def spec(make):
    return Item(make([], np.int32), {"z": make([2], np.float32), "a": make([], np.bool_)})


def item(number, size=1, dtype=np.float32):
    parts = {"a": np.full(size, number % 2 == 0), "z": np.full((size, 2), number / 3, dtype)}
    return Item(np.arange(size, dtype=np.int32) + 10 * number, parts)


def py_buffer(cls=PyUniformReplayBuffer):
    np.random.seed(0)
    return cls(spec(ArraySpec), capacity=6)


def tf_buffer(size=2, cls=TFUniformReplayBuffer, **options):
    tf.random.set_seed(0)
    return cls(spec(tf.TensorSpec), size, max_length=4, **options)


def contents(buffer):
    return [variable.numpy() for variable in buffer.variables()]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_python_buffer_draws_the_same(dtype):
    def program():
        buffer = py_buffer()
        for number in range(15):
            yield buffer.add_batch(item(number, dtype=dtype)), buffer.size
            for request in REQUESTS:
                yield attempt(buffer.get_next, *request)
            if number == 10:
                buffer.clear()
        yield buffer.gather_all(), np.random.random()

    same_on_both_sides(program, exact=True)


def test_python_buffer_draws_the_same_from_many_items():
    def program():
        np.random.seed(1)
        buffer = PyUniformReplayBuffer(ArraySpec([], np.int64), capacity=700)
        for number in range(900):
            buffer.add_batch(np.array([number]))
        yield buffer.get_next(257, 2), buffer.get_next(3), np.random.random()
        yield next(iter(buffer.as_dataset(4, 2)))

    same_on_both_sides(program)


def test_python_buffer_after_a_checkpoint_and_bad_items(tmp_path):
    def program():
        first, buffer = py_buffer(), py_buffer()
        for number in range(4):
            first.add_batch(item(number))
        path = tf.train.Checkpoint(buffer=first).write(str(tmp_path / "buffer"))
        tf.train.Checkpoint(buffer=buffer).read(path)
        yield buffer.get_next(2, 2), buffer.size
        for given in (item(5), item(6, size=2), tf.nest.map_structure(tf.constant, item(7))):
            yield attempt(buffer.add_batch, given), buffer.size
        yield buffer.gather_all()

    same_on_both_sides(program, exact=True)


@pytest.mark.parametrize("name", ["_encode", "_decode", "_on_delete"])
def test_python_buffer_calls_an_override(name):
    def program():
        seen = []

        def note(_, value):
            seen.append(copy.deepcopy(value.number))
            return value

        buffer = py_buffer(type("Own", (PyUniformReplayBuffer,), {name: note}))
        for number in range(8):
            buffer.add_batch(item(number))
        yield buffer.get_next(2), seen

    assert same_on_both_sides(program)[0][1]


@pytest.mark.parametrize("size", [1, 3])
def test_tf_buffer_draws_the_same(size):
    def program():
        buffer = tf_buffer(size)
        yield attempt(buffer.get_next)
        for number in range(7):
            given = item(number, size)
            yield buffer.add_batch(tf.nest.map_structure(tf.constant, given))
            for request in REQUESTS if number in (1, 6) else [(4, 2)]:
                yield attempt(buffer.get_next, *request)
        yield contents(buffer), tf.random.uniform([])

    same_on_both_sides(program)


def test_tf_buffer_takes_and_refuses_the_same_items():
    good = item(1, 2)
    given = [good, good, good, item(2, 2, np.float64), item(3, 2, np.int64)]
    given += [good._replace(number=np.int64([2**33 + 1, 5])), good._replace(number=np.ones(2))]
    given += [tf.nest.map_structure(tf.constant, item(4, 2, np.float64)), item(5, 3), good.parts]
    given += [good._replace(number=tf.Variable([1, 2])), good._replace(number=[1, 2]), good]

    def program():
        buffer, taken = tf_buffer(), tf_buffer()
        for items in given:
            error = attempt(buffer.add_batch, items)
            if error is None:  # After an error, the original holds half a step.
                taken.add_batch(items)
            yield error, contents(taken)

    same_on_both_sides(program)


def test_tf_buffer_in_graphs_tapes_copies_and_checkpoints(tmp_path):
    def program():
        buffer = tf_buffer()
        for number in range(3):
            buffer.add_batch(item(number, 2))
        path = tf.train.Checkpoint(buffer=buffer).write(str(tmp_path / "buffer"))
        yield len(tf.train.list_variables(path))

        @tf.function
        def add(items):
            buffer.add_batch(items)

        add(item(3, 2))
        with tf.GradientTape():
            buffer.add_batch(item(4, 2))
        yield contents(buffer), next(iter(buffer.as_dataset(2, 2)))
        tf.train.Checkpoint(buffer=buffer).read(path)
        twin = copy.copy(buffer)
        twin._data_table = table.Table(buffer.data_spec, 8)
        for each in (buffer, twin, twin, twin, buffer):
            each.add_batch(item(5, 2))
        yield contents(buffer), contents(twin)

    same_on_both_sides(program)


def test_tf_buffer_calls_overrides_eagerly_and_converts_them_in_a_graph():
    def program():
        seen = []

        class Own(TFUniformReplayBuffer):
            def _get_rows_for_id(self, id_):
                if id_ > 1:
                    id_ = id_ - 1
                return super()._get_rows_for_id(id_)

        class Table(table.Table):
            def write(self, rows, values):
                seen.append(rows.numpy())
                return super().write(rows, values)

        own, with_table = tf_buffer(cls=Own), tf_buffer(table_fn=Table)
        for number in range(4):
            own.add_batch(item(number, 2))
            with_table.add_batch(item(number, 2))

        @tf.function
        def add(items):
            own.add_batch(items)

        add(item(9, 2))
        yield contents(own), seen

    same_on_both_sides(program)


def test_a_traced_write_runs_no_python_and_does_not_keep_its_buffer():
    with installed():
        buffer = tf_buffer()
        for number in range(3):
            buffer.add_batch(item(number, 2))
        with mock.patch.object(tf.compat.v1, "scatter_update", side_effect=AssertionError):
            buffer.add_batch(item(3, 2))
        assert buffer.num_frames() == 8
        dropped = weakref.ref(buffer), weakref.ref(buffer.variables()[0])
        del buffer
        gc.collect()
        assert [reference() for reference in dropped] == [None, None]


@pytest.mark.parametrize("environments", [1, 3])
def test_tf_buffer_gathers_all_while_empty_filling_and_wrapped(environments):
    def program():
        spec = {"x": tf.TensorSpec([2]), "name": tf.TensorSpec([], tf.string)}
        buffer = TFUniformReplayBuffer(spec, environments, max_length=3)
        for number in range(8):
            yield buffer.gather_all()
            rows = tf.range(environments, dtype=tf.float32) + 10 * number
            buffer.add_batch({"x": tf.stack([rows, -rows], 1), "name": tf.as_string(rows)})
        buffer.clear()
        yield buffer.gather_all()

    same_on_both_sides(program)
