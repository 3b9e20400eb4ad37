import cProfile
import json
import os
import pstats
import pty
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.formats.stored import FLAT_VALUES, TEXT
from tests.support import ROOT, B, Point, S, run_python
from tfspecs.cli import main
from tfspecs.specs._masks import with_mask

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


def test_an_ignored_key_is_not_read(run):
    tfspecs.save({"a": S([], tf.string)}, "b.json")
    np.savez("data.npz", a=np.array(["x"]), info=np.array([{}]))
    with zipfile.ZipFile("data.npz", "a") as archive:
        archive.writestr("notes.txt", "not an array")
    assert run("check b.json data.npz --allow-extra")[0] == 0
    assert run("check b.json data.npz")[0] == 2


def test_the_advice_of_check_works(run):
    tfspecs.save({"a": S([], tf.string)}, "b.json")
    np.savez("data.npz", a=np.array(["x"], object))
    assert "dtype str or bytes" in run("check b.json data.npz --allow-extra")[1]
    np.savez("data.npz", a=np.array(["x"], str), other=[1])
    assert "ignore it with --allow-extra" in run("check b.json data.npz")[1]
    assert run("check b.json data.npz --allow-extra")[0] == 0
    tfspecs.save({f"k{size}": S([size]) for size in range(40)}, "b.json")
    np.savez("data.npz", **{f"k{size}": np.float32([0] * 99) for size in range(40)})
    assert "--json has all of them" in run("check b.json data.npz")[1]
    assert len(json.loads(run("check b.json data.npz --json")[1])["faults"]) == 40


def test_a_step_does_not_include_the_policy_state(run):
    tfspecs.save({"collect_data_spec": {"a": S([3])}, "policy_state_spec": [S([5])]}, "b.pbtxt")
    assert run("show b.pbtxt")[1].endswith("12 bytes per step; the policy's state takes 20 bytes\n")
    data = json.loads(run("show b.pbtxt --json")[1])
    assert (data["bytes_per_step"], data["policy_state_bytes"]) == (12, 20)
    np.savez("data.npz", a=np.zeros((2, 3), np.float32), info=np.array([{}]))
    assert run("check b.pbtxt data.npz --allow-extra")[0] == 0


def test_diff_sees_text_limits_and_flat_values(run):
    plain = tf.RaggedTensorSpec([2, None, 3], tf.float32, 1, tf.int32)
    tfspecs.save([TEXT, FLAT_VALUES], "b.json")
    tfspecs.save([S([], tf.string, "text"), plain], "c.json")
    changes = json.loads(run("diff b.json c.json --json")[1])["changes"]
    assert [change["what"] for change in changes] == ["text", "flat_values"]


@pytest.mark.parametrize("line", ["show b.json", "diff b.json b.json", "check b.json data.npz"])
def test_work_grows_with_the_number_of_leaves(run, line):
    def calls(count):
        specs = {f"k{index}": B([], tf.float32, 0, 1) for index in range(count)}
        tfspecs.save(specs, "b.json")
        np.savez("data.npz", **dict.fromkeys(specs, np.float32(0)))
        profile = cProfile.Profile()
        assert profile.runcall(run, line)[0] == 0
        return pstats.Stats(profile).total_calls

    assert calls(400) < 4.5 * calls(100)


def test_stderr_has_errors_and_no_log(run, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    np.savez("data.npz", **{"x/pos": np.ones(2, np.float32)})
    result = run_python("-m", "tfspecs", "check", "a.json", "data.npz", cwd=".")
    assert (result.returncode, result.stderr) == (1, "")
    result = run_python("-m", "tfspecs", "show", "missing.json", cwd=".")
    assert result.stderr == "tfspecs: error: missing.json: No such file or directory\n"


def test_the_reason_for_a_crash_passes_the_log_filter():
    result = run_python("-c", """
import os, tfspecs.cli._log_filter
with tfspecs.cli._log_filter.without_tensorflow_logs():
    os.write(2, b"I0000 00:00:1.5  74 port.cc:153] chatter\\nF0000 00:00:1.5  74 a.cc:1] no AVX\\n")
    os._exit(134)
""")  # fmt: skip
    assert result.stderr == "F0000 00:00:1.5  74 a.cc:1] no AVX\n"


def test_masks_and_one_hot_forms_are_shown_compared_and_never_dropped(run):
    plain = B([], tf.int32, 0, 99)
    masks = [np.arange(100) != 50, np.arange(100) != 51]
    specs = [plain, *(with_mask(plain, mask) for mask in masks)]
    specs += [tfspecs.to_one_hot(B([2], tf.int32, 0, high)) for high in ([1, 2], [2, 1])]
    for index, spec in enumerate(specs):
        tfspecs.save({"a": spec}, f"{index}.json")
        assert run(f"diff {index}.json {index}.json")[0] == 0
    for first, second in [(0, 1), (1, 2), (3, 4)]:
        changes = json.loads(run(f"diff {first}.json {second}.json --json")[1])["changes"]
        assert [change["what"] for change in changes] == ["choices"]
    assert "mask" in run("show 1.json")[1] and "one-hot" in run("show 3.json")[1]
    for spec in specs[1:]:
        with pytest.raises(ValueError, match="mask or one-hot form"):
            tfspecs.save({"a": spec}, "b.pbtxt")
