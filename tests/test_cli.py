import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import ROOT, B, Point, S, run_python
from tfspecs.cli import main

SPECS = Point(
    {"pos": B([2], tf.float32, 0, 900000), "name": S([], tf.string)}, [S([], tf.int32), ()]
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tfspecs.save(SPECS, "a.json")
    tfspecs.save(SPECS, "a.pbtxt")

    def call(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return call


def test_show(run):
    assert run("show a.json") == (0, """\
Point  (12 bytes + 1 of varying size)
|- x: dict  (8 bytes + 1 of varying size)
|  |- pos: float32 [2] in [0.0, 900000.0]  (8 bytes)
|  `- name: string []  (size varies)
`- y: list  (4 bytes)
   |- 0: int32 []  (4 bytes)
   `- 1: ()
3 leaves, 12 bytes + 1 of varying size per step
""")  # fmt: skip
    data = json.loads(run("show a.pbtxt --json --select x")[1])
    assert (data["bytes_per_step"], data["leaves"][1]["path"]) == (8, ["pos"])


def test_diff(run):
    assert run("diff a.json a.pbtxt")[0] == 0
    changed = Point(
        {"pos": B([2], tf.float32, 0, [900000, 900001]), "new": S([])}, [S([1], name="n"), {}]
    )
    tfspecs.save(changed, "b.json")
    status, output = run("--json diff a.json b.json")
    assert status == 1
    assert [(change["path"], change["what"]) for change in json.loads(output)["changes"]] == [
        (["x", "name"], "removed"),
        (["x", "pos"], "bounds"),
        (["x", "new"], "added"),
        *((["y", 0], what) for what in ("dtype", "shape", "name")),
        (["y", 1], "container"),
    ]
    assert (
        "~ x/pos  bounds  [0.0, 900000.0] at index [1] -> [0.0, 900001.0]"
        in run("diff a.json b.json")[1]
    )


def test_check(run):
    data = {
        "x/pos": np.ones((5, 2), ">f4"),
        "x/name": np.array(["a"] * 5),
        "y/0": np.ones(5, np.int32),
    }
    np.savez("good.npz", **data)
    np.savez_compressed("bad.npz", **{**data, "x/pos": -data["x/pos"], "y/0": np.ones(5), "z": 0})
    assert run("check a.json good.npz")[0] == 0
    assert run("check a.json good.npz --outer-rank 0")[0] == 1
    status, output = run("check a.pbtxt bad.npz --json")
    faults = [(fault["path"], fault["kind"]) for fault in json.loads(output)["faults"]]
    assert (status, faults) == (
        1,
        [(["x", "pos"], "bounds"), (["y", 0], "dtype"), (["z"], "extra")],
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show missing.json", "missing.json: No such file"),
        ("show .", "not a saved policy"),
        ("show pickled.npz", "not UTF-8"),
        ("show a.json --select z", "no path z"),
        ("check a.json a.json", "not an .npz file"),
        ("check a.json pickled.npz", "'a': it holds pickled objects"),
    ],
)
def test_bad_input(run, line, message):
    np.savez("pickled.npz", a=np.array([{}]))
    status, output = run(line)
    assert status == 2 and message in output and "Traceback" not in output


def test_help_does_not_load_tensorflow():
    result = run_python("-X", "importtime", "-m", "tfspecs", "--help")
    assert result.returncode == 0 and "diff" in result.stdout
    assert "tensorflow" not in result.stderr and "numpy" not in result.stderr


def test_colour_on_a_terminal(run):
    screen, terminal = pty.openpty()
    env = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm", "NO_COLOR": ""}
    command = [sys.executable, "-m", "tfspecs", "show", "a.json"]
    subprocess.run(command, stdout=terminal, env=env, check=True)
    assert b"\x1b[1mpos" in os.read(screen, 9999)
    os.close(screen)
    os.close(terminal)
