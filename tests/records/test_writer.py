"""A writer under restarts, kills, forks, signals and full disks."""

import contextlib
import gzip
import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.records.support import STEP, A, example, numbers, step, write_raw, write_steps
from tests.support import ROOT, python_output
from tfspecs import records
from tfspecs.formats._record_specs import read_note, spec_file_of
from tfspecs.formats._tfrecord import read_records

each_name = pytest.mark.parametrize("name", ["a", "a.gz"])


def stored(path):
    """The numbers of the steps in a file that is whole."""
    with path.open("rb") as file:
        found = [tf.train.Example.FromString(record) for record in read_records(file, path)]
    assert read_note(spec_file_of(path)).count in (None, len(found))
    return [record.features.feature["n"].int64_list.value[0] for record in found]


def contents(folder):
    return {file: file.read_bytes() for file in folder.iterdir()}


@each_name
def test_modes(tmp_path, name):
    path = write_steps(tmp_path / name, [0], mode="a")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=f'mode="a".*{name}'):
        records.Writer(path, STEP)
    assert contents(tmp_path) == before
    for added in ([1, 2], [], [3]):
        write_steps(path, added, mode="a")
    assert numbers(records.dataset(path)) == stored(path) == [0, 1, 2, 3]
    assert numbers(records.dataset(write_steps(path, [4], mode="w"))) == [4]


def test_a_file_of_version_1_can_be_added_to(tmp_path):
    for file in (ROOT / "tests/data/records").glob("version1.*"):
        shutil.copy(file, tmp_path)
    path = tmp_path / "version1.tfrecord.gz"
    items = list(records.dataset(path))
    with records.Writer(path, tfspecs.load(path), "a") as writer:
        writer.write(items[0])
    assert repr(list(records.dataset(path))) == repr([*items, items[0]])


@each_name
def test_adding_goes_on_after_a_kill_at_any_byte(tmp_path, name):
    path = tmp_path / name
    with records.Writer(path, STEP) as writer:
        unclosed = spec_file_of(path).read_bytes()
        writer.write(step(0))
        writer.flush()
        flushed = path.read_bytes()
        writer.write(step(1))
    whole = path.read_bytes()
    torn = [whole[:cut] + flushed[cut:] for cut in range(len(flushed) - 10, len(whole) + 1)]
    for data in [*torn, flushed + bytes(5000), whole[:-20] + bytes(5000)]:
        path.write_bytes(data)
        spec_file_of(path).write_bytes(unclosed)
        assert stored(write_steps(path, [2], mode="a")) in ([0, 2], [0, 1, 2])
        assert data != whole or stored(path) == [0, 1, 2]
    assert numbers(records.dataset(path)) == stored(path)


def test_adding_keeps_the_files_compression(tmp_path):
    path = write_steps(tmp_path / "a", [0])
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert numbers(records.dataset(write_steps(path, [1], mode="a"))) == [0, 1]
    assert path.read_bytes().startswith(b"\x1f\x8b")


@each_name
@pytest.mark.parametrize("place", [0, 0.05, 0.5, 0.9])
def test_adding_drops_no_records_after_damage(tmp_path, name, place):
    path = write_steps(tmp_path / name, range(50))
    data = bytearray(path.read_bytes())
    data[int(len(data) * place)] ^= 0x55
    path.write_bytes(data)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="is damaged.*would drop what follows"):
        records.Writer(path, STEP, "a")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ({"n": STEP["n"]}, r"x is float64 \[3\] in the file, and missing in the spec"),
        ({**STEP, "n": A([], np.int32)}, "n is int64"),
        ({**STEP, "n": tfspecs.BoundedArraySpec([], np.int64, 0, 1)}, "n is stored with no bounds"),
    ],
)
def test_adding_refuses_another_spec(tmp_path, specs, message):
    path = write_steps(tmp_path / "a", [0])
    before = contents(tmp_path)
    with pytest.raises(tfspecs.SpecError, match=f"a: cannot add .*{message}"):
        records.Writer(path, specs, "a")
    assert contents(tmp_path) == before


def test_adding_refuses_the_files_of_other_programs(tmp_path):
    for file in (ROOT / "tests/data/records").glob("observer.*"):
        shutil.copy(file, tmp_path)
    with pytest.raises(ValueError, match="another program wrote it"):
        records.Writer(tmp_path / "observer.tfrecord", STEP, "a")
    with pytest.raises(FileNotFoundError, match="its spec is missing"):
        records.Writer(write_raw(tmp_path / "a", [example(n=[0])]), STEP, "a")


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_file_takes_one_writer_at_a_time(tmp_path, mode):
    with records.Writer(tmp_path / "a", STEP) as writer:
        writer.write(step(0))
        with pytest.raises(BlockingIOError, match="Another writer"):
            records.Writer(tmp_path / "a", STEP, mode)
    assert stored(tmp_path / "a") == [0]


def test_a_writer_that_is_dropped_closes(tmp_path):
    records.Writer(tmp_path / "a", STEP).write(step(0))
    assert stored(write_steps(tmp_path / "a", [1], mode="a")) == [0, 1]


