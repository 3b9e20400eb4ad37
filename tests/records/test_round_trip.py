"""What is written comes back, and other programs read it."""

import collections
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.records.support import (
    STEP,
    A,
    example,
    numbers,
    plain,
    step,
    write,
    write_raw,
    write_steps,
)
from tests.support import ROOT, Attrs, Point
from tfspecs import records

DTYPES = ["bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def random_bits(rng, shape, name):
    """Any bits, which start with a signalling NaN, a NaN with a payload and -0.0."""
    dtype = np.dtype(tf.as_dtype(name).as_numpy_dtype)
    size = int(np.prod(shape))
    data = rng.integers(0, 2 if name == "bool" else 256, size * dtype.itemsize, np.uint8)
    if "float" in name:
        bits = data.view(f"u{dtype.itemsize}")
        infinity, zero = np.array([np.inf, -0.0], dtype).view(bits.dtype)
        bits[:3] = np.array([infinity + bits.dtype.type(1), ~zero, zero])[:size]
    return data.view(dtype).reshape(shape)


@pytest.mark.parametrize("shape", [(), (2, 40), (0, 2), (None, 2)], ids=str)
def test_every_dtype_comes_back_bit_for_bit(tmp_path, shape):
    rng = np.random.default_rng(0)
    specs = {name: tf.TensorSpec(shape, name) for name in DTYPES}
    shapes = [[n if size is None else size for size in shape] for n in (3, 0, 30)]
    items = [{name: random_bits(rng, sizes, name)[()] for name in DTYPES} for sizes in shapes]
    dataset = records.dataset(write(tmp_path / "a", specs, items))
    assert dataset.element_spec == specs
    found = list(dataset)
    assert len(found) == len(items)
    for item, back in zip(items, found):
        for name in DTYPES:
            assert back[name].shape == item[name].shape
            assert back[name].numpy().tobytes() == item[name].tobytes(), name


def test_strings_keep_their_zero_bytes(tmp_path):
    specs = [tf.TensorSpec(shape, tf.string) for shape in ([], [2], [None], [0])]
    items = [
        [b"a\0\0", np.array([b"", b"\0\xff"], object), ["é\0", "x" * 300], []],
        ["", tf.constant([b"\0", b"b"]), [], []],
    ]
    for item in items:
        item[3] = np.zeros(0, object)
    assert [plain(item) for item in records.dataset(write(tmp_path / "a", specs, items))] == [
        (b"a\0\0", [b"", b"\0\xff"], ["é\0".encode(), b"x" * 300], []),
        (b"", [b"\0", b"b"], [], []),
    ]


def test_variable_and_ragged_leaves(tmp_path):
    specs = {
        "image": tf.TensorSpec([None, None, 2], tf.uint8),
        "hollow": tf.TensorSpec([None, 0]),
        "rows": tf.RaggedTensorSpec([None, None], tf.float64, 1),
        "pair": tf.RaggedTensorSpec([2, None, 2], tf.int64, 1, tf.int32),
        "deep": tf.RaggedTensorSpec([None, None, None], tf.string, 2),
        "even": tf.RaggedTensorSpec([None, 2], tf.float32, 1),
    }
    items = [
        {
            "image": np.arange(12, dtype=np.uint8).reshape(2, 3, 2),
            "hollow": np.zeros((4, 0), np.float32),
            "rows": tf.ragged.constant([[0.1], [], [0.2, 0.3]], tf.float64),
            "pair": [[[1, -2]], []],
            "deep": [[[b"a"], []], []],
            "even": [[1.0, 2.0]],
        },
        {
            "image": np.zeros((0, 5, 2), np.uint8),
            "hollow": np.zeros((0, 0), np.float32),
            "rows": [],
            "pair": np.ones((2, 1, 2), np.int64),
            "deep": [[]],
            "even": [],
        },
    ]
    path = write(tmp_path / "a", specs, items)
    assert tfspecs.load(path) == specs
    found = list(records.dataset(path))
    for item, back in zip(items, found):
        assert tfspecs.explain(back, specs, 0).ok
        assert plain(back) == {k: v if type(v) is list else plain(v) for k, v in item.items()}
    assert [back["image"].shape for back in found] == [(2, 3, 2), (0, 5, 2)]
    again = write(tmp_path / "b", specs, found)
    assert again.read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "nest",
    [
        0,
        {"a/b": 0, "a": {"b": 1}, "a/b#2": 2, "": 3, "\0 é:": 4, "\ud800": 5, "')\n": 6},
        {2: 0, 10: (1, 2), 3: ()},
        {(1, 2): 0, (0, 1): 1},
        collections.OrderedDict(z=0, a=Point(1, {"k": 2})),
        Attrs(0, {"k": 1}),
        tfspecs.Composite({"b": 0, "a": {"c": 1}}),
    ],
    ids=["leaf", "odd", "ints", "tuples", "ordered", "attrs", "composite"],
)
def test_any_keys_and_containers(tmp_path, nest):
    specs = tfspecs.spec_of(nest)
    path = write(tmp_path / "a", specs, [nest])
    (back,) = records.dataset(path, specs)
    assert plain(back) == nest
    (back,) = records.dataset(path)
    assert sorted(map(int, tfspecs.nest.flatten(back))) == sorted(tfspecs.nest.flatten(nest))


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_plain_tensorflow_reads_the_files(tmp_path, compression):
    specs = {"obs": {"pos": A([2], np.float32)}, "n": A([None], np.int64), "s": A([], object)}
    many = [*range(-30, 30), 2**63 - 1, -(2**63), 128, 2**14]
    items = [{"obs": {"pos": np.float32([1, 2])}, "n": n, "s": "hi"} for n in ([-1, 300], many)]
    path = write(tmp_path / "a", specs, items, compression=compression)
    raw = tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator()
    assert list(map(tf.train.Example.FromString, raw)) == [
        tf.train.Example.FromString(example(**{"obs/pos": [1.0, 2.0]}, n=item["n"], s=[b"hi"]))
        for item in items
    ]


