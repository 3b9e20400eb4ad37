"""Cut and damaged files, and refused items."""

import gzip
import os
import zlib

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.records.support import STEP, A, example, numbers, step, write, write_raw, write_steps
from tfspecs import records
from tfspecs.records import _recovery


def read_until_error(paths):
    found = []
    with pytest.raises((tf.errors.OpError, ValueError)) as raised:
        for item in records.dataset(paths):
            found.append(int(item["n"]))
    return found, str(raised.value)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def test_a_cut_or_damaged_record_is_named(tmp_path):
    files = []
    for index in range(9):
        path = write_steps(tmp_path / f"s{index}", range(4))
        data = path.read_bytes()
        size = len(data) // 4
        place = 2 * size + [0, 5, 12, 30, size - 1, 0, 9, 30, size - 1][index]
        files.append((path, data[:place] if index < 5 else flipped(data, place)))
    for path, data in files:
        path.write_bytes(data)
    iterator = iter(records.dataset(tmp_path))
    for path, _ in files:
        assert [int(next(iterator)["n"]) for _ in range(2)] == [0, 1]
        with pytest.raises(tf.errors.OpError, match=f"{path}: record 2 is .*cut short"):
            next(iterator)
    assert numbers(records.dataset(tmp_path).ignore_errors()) == [0, 1] * 9


@pytest.mark.parametrize("is_closed", [True, False])
def test_a_cut_gzip_file_is_named_also_at_the_end_of_a_record(tmp_path, is_closed):
    path = tmp_path / "a.gz"
    with records.Writer(path, STEP) as writer:
        writer.write(step(0))
        writer.flush()
        size, unfinished = path.stat().st_size, (tmp_path / "a.gz.spec").read_bytes()
        writer.write(step(1))
    if not is_closed:
        (tmp_path / "a.gz.spec").write_bytes(unfinished)
    data = path.read_bytes()
    for cut in (size - 10, size + 5):
        path.write_bytes(data[:cut])
        found, message = read_until_error(path)
        assert found == [0]
        assert f"{path}: record 1 is cut short" in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "is missing: the file is cut short, as 2 records were written"),
        (lambda data: data[:7], "is cut short"),
        (lambda data: b"pos,vel\n1,2\n3,4\n", "is damaged, or this is not a TFRecord file"),
        (zlib.compress, "cannot be read: the file looks like ZLIB"),
        (lambda data: gzip.compress(gzip.compress(data)), "cannot be read: .* compressed twice"),
        (lambda data: gzip.compress(data)[:15], "is cut short"),
    ],
)
def test_a_file_that_does_not_start_with_a_record(tmp_path, change, cause):
    path = write_steps(tmp_path / "a", range(2))
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path}: record 0 {cause}"):
        records.dataset(path)


def test_compression_goes_by_the_contents(tmp_path):
    plain = write_steps(tmp_path / "a.gz", [0], compression="")
    packed = write_steps(tmp_path / "b", [1])
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    assert numbers(records.dataset([plain, packed])) == [0, 1]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b"no example", "record 1 is not a tf.train.Example"),
        (b"\nan entry of a log", "record 1 is not a tf.train.Example"),
        (b"\n\x03\xff\xfe\xfd", "record 1 is not a tf.train.Example"),
        (example(n=[1], x=[b"\xff" * 200])[:-1], "record 1 is not a tf.train.Example"),
        (example(n=[1], x=[bytes(8)]), r"record 1: x does not fit its spec, float64 [3]"),
        (example(n=[1]), "record 1, Feature: x"),
        (example(n=[1, 2], x=[bytes(24)]), "record 1, Key: n"),
    ],
)
def test_a_whole_record_with_other_contents_is_named(tmp_path, record, cause):
    path = write_steps(tmp_path / "a", [])
    write_raw(path, [example(n=[0], x=[bytes(24)]), record])
    assert f"{path}: {cause}" in read_until_error(path)[1]


def test_joined_gzip_files_are_named_as_a_cause(tmp_path):
    path = write_steps(tmp_path / "a.gz", [0])
    path.write_bytes(path.read_bytes() * 2)
    assert "several GZIP files were joined" in read_until_error(path)[1]


