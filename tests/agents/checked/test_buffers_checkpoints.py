import collections
import contextlib
import gc
import itertools
import pathlib
import runpy
import sys
import threading
import weakref

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.specs import ArraySpec

import tfspecs
from tests.agents.checked.test_buffers import ORIGINALS, OURS, SPEC, batch, both
from tests.support import S, assert_same
from tfspecs import agents, nest
from tfspecs.agents._buffers import _checkpoint_layout, _ring, _runs
from tfspecs.agents._checked import _py_buffer

DATA = pathlib.Path(__file__).parents[2] / "data" / "checkpoints"
WRITER = runpy.run_path(str(DATA / "write.py"))
Forward = collections.namedtuple("Forward", "pos vel")
Backward = collections.namedtuple("Backward", "vel pos")


def save(buffer, directory):
    return tf.train.Checkpoint(buffer=buffer).write(str(directory / "saved"))


def restore(buffer, path):
    return tf.train.Checkpoint(buffer=buffer).read(str(path))


def holding(make, spec, first=1, rows=1, length=4):
    """A buffer with one batch, whose leaves count up from `first` in flatten order."""
    buffer = make(nest.map_structure(lambda leaf: leaf, spec), rows, length)
    leaves = [
        np.full([rows, *leaf.shape], value, leaf.dtype.as_numpy_dtype)
        for value, leaf in enumerate(nest.flatten(spec), first)
    ]
    buffer.add_batch(nest.pack_sequence_as(spec, leaves))
    return buffer


def contents(buffer):
    return {
        "/".join(path): np.asarray(leaf).tolist()
        for path, leaf in nest.flatten_with_tuple_paths(buffer.gather_all())
    }


@pytest.mark.parametrize(
    "path", [f"{file.parent.name}/{file.stem}" for file in sorted(DATA.glob("*/*.index"))]
)
def test_stored_checkpoints_open_whole(path):
    name = path.partition("/")[2]
    restored, expected = WRITER["empty"](name), WRITER["filled"](name)
    restore(restored, DATA / path).assert_consumed()
    for _ in range(2):
        assert contents(restored) == contents(expected)
        passes = [
            [leaf.numpy().tolist() for item in dataset for leaf in nest.flatten(item)]
            for dataset in (
                buffer.as_dataset(None, 2, single_deterministic_pass=True)
                for buffer in (restored, expected)
            )
        ]
        assert passes[0] == passes[1]
        for buffer in (restored, expected):
            buffer.add_batch(WRITER["batch"](6, 2))


SAVED = {"a": {"pos": S([2]), "vel": S([2])}}
OTHERS = {
    "goal": {"a": {"goal": S([2]), **SAVED["a"]}},
    "vel|2 leaves": {"a": {"pos": S([2])}},
    "a/vel was saved as float32 .2.": {"a": {"pos": S([2]), "vel": S([3])}},
    "a/vel was saved as float32": {"a": {"pos": S([2]), "vel": S([2], tf.int32)}},
    "lacks a/speed, and it also has a/vel": {"a": {"pos": S([2]), "speed": S([2])}},
}


@both
@pytest.mark.parametrize("writers", [OURS, ORIGINALS], ids=["ours", "original"])
def test_a_checkpoint_of_another_spec_is_refused_and_changes_nothing(kind, writers, tmp_path):
    path = save(holding(writers[kind], SAVED), tmp_path)
    for message, spec in [*OTHERS.items(), ("capacity is 4", SAVED)]:
        if "speed" in message and (kind, writers) == ("py", ORIGINALS):
            continue  # It holds no paths.
        buffer = holding(OURS[kind], spec, 7, length=5 if spec is SAVED else 4)
        before = contents(buffer)
        with pytest.raises(ValueError, match=message):
            restore(buffer, path).expect_partial()
        assert contents(buffer) == before


