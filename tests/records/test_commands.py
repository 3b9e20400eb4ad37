"""`tfspecs show` and `tfspecs check` on TFRecord files."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import sys
import termios

import numpy as np
import pytest

import tfspecs
from tests.records.support import STEP, A, example, write, write_raw, write_steps
from tests.support import ROOT
from tfspecs.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())


def test_show_counts_the_records(run):
    write_steps("s0", range(3))
    write_steps("s1.gz", range(2))
    status, out, err = run("show", "s*")
    assert (status, err) == (0, "")
    assert "x: float64 [3]" in out
    assert out.endswith("5 records in 2 files\n")
    files = json.loads(run("show", "--json", "s1.gz")[1])["files"]
    assert files == [{"path": "s1.gz", "records": 2, "compression": "GZIP"}]
    assert "record" not in run("show", "s0.spec")[1]
    assert "2 records" in run("show", ROOT / "tests/data/records/observer.tfrecord")[1]


@pytest.mark.parametrize("command", ["show", "check"])
def test_a_cut_file_is_bad_input(run, tmp_path, command):
    path = write_steps(tmp_path / "a", range(3))
    data = path.read_bytes()
    for cut, cause in ((3, "is cut short"), (len(data) // 3, "is missing")):
        path.write_bytes(data[:-cut])
        status, _, err = run(command, "a")
        assert status == 2
        assert f"a: record 2 {cause}" in err


def test_check_names_the_first_record_with_each_fault(run):
    write_steps("s0", range(5))
    write_steps("s1", range(1100))
    assert run("check", "s0")[:2] == (
        0,
        "the value matches the spec's 2 leaves\n5 records in 1 file\n",
    )
    tfspecs.save({"n": tfspecs.BoundedArraySpec([], np.int64, 0, 1050), "y": STEP["x"]}, "a.json")
    status, out, _ = run("check", "--json", "a.json", "s0", "s1")
    faults = [(f["path"], f["kind"], f["hint"].split(":")[0]) for f in json.loads(out)["faults"]]
    assert status == 1
    assert faults == [
        (["y"], "missing", "s0"),
        (["x"], "extra", "s0"),
        (["n"], "bounds", "record 1051 of s1"),
    ]
    assert run("check", "a.json")[0] == 2


def test_check_reads_variable_leaves_and_files_without_a_spec(run):
    write("a", [tfspecs.BoundedArraySpec([None], np.int32, 0, 1)], [[[0]], [[1, 2]]])
    status, out, _ = run("check", "a")
    assert status == 1
    assert "record 1 of a" in out
    write_raw("b", [example(n=[0]), example(m=[0])])
    tfspecs.save({"n": A([], np.int64)}, "b.json")
    status, _, err = run("check", "b.json", "b")
    assert status == 2
    assert err.startswith("tfspecs: error: b: record 1, Feature: n")


def test_a_pattern_that_the_shell_has_expanded(run):
    write_steps("s0", range(3))
    write_steps("s1", range(2))
    names = ["s0", "s0.spec", "s1", "s1.spec"]
    for command in (["show"], ["check"], ["check", "s0.spec"]):
        status, out, _ = run(*command, *names)
        assert (status, out.splitlines()[-1]) == (0, "5 records in 2 files")
    write("s1", {"n": STEP["n"]}, [], mode="w")
    assert run("show", *names)[1].endswith("not the spec of 1 of them, such as s1\n")
    assert run("show", "s0.spec", "s1.spec")[0] == 2


def test_show_names_other_bounds_and_a_writer_that_did_not_close(run):
    write("a", tfspecs.BoundedArraySpec([], np.int64, 0, 1), [])
    with tfspecs.records.Writer("b", tfspecs.BoundedArraySpec([], np.int64, 0, 2)):
        assert "not the spec of 1 of them" in run("show", "a", "b")[1]
        for command in ("show", "check"):
            assert "b: the writer did not close the file" in run(command, "a", "b")[1]
            assert json.loads(run(command, "--json", "a", "b")[1])["not_closed"] == ["b"]
    assert "did not close" not in run("show", "b")[1]


def test_check_names_a_record_that_tensorflow_cannot_parse(run):
    write_steps("a", [])
    write_raw("a", [example(n=[0], x=[bytes(24)]), b"\n\x03\n\xff\xff"])
    assert run("check", "a") == (2, "", "tfspecs: error: a: record 1 is not a tf.train.Example\n")


def test_a_terminal_gets_a_progress_bar(tmp_path):
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [sys.executable, "-m", "tfspecs", "show", write_steps(tmp_path / "a", range(3))]
    out = subprocess.check_output(command, stderr=terminal, cwd=ROOT, text=True, timeout=60)
    os.close(terminal)
    with os.fdopen(reader, "rb", buffering=0) as screen:
        assert b"reading:   0%|" in screen.read(4096)
    assert "reading" not in out