def test_examples_of_other_programs_are_read_with_a_spec(tmp_path):
    specs = {"a": A([], np.uint8), "done": A([], bool), "x": A([None], np.float32)}
    rows = [example(a=[a], done=[1], x=[0.5] * a, other=[b""]) for a in (1, 2, 256)]
    path = write_raw(tmp_path / "a", rows[:2], "GZIP")
    assert plain(list(records.dataset(path, specs))[1]) == {"a": 2, "done": True, "x": [0.5, 0.5]}
    with pytest.raises(FileNotFoundError, match="a.spec, is missing.*pass specs"):
        records.dataset(path)
    with pytest.raises(tfspecs.SpecError, match="a: record 0: b: no such feature"):
        records.dataset(path, {"b": A([], np.int32)})
    with pytest.raises(tfspecs.SpecError, match="x: stored as a float_list"):
        records.dataset(path, {"x": A([1], np.float64)})
    with pytest.raises(tfspecs.SpecError, match="x: .* needs its sizes in a feature 'x:shape'"):
        records.dataset(path, {"x": A([None, None], np.float32)})
    with pytest.raises(tf.errors.OpError, match="record 2: a does not fit its spec, uint8"):
        list(records.dataset(write_raw(tmp_path / "b", rows), specs))


def test_shards_by_list_pattern_and_directory(tmp_path):
    folder = tmp_path / "run"
    first = write_steps(folder / "s0[x]", range(1500))
    write_steps(folder / "s1", [])
    write_steps(folder / "s2.gz", [])
    last = write_steps(folder / "s3.gz", [1500, 1501])
    assert last.read_bytes()[:2] == b"\x1f\x8b"
    (folder / "notes.txt").write_text("no records")
    for paths in (folder, f"{folder}/s*"):
        assert next(iter(records.dataset(paths).batch(2000)))["n"].numpy().tolist() == [
            *range(1502)
        ]
    assert numbers(records.dataset([last, str(first)]).take(3)) == [1500, 1501, 0]
    for paths in (tmp_path / "none", f"{folder}/t*", tmp_path):
        with pytest.raises(FileNotFoundError, match=tmp_path.name):
            records.dataset(paths)
    with pytest.raises(ValueError, match="empty"):
        records.dataset([])


@pytest.mark.parametrize("has_spec", [True, False])
def test_the_graph_calls_no_python_and_can_be_checkpointed(tmp_path, has_spec):
    path = write_steps(tmp_path / "a", range(5))
    if not has_spec:
        (tmp_path / "a.spec").unlink()
    dataset = records.dataset(path, STEP)
    assert b"PyFunc" not in dataset._as_serialized_graph().numpy()
    iterator = iter(dataset.repeat(2))
    next(iterator)
    checkpoint = tf.train.Checkpoint(iterator=iterator)
    saved = checkpoint.save(tmp_path / "checkpoint")
    rest = numbers(iterator)
    checkpoint.restore(saved)
    assert numbers(iterator) == rest == [1, 2, 3, 4, 0, 1, 2, 3, 4]


def test_a_spec_that_differs_is_refused_by_file_and_path(tmp_path):
    first = write_steps(tmp_path / "first", [0])
    with pytest.raises(tfspecs.SpecError, match=r"(?s)first: .*x: stored as float64 \[3\]"):
        records.dataset(first, {**STEP, "x": A([3], np.float32)})
    second = write(tmp_path / "second", {"n": STEP["n"]}, [{"n": 1}])
    with pytest.raises(tfspecs.SpecError, match=r"(?s)second, beside .*first: .*x: not in"):
        records.dataset([first, second])


