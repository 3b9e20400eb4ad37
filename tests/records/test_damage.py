"""Cut and damaged files, refused items, and writers that do not close."""

import gzip
import itertools
import os
import resource
import signal
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.records.support import STEP, A, example, numbers, step, write_raw, write_steps
from tests.support import ROOT
from tfspecs import records
from tfspecs.formats._interface import read_records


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
    ],
)
def test_refused_arguments_leave_the_old_file(tmp_path, specs, options, message):
    path = write_steps(tmp_path / "a", [0])
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises((TypeError, ValueError), match=message):
        records.Writer(path, specs, **options)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_writer_that_was_replaced_changes_nothing(tmp_path):
    old = records.Writer(tmp_path / "a", A([], np.int32))
    old.write(5)
    write_steps(tmp_path / "a", [0, 1])
    old.close()
    assert numbers(records.dataset(tmp_path / "a")) == [0, 1]


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_a_write_that_fails_can_be_repeated(tmp_path, name):
    limits, path = resource.getrlimit(resource.RLIMIT_FSIZE), tmp_path / name
    with records.Writer(path, STEP) as writer:
        writer.write(step(0))
        writer.flush()
        flushed = path.read_bytes()
        writer.write(step(1))
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(flushed) + 5, limits[1]))
        try:
            with pytest.raises(OSError, match=str(path)):
                writer.flush()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert path.read_bytes() == flushed
    assert numbers(records.dataset(path)) == [0, 1]


def interrupt(call, handler, place):
    """Runs `handler` as a signal's would be run, after `call`'s `place`th call of C, if any."""
    places = itertools.count()

    def profile(frame, event, _):
        is_ours = frame.f_globals["__name__"].startswith("tfspecs.records")
        if event == "c_return" and is_ours and next(places) == place:
            handler()

    sys.setprofile(profile)
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(places) > place


@pytest.mark.parametrize("name", ["a", "a.gz"])
@pytest.mark.parametrize("handler_calls", [None, "flush", "close"])
def test_an_interrupted_flush_keeps_each_record_once(tmp_path, name, handler_calls):
    def contents(path):
        with path.open("rb") as file:
            return list(read_records(file, path))

    def handler():
        if handler_calls:
            getattr(writer, handler_calls)()
        if handler_calls != "flush":
            raise KeyboardInterrupt

    expected, path = contents(write_steps(tmp_path / "whole", [0, 1])), tmp_path / name
    for place in itertools.count():
        with records.Writer(path, STEP) as writer:
            writer.write(step(0))
            writer.flush()
            writer.write(step(1))
            was_interrupted = interrupt(writer.flush, handler, place)
        assert contents(path) == expected
        if not was_interrupted:
            break
    assert place > 3


def test_a_forked_process_cannot_write(tmp_path, monkeypatch):
    with records.Writer(tmp_path / "a", STEP) as writer, monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(RuntimeError, match="a: another process opened this writer"):
            writer.write(step(0))


KILLED = """
import os, signal, sys, numpy as np, tfspecs
spec = {"n": tfspecs.ArraySpec([], np.int64)}
writers = [tfspecs.records.Writer(path, spec) for path in sys.argv[1:]]
for writer in writers:
    for n in range(7):
        writer.write({"n": n})
        if n in (2, 4):
            writer.flush()
assert "tensorflow" not in sys.modules
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_writer_leaves_its_flushed_records(tmp_path):
    paths = [tmp_path / "a", tmp_path / "b.gz"]
    result = subprocess.run([sys.executable, "-c", KILLED, *paths], cwd=ROOT, timeout=60)
    assert result.returncode == -signal.SIGKILL
    assert numbers(records.dataset(paths)) == [*range(5), *range(5)]
    assert gzip.decompress(paths[1].read_bytes()) == paths[0].read_bytes()
