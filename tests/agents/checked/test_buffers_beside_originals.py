import collections
import copy
import random
import tracemalloc

import gin
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.replay_buffers import py_hashed_replay_buffer, table
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.specs import ArraySpec
from tf_agents.trajectories import PolicyStep, time_step, trajectory

from tests.agents.checked.test_buffers import ORIGINALS, OURS, SPEC, batch, both
from tests.support import S, assert_same
from tfspecs import SpecError, agents, nest

PY_CLASSES = (PyUniformReplayBuffer, agents.PyUniformReplayBuffer)
TF_CLASSES = (TFUniformReplayBuffer, agents.TFUniformReplayBuffer)
OwnStep = collections.namedtuple("OwnStep", trajectory.Trajectory._fields)
SAMPLES = [(), (3,), (None, 2), (3, 2), (3, 2, False), (None, 2, False)]


def trajectory_spec():
    steps = time_step.time_step_spec(ArraySpec((2, 3), np.float32))
    return trajectory.from_transition(steps, PolicyStep(ArraySpec((), np.int64)), steps)


def helpers_items(rng):
    """Batches of one, as TF-Agents' helpers and its users build them."""
    seen = rng.random((1, 2, 3), np.float32)
    action, reward = rng.integers(9, size=1), rng.random(1, np.float32)
    steps = [
        time_step.restart(seen, batch_size=1),
        time_step.transition(seen + 1, reward, 0.5),
        time_step.transition(seen + 2, reward, [0.25]),
        time_step.truncation(seen + 3, reward),
        time_step.termination(seen + 4, reward),
    ]
    items = [trajectory.from_transition(a, PolicyStep(action), b) for a, b in zip(steps, steps[1:])]
    for build in (trajectory.first, trajectory.mid, trajectory.last, trajectory.boundary):
        items.append(build(seen, action, (), reward, reward))
    item = items[-1]
    return [
        *items,
        OwnStep(*item),
        item._replace(reward=0.5, action=3),
        item._replace(reward=[0.5], action=[3], policy_info={}),
        item._replace(reward=reward[None], action=action.astype(np.int8)),
        item._replace(observation=tf.constant(seen)),
    ]


def with_hooks(base):
    class Halved(base):
        def __init__(self, *args):
            self.calls = collections.deque()
            super().__init__(*args)

        def _encoded_data_spec(self):
            return {"half": self._data_spec._replace(observation=ArraySpec((6,), np.float16))}

        def _encode(self, item):
            self.calls.append(("encode", int(self._np_state.item_count), int(item.action)))
            return {"half": self.data_spec._make(item)._replace(observation=np.ravel(item[1]))}

        def _decode(self, item):
            observation = item["half"].observation.reshape(2, 3).astype(np.float32)
            return item["half"]._replace(observation=observation)

        def _on_delete(self, item):
            self.calls.append(("delete", item["half"].observation.tolist()))

    return Halved


def with_get_next(base):
    class Doubled(base):
        def _get_next(self, *args, **kwargs):
            return tf.nest.map_structure(lambda x: x + x, super()._get_next(*args, **kwargs))

    return Doubled


def as_lists(items):
    return [
        (path, np.asarray(leaf).dtype, np.asarray(leaf).tolist())
        for path, leaf in nest.flatten_with_tuple_paths(items)
    ]


@pytest.mark.parametrize("subclass", [lambda base: base, with_hooks, with_get_next])
@pytest.mark.parametrize("seed", range(2))
def test_the_python_buffer_gives_the_originals_results(subclass, seed):
    def run(base):
        buffer, results = subclass(base)(trajectory_spec(), 5 + seed), []
        np.random.seed(seed)
        for index, item in enumerate(helpers_items(np.random.default_rng(seed))):
            if subclass is with_hooks and isinstance(item.action, list):
                continue
            if index == 4:
                buffer.clear()
            buffer.add_batch(item)
            results.append(buffer.size)
            if buffer.size > 1:
                # The original's samples are views, which later items overwrite.
                results += [copy.deepcopy(buffer.get_next(*args)) for args in SAMPLES]
        for args in SAMPLES[:4]:
            np.random.seed(seed)
            results.append(next(iter(buffer.as_dataset(*args))))
        return [*as_lists(results), *getattr(buffer, "calls", ())]

    assert run(PY_CLASSES[1]) == run(PY_CLASSES[0])


def test_loose_batches_are_still_checked():
    buffer = agents.PyUniformReplayBuffer(time_step.time_step_spec(ArraySpec((), np.int32)), 1e3)
    steps = time_step.transition(np.int32([1, 2]), np.float32([3, 4]), 0.5)
    buffer.add_batch(steps)
    assert buffer.gather_all().discount.tolist() == [[0.5], [0.5]] and buffer.capacity == 1000
    one = time_step.transition(np.int32([1]), np.float32([3]), 0.5)
    for wrong in (steps._replace(reward=1.0), one._replace(observation=0.5)):
        with pytest.raises(SpecError):
            buffer.add_batch(wrong)


def test_the_hashed_buffer_on_ours_takes_batches_and_keeps_no_array_of_the_callers(tmp_path):
    class Hashed(py_hashed_replay_buffer.PyHashedReplayBuffer, agents.PyUniformReplayBuffer):
        pass

    buffer, restored = (Hashed(trajectory_spec(), 4) for _ in range(2))
    seen, ones = np.zeros((2, 2, 3), np.float32), np.ones(2, np.float32)
    for step in range(5):
        seen[0], seen[1] = step, 10 + step
        buffer.add_batch(trajectory.mid(seen, np.arange(2), (), ones, ones))
    path = tf.train.Checkpoint(buffer=buffer).write(str(tmp_path / "saved"))
    tf.train.Checkpoint(buffer=restored).read(path).assert_consumed()
    assert restored.gather_all().observation[..., 0, 0].tolist() == [[3, 4], [13, 14]]
    assert len(restored._frame_buffer) == 4