def test_defaults_and_renames_join_old_and_new_files(tmp_path):
    specs = {
        "id": {"n": STEP["n"]},
        "x": STEP["x"],
        "gain": A([2], np.float32),
        "name": A([], object),
        "seen": A([None, None], np.int32),
        "rows": tf.RaggedTensorSpec([None, None], tf.int64, 1),
    }
    defaults = {"gain": 0.5, "name": "old", "seen": np.int32([[4, 5]]), "rows": [[1], []]}
    own = {"gain": np.float32([1, 2]), "name": "new", "seen": [[1]], "rows": [[2, 3]]}
    old = write_steps(tmp_path / "old", [0, 1])
    new = write(tmp_path / "new", specs, [{"id": {"n": 2}, "x": np.zeros(3), **own}])
    dataset = records.dataset([old, new], specs, defaults=defaults, renames={"n": "id/n"})
    assert dataset.element_spec == tfspecs.to_tensor_spec(specs)
    found = list(map(plain, dataset))
    assert [item["id"]["n"] for item in found] == [0, 1, 2]
    assert [[item[key] for key in own] for item in found[1:]] == [
        [[0.5, 0.5], b"old", [[4, 5]], [[1], []]],
        [[1, 2], b"new", [[1]], [[2, 3]]],
    ]
    with pytest.raises(tfspecs.SpecError, match="pass defaults=.* to records.dataset"):
        records.dataset(old, specs, renames={"n": "id/n"})


def test_defaults_and_renames_apply_to_a_file_without_a_spec(tmp_path):
    specs = {"id": {"n": STEP["n"]}, "a": STEP["n"], "k": STEP["n"], "cost": A([], np.float32)}
    changes = {"defaults": {"cost": 0.5, "k": 9}, "renames": {"old/id": "id", "b": "a"}}
    first = write_raw(tmp_path / "first", [example(**{"old/id/n": [1]}, b=[2], other=[0])])
    second = write_raw(tmp_path / "second", [example(**{"id/n": [3]}, a=[4], cost=[1.0])])
    assert list(map(plain, records.dataset([first, second], specs, **changes))) == [
        {"id": {"n": 1}, "a": 2, "k": 9, "cost": 0.5},
        {"id": {"n": 3}, "a": 4, "k": 9, "cost": 1.0},
    ]
    with pytest.raises(tfspecs.SpecError, match="(?s)first: .*id/n: not in the stored steps"):
        records.dataset(first, specs, defaults=changes["defaults"])
    late = write_raw(
        tmp_path / "late", [example(**{"id/n": [1]}, a=[0], **k) for k in ({}, {"k": [5]})]
    )
    with pytest.raises(tf.errors.OpError, match="late: record 1: k has a default"):
        list(records.dataset(late, specs, **changes))


def test_what_was_read_can_be_written_again(tmp_path):
    specs = {"a": [A([], np.int32), (A([None], np.int64), [A([2], np.float32)])]}
    path = write(tmp_path / "a", specs, [{"a": [1, ((2, 3), [np.float32([4, 5])])]}])
    assert write(tmp_path / "b", specs, records.dataset(path)).read_bytes() == path.read_bytes()
    episode = {"steps": records.dataset(path), "ends": [0]}
    stacked = {"steps": tfspecs.add_outer_dims(specs, [None]), "ends": [A([], np.int32)]}
    write(tmp_path / "c", stacked, [episode])


def test_an_observer_takes_a_batch_of_one_and_a_graph(tmp_path):
    specs = {"n": A([1], np.int64), "x": A([], np.float64), "s": A([], object)}
    item = {"n": np.int64([0]), "x": 0.1, "s": b"a\0"}
    batch = {"n": tf.constant([[1]], tf.int64), "x": np.array([0.1]), "s": tf.constant([b"a\0"])}
    with records.Writer(tmp_path / "a", specs) as writer:

        @tf.function
        def observe(n):
            writer({**item, "n": n})
            return writer({**batch, "n": n[None] + 1})

        writer(item)
        writer(batch)
        for n in (2, 4):
            observe(tf.constant([n], tf.int64))
        with pytest.raises(tfspecs.SpecError):
            writer(tf.nest.map_structure(lambda x: tf.concat([x, x], 0), batch))
    found = list(map(plain, records.dataset(tmp_path / "a")))
    assert found == [{**item, "n": [n]} for n in range(6)]


def test_paths_may_be_tensors_or_an_expanded_pattern(tmp_path):
    path = str(write_steps(tmp_path / "a", [0]))
    paths = [*tmp_path.iterdir(), tf.constant([path]), tf.data.Dataset.from_tensors(path)]
    assert numbers(records.dataset(paths)) == [0] * 3
    with pytest.raises(TypeError, match="a path cannot be a graph's tensor"):
        paths[-1].interleave(records.dataset)


def test_threads_share_a_writer(tmp_path):
    with records.Writer(tmp_path / "a.gz", STEP) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: (writer(step(n)), writer.flush()), range(100)))
    assert sorted(numbers(records.dataset(tmp_path / "a.gz"))) == list(range(100))


def test_version_1_still_opens():
    (item,) = records.dataset(ROOT / "tests/data/records/version1.tfrecord.gz")
    assert plain(item) == {
        "a/b": 2**64 - 1,
        "a": {"b": [0.5, -1.0]},
        "grid": [[1, 2, 3]],
        "rows": [[b"x\0"], []],
    }
