import collections
import copy
import random
import threading
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.replay_buffers import py_uniform_replay_buffer, tf_uniform_replay_buffer
from tf_agents.specs import ArraySpec

import tfspecs
from tests.support import S, assert_same
from tfspecs import Composite, SpecError, agents

SPEC = {"env": S([], tf.int32), "obs": {"step": S([], tf.int64), "x": S([3])}, "none": ()}
ORIGINALS = {
    "tf": tf_uniform_replay_buffer.TFUniformReplayBuffer,
    "py": lambda spec, rows, length: py_uniform_replay_buffer.PyUniformReplayBuffer(
        tfspecs.to_array_spec(spec), rows * length
    ),
}
OURS = {
    "tf": agents.TFUniformReplayBuffer,
    "py": lambda spec, rows, length, **more: agents.PyUniformReplayBuffer(
        spec, rows * length, **more
    ),
}
both = pytest.mark.parametrize("kind", OURS)


def batch(step, rows):
    observation = {"x": np.full((rows, 3), step, np.float32), "step": np.full(rows, step)}
    return {"obs": observation, "env": np.arange(rows, dtype=np.int32), "none": ()}


def windows(buffer, count, steps):
    """The distinct samples, each as a tuple of (environment, step) pairs."""
    items = buffer.get_next(count, steps)
    items = items[0] if isinstance(items, tuple) else items
    env, step = np.asarray(items["env"]), np.asarray(items["obs"]["step"])
    assert (np.asarray(items["obs"]["x"]) == step[..., None]).all()
    return collections.Counter(tuple(zip(*row)) for row in zip(env.tolist(), step.tolist()))


@both
@pytest.mark.parametrize("seed", range(6))
def test_against_a_list_through_wrap_around(kind, seed):
    rng = random.Random(seed)
    np.random.seed(seed)
    tf.random.set_seed(seed)
    rows, length = rng.randint(1, 3), rng.randint(3, 5)
    buffer, model, run = OURS[kind](SPEC, rows, length), [], 0
    capacity = rows * length
    for step in range(25):
        if kind == "py" and seed % 2 and rng.random() < 0.3:
            new = rng.choice([1, 2, 3, 20])
            rows, run = new, run + (new != rows)
        if step == 12:
            buffer.clear()
            model = []
        buffer.add_batch(batch(step, rows))
        model = [*model, *((run, env, step) for env in range(rows))][-capacity:]
        assert buffer.num_frames() == len(model)
        for steps in (1, 3):
            expected = {
                tuple((env, start + i) for i in range(steps))
                for stretch, env, start in model
                if (stretch, env, start + steps - 1) in model
            }
            if not expected:
                with pytest.raises((ValueError, tf.errors.InvalidArgumentError)):
                    buffer.get_next(1, steps)
                continue
            counts = windows(buffer, 3000, steps)
            assert set(counts) == expected and max(counts.values()) < 2 * min(counts.values())
        stored = buffer.gather_all()
        pairs = zip(
            *(
                np.asarray(leaf).T.ravel().tolist()
                for leaf in (stored["env"], stored["obs"]["step"])
            )
        )
        assert list(pairs) == [item[1:] for item in model]


WRONG = {
    "renamed": tfspecs.rename(batch(9, 2), "obs/x", "obs/y"),
    "missing": tfspecs.exclude(batch(9, 2), "env"),
    "extra": tfspecs.set_in(batch(9, 2), "obs/y", np.zeros(2)),
    "shape": tfspecs.set_in(batch(9, 2), "obs/x", np.ones((2, 1), np.float32)),
    "size": tfspecs.set_in(batch(9, 2), "obs/x", np.ones((1, 3), np.float32)),
    "unbatched": tfspecs.unbatch(batch(9, 1)),
    "fraction": tfspecs.set_in(batch(9, 2), "obs/step", np.full(2, 0.9)),
    "float64": tfspecs.set_in(batch(9, 2), "obs/x", tf.ones((2, 3), tf.float64)),
    "overflow": tfspecs.set_in(batch(9, 2), "env", np.full(2, 2**40)),
}


@both
@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_item_changes_nothing(kind, fault):
    buffer = OURS[kind](SPEC, 2, 2)
    for step in range(3):
        buffer.add_batch(batch(step, 2))
    before = buffer.gather_all()
    with pytest.raises(SpecError):
        buffer.add_batch(WRONG[fault])
    if kind == "tf":
        with pytest.raises((SpecError, tf.errors.InvalidArgumentError)):
            tf.function(buffer.add_batch)(WRONG[fault])
    assert_same(buffer.gather_all(), before)