@pytest.mark.parametrize("seed", range(2))
def test_the_tf_buffer_gives_the_originals_results_and_calls_its_table(seed, tmp_path):
    def run(cls, counts_writes):
        writes = []

        class Counting(table.Table):
            def write(self, rows, values, slots=None):
                writes.append(rows.numpy().tolist())
                return super().write(rows, values, slots)

        rows, results = 1 + seed, []
        more = {"table_fn": Counting} if counts_writes else {}
        buffer = cls(nest.map_structure(lambda x: x, SPEC), rows, 3, **more)
        for step in range(5):
            results += [buffer.add_batch(batch(step, rows)) is None, buffer.num_frames()]
        path = tf.train.Checkpoint(buffer=buffer).write(str(tmp_path / "saved"))
        buffer.clear()
        tf.train.Checkpoint(buffer=buffer).read(path).assert_consumed()
        tf.random.set_seed(seed)
        results += [buffer.gather_all(), *(buffer.get_next(*args) for args in SAMPLES)]
        return as_lists(results), writes

    for counts_writes in (False, True):
        assert run(TF_CLASSES[1], counts_writes) == run(TF_CLASSES[0], counts_writes)


def test_a_tf_buffer_of_scalars_takes_an_unbatched_item_for_its_one_environment():
    buffers = [cls((S([]), S([], tf.int32)), 1, 3) for cls in TF_CLASSES]
    for buffer in buffers:
        buffer.add_batch((1.5, tf.constant(2)))
    assert_same(*(buffer.gather_all() for buffer in buffers))
    with pytest.raises(SpecError):
        agents.TFUniformReplayBuffer(S([]), 2, 3).add_batch(1.5)


def test_gin_binds_every_argument():
    with gin.unlock_config(), gin.config_scope("buffers"):
        for name, value in {"data_spec": S([2]), "batch_size": 2, "max_length": 3}.items():
            gin.bind_parameter(f"buffers/TFUniformReplayBuffer.{name}", value)
        buffers = [cls() for cls in TF_CLASSES]
    for buffer in buffers:
        buffer.add_batch(np.ones((2, 2), np.float32))
    assert_same(*(buffer.gather_all() for buffer in buffers))
    assert buffers[1].capacity == 6


def test_a_saved_and_copied_tf_buffer_keeps_its_items(tmp_path):
    buffer = agents.TFUniformReplayBuffer(S([]), 1, 3)
    buffer.add(1.0)
    tf.train.Checkpoint(buffer=buffer).write(str(tmp_path / "saved"))
    twin = copy.deepcopy(buffer)
    twin.add(2.0)
    assert [x.gather_all().numpy().tolist() for x in (buffer, twin)] == [[[1]], [[1, 2]]]


def single_pass(buffer, *args):
    dataset = buffer.as_dataset(*args, single_deterministic_pass=True)
    items = [item[0] if isinstance(item, tuple) else item for item in dataset]
    return [(100 * x["env"].numpy() + x["obs"]["step"].numpy()).tolist() for x in items]


@pytest.mark.parametrize("args", [(), (2,), (None, 3), (2, 2), (5, 3)])
def test_a_single_pass_is_the_original_tf_buffers(args):
    buffers = [
        make(nest.map_structure(lambda x: x, SPEC), 3, 5) for make in (ORIGINALS["tf"], OURS["py"])
    ]
    for buffer in buffers:
        for step in range(4):
            buffer.add_batch(batch(step, 3))
    assert single_pass(buffers[1], *args) == single_pass(buffers[0], *args)


@both
def test_a_single_pass_keeps_environments_apart_after_wrapping_around(kind):
    buffer = OURS[kind](SPEC, 2, 3)
    for step in range(8):
        buffer.add_batch(batch(step, 2))
    assert single_pass(buffer, None, 3) == [[5, 6, 7], [105, 106, 107]]


def test_a_single_pass_visits_each_item_once_or_says_why_not():
    buffer, rng, added = agents.PyUniformReplayBuffer(SPEC, 17), random.Random(0), []
    for step in range(30):
        rows = rng.choice([2, 3, 3])
        buffer.add_batch(batch(step, rows))
        added += [100 * env + step for env in range(rows)]
    for args in ((2,), (None, 2)):
        assert sorted(np.concatenate(single_pass(buffer, *args))) == sorted(added[-17:])
    with pytest.raises(tf.errors.InvalidArgumentError, match="overwritten or cleared"):
        for _ in buffer.as_dataset(single_deterministic_pass=True):
            buffer.clear()


def test_work_does_not_grow_with_the_number_of_changes_of_batch_size():
    def allocated(capacity):
        buffer = agents.PyUniformReplayBuffer(S([]), capacity)
        batches = [np.zeros(rows, np.float32) for rows in (1, 2)]
        peaks = []
        for step in range(capacity + 20):
            if step >= capacity:
                tracemalloc.start()
            buffer.add_batch(batches[step % 2])
            if step >= capacity:
                buffer.get_next(64)
                peaks.append(tracemalloc.get_traced_memory()[1])
                tracemalloc.stop()
        return np.median(peaks)

    assert allocated(10_000) < 1.5 * allocated(100)