@pytest.mark.parametrize("shape", [None, (4, 4, 3)])
def test_an_image_that_does_not_fit_is_named(tmp_path, shape):
    def jpeg(shape):
        return tf.io.encode_jpeg(np.zeros(shape, np.uint8)).numpy() if shape else b"a"

    path = write_raw(tmp_path / "a", [example(i=[jpeg(own)]) for own in ((8, 8, 3), shape)])
    with pytest.raises(tf.errors.OpError, match="a: record 1: i does not fit its spec"):
        list(records.dataset(path, {"i": A([8, 8, 3], np.uint8)}))


def test_a_directory_skips_no_records_that_have_lost_their_spec(tmp_path):
    write_steps(tmp_path / "a", [0])
    write_steps(tmp_path / "b.gz", [1])
    (tmp_path / "b.gz.spec").unlink()
    write_raw(tmp_path / "events", [tf.compat.v1.Event(wall_time=1.0).SerializeToString()])
    with pytest.raises(FileNotFoundError, match="b.gz.spec, is missing"):
        records.dataset(tmp_path)
    assert numbers(records.dataset(tmp_path, STEP)) == [0, 1]


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_directory_skips_no_file_that_is_cut_in_its_first_record(tmp_path, compression):
    record = example(n=[1], noise=[np.random.default_rng(0).bytes(500)])
    write_raw(tmp_path / "a", [record], compression)
    cut = write_raw(tmp_path / "b", [record], compression)
    cut.write_bytes(cut.read_bytes()[:-100])
    with pytest.raises(ValueError, match="b: record 0 is cut short"):
        records.dataset(tmp_path, {"n": STEP["n"]})


def test_a_file_that_has_gone_is_an_error(tmp_path):
    path = write_steps(tmp_path / "a", [0])
    dataset = records.dataset(path)
    path.unlink()
    with pytest.raises(tf.errors.NotFoundError, match=str(path)):
        list(dataset)