def test_other_environments_and_a_later_version_are_refused(tmp_path, monkeypatch):
    path = save(holding(OURS["tf"], SAVED, rows=2, length=3), tmp_path)
    with pytest.raises(ValueError, match="its batch_size is 2"):
        restore(OURS["tf"](SAVED, 3, 2), path)
    monkeypatch.setattr(_checkpoint_layout, "VERSION", 1)
    with pytest.raises(ValueError, match="upgrade tfspecs"):
        restore(OURS["tf"](SAVED, 2, 3), path)


@both
def test_reordered_fields_keep_their_data(kind, tmp_path):
    path = save(holding(OURS[kind], {"a": Forward(S([]), S([]))}), tmp_path)
    buffer = OURS[kind]({"a": Backward(S([]), S([]))}, 1, 4)
    restore(buffer, path).assert_consumed()
    assert contents(buffer) == {"a/pos": [[1]], "a/vel": [[2]]}


@pytest.mark.parametrize("writers", [OURS, ORIGINALS], ids=["ours", "original"])
def test_the_names_of_slots_do_not_move_data(writers, tmp_path):
    def named(*names):
        return {"a": {key: tf.TensorSpec([], name=name) for key, name in zip("xy", names)}}

    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        source = writers["tf"](named("first", "second"), 1, 4)
        session.run(tf.compat.v1.global_variables_initializer())
        session.run(source.add_batch({"a": {"x": tf.ones([1]), "y": 2 * tf.ones([1])}}))
        path = save(source, tmp_path)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        buffer = OURS["tf"](named("second", "first"), 1, 4)
        restore(buffer, path).assert_consumed().run_restore_ops()
        assert session.run(buffer.gather_all()) == {"a": {"x": [[1]], "y": [[2]]}}


@both
def test_a_delayed_restore_is_checked_too(kind, tmp_path):
    path = save(holding(OURS[kind], SAVED), tmp_path)
    early, wrong = tf.train.Checkpoint(), tf.train.Checkpoint()
    status = early.read(path)
    early.buffer = OURS[kind](SAVED, 1, 4)
    status.assert_consumed()
    assert contents(early.buffer) == {"a/pos": [[[1, 1]]], "a/vel": [[[2, 2]]]}
    wrong.read(path).expect_partial()
    with pytest.raises(ValueError, match="goal"):
        wrong.buffer = OURS[kind](OTHERS["goal"], 1, 4)


@both
def test_a_buffer_as_the_root_restores_again_and_is_freed_at_once(kind, tmp_path):
    buffer = holding(OURS[kind], SAVED)
    path, before = tf.train.Checkpoint(buffer).write(str(tmp_path / "root")), contents(buffer)
    for _ in range(2):
        buffer.clear()
        tf.train.Checkpoint(buffer).read(path).assert_consumed()
        assert contents(buffer) == before
    buffer = holding(OURS[kind], SAVED)
    reference = weakref.ref(buffer)
    gc.disable()
    del buffer
    is_freed = reference() is None
    gc.enable()
    assert is_freed


def test_texts_of_any_length_are_saved_without_pickle(tmp_path):
    texts = [[b"\xff\0", "é\ud800\0"], [b"", "x" * 1000]]
    first, second = (agents.PyUniformReplayBuffer({"t": S([2], tf.string)}, 3) for _ in range(2))
    first.add_batch({"t": np.array(texts, object)})
    restore(second, save(first, tmp_path)).assert_consumed()
    assert contents(second) == {"t": [[text] for text in texts]}
    first.add({"t": np.array([{}, None], object)})
    with pytest.raises(ValueError, match="t: a checkpoint can hold str and bytes"):
        save(first, tmp_path)


@both
@pytest.mark.parametrize(
    "leaf", [S([None, 3]), S(None), tf.RaggedTensorSpec([2, None]), tf.SparseTensorSpec([2])]
)
def test_a_leaf_without_one_dense_shape_is_refused_by_path(kind, leaf):
    with pytest.raises(ValueError, match="a/b: a replay buffer stores dense leaves"):
        OURS[kind]({"a": {"b": leaf}}, 1, 4)