@contextlib.contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@each_name
@pytest.mark.parametrize("then", ["close", "another writer"])
def test_a_full_disk_loses_nothing(tmp_path, name, then):
    path = tmp_path / name
    writer = records.Writer(path, STEP)
    writer.write(step(0))
    writer.flush()
    flushed = path.read_bytes()
    with files_of_at_most(len(flushed) + 5):
        writer.write(step(1))
        for call in (writer.flush, writer.close):
            with pytest.raises(OSError, match=str(path)):
                call()
    assert path.read_bytes() == flushed
    (writer if then == "close" else records.Writer(path, STEP, "a")).close()
    assert stored(path) == [0, 1]


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_writer_that_cannot_start_changes_nothing(tmp_path, mode):
    write_steps(tmp_path / "a", [0])
    before = contents(tmp_path)
    for name in ("a", "b"):
        with files_of_at_most(5), pytest.raises(OSError, match=f"{name}.spec"):
            records.Writer(tmp_path / name, STEP, mode)
    assert contents(tmp_path) == before


def interrupt(call, handler, place):
    """Runs `handler` as a signal's would be, at a line or C call of the output's code, if any."""
    places = itertools.count()

    def at_event(frame, event, _):
        if frame.f_globals.get("__name__") != "tfspecs.records._output":
            return None
        if event in ("line", "c_return") and next(places) == place:
            handler()
        return at_event

    tracer = sys.gettrace()
    sys.setprofile(at_event)
    sys.settrace(at_event)
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
        sys.settrace(tracer)
    return next(places) > place


@each_name
@pytest.mark.parametrize("outer", ["write", "flush", "close"])
@pytest.mark.parametrize("inner", ["write", "write flush", "write close", "flush raise", "raise"])
def test_a_signal_handler_keeps_each_record_once(tmp_path, monkeypatch, name, outer, inner):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)

    def run(word, number):
        if word == "raise":
            raise KeyboardInterrupt
        earlier = {*written}
        try:
            writer.write(step(number)) if word == "write" else getattr(writer, word)()
        except ValueError as error:
            assert "the writer is closed" in str(error)
            return
        if word == "write":
            written.append(number)
        else:
            assert earlier <= {*stored(path)}

    def handler():
        for word in inner.split():
            run(word, 3)

    for place in itertools.count():
        path, written = tmp_path / f"{place}{name}", []
        with records.Writer(path, STEP) as writer:
            for word, number in (("write", 0), ("flush", None), ("write", 1)):
                run(word, number)
            was_interrupted = interrupt(lambda: run(outer, 2), handler, place)
        assert sorted(stored(path)) in [sorted(written)] + [[0, 1, 2]] * ("raise" in inner)
        assert read_note(spec_file_of(path)).count is not None
        if not was_interrupted:
            break
    assert place > 3


START = """
import multiprocessing, os, signal, sys, time, numpy as np, tfspecs
from tfspecs.records import Writer
spec = {"n": tfspecs.ArraySpec([], np.int64)}
"""
KILLED = """
writers = [Writer(path, spec) for path in sys.argv[1:]]
sizes = list(map(os.path.getsize, sys.argv[1:]))
for writer in writers:
    writer.write({"n": 0})
while any(os.path.getsize(path) == size for path, size in zip(sys.argv[1:], sizes)):
    time.sleep(0.01)
assert "tensorflow" not in sys.modules
if not os.fork():  # This child outlives the writer.
    print(flush=True)
    sys.stdin.read()
    sys.exit()
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_writer_leaves_the_records_that_it_never_flushed(tmp_path):
    paths, specs = [tmp_path / "a", tmp_path / "b.gz"], {"n": STEP["n"]}
    command, pipe = [sys.executable, "-c", START + KILLED, *paths], subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe) as process:
        assert process.wait(60) == -signal.SIGKILL and process.stdout.readline()
        with pytest.warns(UserWarning, match="a and 1 more: the writer did not close"):
            assert numbers(records.dataset(paths)) == [0, 0]
        assert gzip.decompress(paths[1].read_bytes()) == paths[0].read_bytes()
        with records.Writer(paths[1], specs, "a") as writer:
            writer.write({"n": 1})
    assert stored(paths[1]) == [0, 1]


WORKERS = """
def start(path):
    global writer
    writer = Writer(path, spec)

def record(n):
    writer.write({"n": n})

def whole(path):
    start(path)
    record(0)

def inherited():
    try:
        record(9)
    except RuntimeError as error:
        print(error)

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with context.Pool(1, start, ["pool.gz"]) as pool:
        pool.map(record, range(3))
    process = context.Process(target=whole, args=["process"])
    process.start()
    process.join()
    whole("parent")
    if not os.fork():
        sys.exit(inherited())
    os.wait()
    record(1)
"""


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_each_process_keeps_its_own_records(tmp_path, method):
    (tmp_path / "workers.py").write_text(START + WORKERS)
    output = python_output("workers.py", method, cwd=tmp_path)
    assert "parent: another process opened this writer" in output
    found = [stored(tmp_path / name) for name in ("pool.gz", "process", "parent")]
    assert found == [[0, 1, 2], [0], [0, 1]]
    assert read_note(tmp_path / "process.spec").count == 1


@pytest.mark.parametrize("permissions", [0o600, 0o666])
def test_a_replaced_file_keeps_its_permissions(tmp_path, permissions):
    path = write_steps(tmp_path / "a", range(2))
    path.chmod(permissions)
    records.Writer(path, STEP, mode="w").close()
    assert path.stat().st_mode & 0o777 == permissions