def test_a_later_version_is_refused(tmp_path):
    write_steps(tmp_path / "a", [0])
    spec = tmp_path / "a.spec"
    spec.write_text(spec.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(ValueError, match="a.spec: .*version is 2.*upgrade"):
        records.dataset(tmp_path / "a")


def test_a_refused_item_leaves_the_file_whole(tmp_path):
    specs = {**STEP, "z": A([1], object)}
    good = {**step(0), "z": np.array(["a"])}
    bad = {"n": 0.5, "x": np.zeros(4), "z": np.array([None]), "other": 1}
    with records.Writer(tmp_path / "a", specs) as writer:
        writer.write(good)
        for key, value in bad.items():
            with pytest.raises(tfspecs.SpecError, match=f"  {key} "):
                writer.write({**good, key: value})
        with pytest.raises(TypeError, match="write cannot run inside a graph: call writer"):
            tf.function(lambda n: writer.write({**good, "n": n}))(tf.constant(1, tf.int64))
        writer.write(dict(reversed({**good, "n": 1}.items())))
    with pytest.raises(ValueError, match="closed"):
        writer.write(good)
    assert numbers(records.dataset(tmp_path / "a")) == [0, 1]


@pytest.mark.parametrize(
    ("specs", "options", "message"),
    [
        ({"s": tf.SparseTensorSpec([2])}, {}, "s: a record cannot hold a sparse leaf"),
        ({"q": tf.TensorSpec([], tf.qint8)}, {}, "q: a record cannot hold qint8"),
        ({"r": tf.TensorSpec(None)}, {}, "r: a stored leaf needs a rank"),
        ({"in": {1: STEP, "1": STEP}}, {}, "in: a nest's keys must be sortable"),
        (STEP, {"compression": "zip"}, "compression is"),
        (STEP, {"mode": "r"}, "mode is"),
    ],
)
def test_refused_arguments_leave_the_old_file(tmp_path, specs, options, message):
    path = write_steps(tmp_path / "a", [0])
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises((TypeError, ValueError), match=message):
        records.Writer(path, specs, **{"mode": "w", **options})
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("specs", [STEP, {**STEP, "n": A([None], np.int64)}])
def test_a_record_with_other_contents_fails_alone(tmp_path, specs):
    rows = [example(n=[n], x=[bytes(24)]) for n in range(1100)]
    bad = {3: example(n=[3]), 500: example(n=[0.5], x=[bytes(24)]), 1099: b"\n\x03\n\xff\xff"}
    path = write_raw(tmp_path / "a", [bad.get(n, row) for n, row in enumerate(rows)])
    dataset = records.dataset(path, specs).map(lambda item: tf.reduce_sum(item["n"]))
    assert list(map(int, dataset.ignore_errors())) == [n for n in range(1100) if n not in bad]
    iterator = iter(dataset)
    assert [int(next(iterator)) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(tf.errors.OpError, match="a: record 3"):
        next(iterator)


def test_so_does_one_that_another_program_put_into_a_writers_file(tmp_path):
    path = write_steps(tmp_path / "a", range(5))
    rows = [row.numpy() for row in tf.data.TFRecordDataset(str(path))]
    write_raw(path, [*rows[:2], example(n=[2]), *rows[3:]])
    os.utime(f"{path}.spec", (0, 0))
    assert numbers(records.dataset(path).ignore_errors()) == [0, 1, 3, 4]


@pytest.mark.parametrize("count", [300, 12_000])
def test_a_gzip_file_gives_each_record_before_its_damage(tmp_path, monkeypatch, count):
    path, sound = tmp_path / "a.gz", write_steps(tmp_path / "b.gz", [99_999])
    with records.Writer(path, STEP) as writer:
        for n in range(count):
            writer.write(step(n))
            if n == count - 101:
                writer.flush()
                flushed = path.read_bytes()
    whole = path.read_bytes()

    def read():
        batches = records.dataset([sound, path, sound]).ignore_errors().batch(count + 2)
        return next(iter(batches))["n"].numpy().tolist()

    for data, kept, is_error in [
        (flipped(whole, len(whole) - 8), count, True),
        (whole[: len(flushed) - 10] + b"\xff" + whole[len(flushed) - 9 :], count - 100, True),
        (whole[: len(flushed) - 5] + flushed[-5:], count - 100, True),
        (whole + bytes(512), count, False),
    ]:
        path.write_bytes(data)
        assert read() == [99_999, *range(kept), 99_999]
        if is_error:
            with pytest.raises(tf.errors.OpError, match=f"a.gz: record {kept} is cut short or"):
                list(records.dataset(path).batch(count))
        else:
            assert len(list(records.dataset(path).batch(count))) == 1
    assert b"PyFunc" not in records.dataset(path)._as_serialized_graph().numpy()
    monkeypatch.setattr(_recovery, "_SEARCHED_BYTES", 0)
    assert read() == [99_999, *range(count), 99_999]


@pytest.mark.parametrize(
    ("name", "data"),
    [("b.tfrecord", b"\x20\0"), ("b.tfrecord-00001-of-00002", b"?" * 99), ("b", b"\x1f\x8b\x08")],
)
def test_a_directory_skips_no_file_that_is_damaged_at_its_start(tmp_path, name, data):
    write_steps(tmp_path / "a", [0])
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=f"{name}: record 0 is"):
        records.dataset(tmp_path, STEP)


def test_a_spec_whose_records_have_gone_is_an_error(tmp_path):
    write_steps(tmp_path / "a", [0])
    (tmp_path / "build.spec").write_text("Name: something else")
    assert numbers(records.dataset(tmp_path)) == [0]
    write_steps(tmp_path / "b", [1]).unlink()
    for paths in (tmp_path, f"{tmp_path}/*"):
        with pytest.raises(FileNotFoundError, match="b is missing, and its spec says"):
            records.dataset(paths)


@pytest.mark.parametrize("name", [".b", "more/b"])
def test_records_that_a_directory_leaves_out_are_named(tmp_path, name):
    write_steps(tmp_path / "a", [0])
    write_steps(tmp_path / name, [1])
    with pytest.warns(UserWarning, match=f"{name} is not read"):
        assert numbers(records.dataset(tmp_path)) == [0]


def test_files_are_not_read_under_bounds_that_leave_out_theirs(tmp_path):
    def bounded(maximum):
        return {"n": tfspecs.BoundedArraySpec([], np.int64, 0, maximum)}

    small, large = (write(tmp_path / f"s{n}", bounded(n), [{"n": n}]) for n in (3, 5))
    for paths, specs in (([small, large], None), ([large, small], None), (tmp_path, bounded(4))):
        with pytest.raises(tfspecs.SpecError, match=r"s\d: n is stored with bounds from 0 to \d"):
            records.dataset(paths, specs)
    for specs in (bounded(5), {"n": STEP["n"]}):
        assert numbers(records.dataset(tmp_path, specs)) == [3, 5]