@contextlib.contextmanager
def adding_in_a_thread(buffer, clear_every=None):
    done, started = threading.Event(), threading.Event()

    def add():
        for step in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            if clear_every and step % clear_every == 0:
                buffer.clear()
            buffer.add_batch(batch(step, 2))
            started.set()

    thread, interval = threading.Thread(target=add), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    thread.start()
    try:
        assert started.wait(60)
        yield
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)


def assert_whole(buffer):
    stored = buffer.gather_all()
    step, x = np.asarray(stored["obs"]["step"]), np.asarray(stored["obs"]["x"])
    assert (x == step[..., None]).all() and (np.diff(step) == 1).all()


@both
@pytest.mark.parametrize("clear_every", [None, 7])
def test_saves_and_reads_see_one_moment_while_a_thread_adds(kind, clear_every, tmp_path):
    buffer, restored = (OURS[kind](SPEC, 2, 4) for _ in range(2))
    with adding_in_a_thread(buffer, clear_every):
        for _ in range(10):
            restore(restored, save(buffer, tmp_path)).assert_consumed()
            assert_whole(restored)
            assert_whole(buffer)


def interrupt(call, after):
    """Raises KeyboardInterrupt before the buffer's line number `after`. False if it has fewer."""
    files, lines = {module.__file__ for module in (_py_buffer, _ring, _runs)}, itertools.count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == after:
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename in files else None

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.parametrize("rows", [1, 2, 3, None])
def test_an_interrupt_at_any_line_leaves_the_state_before_or_after(rows):
    def change(buffer, items):
        return buffer.add_batch(items) if rows else buffer.clear()

    def state(buffer):
        found = contents(buffer), int(buffer.size)
        for step in (10, 11):
            buffer.add_batch(batch(step, 2))
        np.random.seed(0)
        return found, buffer.get_next(20, 2)["obs"]["step"].tolist()

    def full():
        buffer = agents.PyUniformReplayBuffer(SPEC, 7)
        for step in range(6):
            buffer.add_batch(batch(step, 2))
        return buffer

    changed = full()
    change(changed, batch(9, rows or 1))
    allowed, seen = [state(full()), state(changed)], set()
    for line in itertools.count():
        buffer, items = full(), batch(9, rows or 1)
        if not interrupt(lambda: change(buffer, items), line):  # noqa: B023
            break
        items["obs"]["x"][:] = -1
        seen.add(allowed.index(state(buffer)))
    assert seen == {0, 1}


@both
def test_nothing_that_goes_in_or_comes_out_shares_memory_with_the_storage(kind):
    buffer, block = OURS[kind]({"x": S([16])}, 1, 2), np.ones(64, np.float32)
    start = -block.ctypes.data % 64 // 4
    buffer.add_batch({"x": block[None, start : start + 16]})
    block[:] = 9
    datasets = [buffer.as_dataset(), buffer.as_dataset(single_deterministic_pass=True)]
    results = [buffer.get_next(), buffer.get_next(None, 1, False), buffer.gather_all()]
    results += [next(iter(dataset)) for dataset in datasets]
    arrays = [leaf for leaf in nest.flatten(results) if leaf.shape[-1:] == (16,)]
    for _ in range(2):
        buffer.add({"x": np.full(16, 5, np.float32)})
    assert len(arrays) == 5 and all((np.asarray(leaf) == 1).all() for leaf in arrays)
    for leaf in arrays if kind == "py" else []:
        if isinstance(leaf, np.ndarray):
            leaf[:] = 7
    assert (np.asarray(buffer.gather_all()["x"]) == 5).all()


def test_mutable_objects_are_copied_and_byte_order_is_no_part_of_a_value():
    spec = {"info": ArraySpec((), object), "x": ArraySpec((2,), np.float32)}
    buffer, info = agents.PyUniformReplayBuffer(spec, 2), {"lives": 3}
    buffer.add({"info": np.array(info, object), "x": np.array([1, 2], ">f4")})
    info["lives"] = 0
    buffer.get_next()["info"]["lives"] = 1
    assert contents(buffer) == {"info": [[{"lives": 3}]], "x": [[[1, 2]]]}
    assert_same(tfspecs.select(buffer.get_next(), "x"), {"x": np.float32([1, 2])})