def test_an_unknown_batch_size_is_checked_before_the_write():
    buffer = agents.TFUniformReplayBuffer(SPEC, 2, 4)
    add = tf.function(buffer.add_batch, [tfspecs.add_outer_dims(SPEC, [None])])
    add(batch(0, 2))
    for wrong in (WRONG["size"], batch(1, 3)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit"):
            add(wrong)
    with pytest.raises(SpecError, match="batch size is 1, where 2"):
        buffer.add_batch(batch(1, 1))
    assert buffer.num_frames() == 2


@both
def test_extra_keys_lossless_casts_and_single_items(kind):
    buffer = OURS[kind](Composite(SPEC), 1, 4, drop_extra_keys=True)
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="is empty"):
        buffer.get_next()
    buffer.add(
        {"env": np.int64(3), "obs": {"step": 1, "x": np.ones(3, np.float16), "y": None}, "none": ()}
    )
    buffer.add({"env": 4, "obs": {"step": 2, "x": tf.ones(3)}, "none": ()})
    assert np.asarray(buffer.gather_all()["env"]).tolist() == [[3, 4]]
    sample = next(iter(buffer.as_dataset(5, 2)))
    assert tfspecs.explain(sample[0] if kind == "tf" else sample, SPEC).outer_dims == (5, 2)


@both
def test_checkpoints_pass_both_ways(kind, tmp_path):
    makers = [ORIGINALS[kind], OURS[kind], ORIGINALS[kind], OURS[kind]]
    path = None
    for step, make in enumerate(makers):
        buffer = make(tfspecs.nest.map_structure(lambda spec: spec, SPEC), 1, 3)
        if path:
            tf.train.Checkpoint(buffer=buffer).read(path).assert_consumed()
        buffer.add_batch(batch(step, 1))
        path = tf.train.Checkpoint(buffer=buffer).write(str(tmp_path / str(step)))
    assert np.asarray(buffer.gather_all()["obs"]["step"]).tolist() == [[1, 2, 3]]


def test_a_copy_writes_to_itself():
    buffer = agents.TFUniformReplayBuffer(SPEC, 1, 4)
    buffer.add_batch(batch(0, 1))
    twin = copy.deepcopy(buffer)
    twin.add_batch(batch(1, 1))
    assert (buffer.num_frames(), twin.num_frames()) == (1, 2)


def test_a_checkpoint_keeps_the_environments_apart(tmp_path):
    first, second = (agents.PyUniformReplayBuffer(SPEC, 7) for _ in range(2))
    for step, rows in enumerate([1, 1, 2, 2, 2]):
        first.add_batch(batch(step, rows))
    second.add_batch(batch(0, 3))
    path = tf.train.Checkpoint(buffer=first).write(str(tmp_path / "c"))
    tf.train.Checkpoint(buffer=second).read(path).assert_consumed()
    assert set(windows(second, 500, 2)) == set(windows(first, 500, 2))
    smaller = agents.PyUniformReplayBuffer(SPEC, 3)
    with pytest.raises(ValueError, match="its capacity is 7, and the buffer's is 3"):
        tf.train.Checkpoint(buffer=smaller).read(path)


def test_the_shapes_of_samples_are_the_originals():
    buffers = [make["py"](SPEC, 1, 3) for make in (ORIGINALS, OURS)]
    for buffer in buffers:
        for _ in range(3):
            buffer.add_batch(batch(1, 1))
    for args in ((), (4,), (None, 2), (4, 2), (4, 2, False), (None, 2, False)):
        assert_same(buffers[1].get_next(*args), buffers[0].get_next(*args))
    buffers[1].get_next()["obs"]["x"][:] = 7
    assert (buffers[1].gather_all()["obs"]["x"] == 1).all()


def test_text_is_never_cut():
    specs = [ArraySpec((), dtype) for dtype in (np.str_, "S3", object)]
    buffer = agents.PyUniformReplayBuffer(specs, 4)
    buffer.add(["a", "abc", "a"])
    buffer.add(["longer", b"b", "longer"])
    with pytest.raises(SpecError, match="1 +dtype"):
        buffer.add(["c", "four", "c"])
    assert [leaf[0].tolist() for leaf in buffer.gather_all()] == [
        ["a", "longer"],
        [b"abc", b"b"],
        ["a", "longer"],
    ]


def test_one_thread_adds_while_another_samples():
    buffer = agents.PyUniformReplayBuffer(SPEC, 25)
    for step in range(2):
        buffer.add_batch(batch(step, 4))
    writer = threading.Thread(
        target=lambda: [buffer.add_batch(batch(i, 4)) for i in range(2, 5000)]
    )
    writer.start()
    for _ in range(300):
        assert all(second == (first[0], first[1] + 1) for first, second in windows(buffer, 32, 2))
    writer.join()


def test_memory_is_the_datas_size():
    spec, rows, length = {"x": S([20])}, 50, 400
    size, items = tfspecs.nbytes(spec) * rows * length, {"x": np.zeros((rows, 20), np.float32)}
    tracemalloc.start()
    buffer = OURS["py"](spec, rows, length)
    for _ in range(2 * length):
        buffer.add_batch(items)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size <= peak <= 1.1 * size
    *tables, _ = OURS["tf"](spec, rows, length).variables()
    assert sum(table.numpy().nbytes for table in tables) == size + 8 * rows * length
