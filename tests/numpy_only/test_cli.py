import json

import numpy as np
import pytest

import tfspecs
from tfspecs import ArraySpec, BoundedArraySpec
from tfspecs.cli import main

SPECS = {"pos": BoundedArraySpec([2], np.float32, 0, 9), "name": ArraySpec([], object)}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")
    tfspecs.save(SPECS, "a.json")

    def call(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return call


def test_show(run):
    assert run("show a.json") == (0, """\
dict  (8 bytes + 1 of varying size)
|- pos: float32 [2] in [0.0, 9.0]  (8 bytes)
`- name: string []  (size varies)
2 leaves, 8 bytes + 1 of varying size per step
""")  # fmt: skip
    assert json.loads(run("show a.json --json --select pos")[1])["leaves"][0]["maximum"] == 9


def test_diff(run):
    tfspecs.save({**SPECS, "pos": BoundedArraySpec([2], np.float32, 0, 8)}, "b.json")
    assert run("diff a.json a.json") == (0, "the specs are the same\n")
    assert run("diff a.json b.json") == (1, """\
~ pos  bounds  [0.0, 9.0] -> [0.0, 8.0]
old data does not fit the new spec
  pos: old values may be outside the new bounds
""")  # fmt: skip


def test_check(run):
    np.savez("good.npz", pos=np.ones((5, 2), np.float32), name=["a"] * 5)
    np.savez("bad.npz", pos=-np.ones((5, 2), np.float32), name=[1] * 5, other=0)
    assert run("check a.json good.npz")[0] == 0
    status, output = run("check a.json bad.npz --json")
    kinds = {fault["kind"] for fault in json.loads(output)["faults"]}
    assert (status, kinds) == (1, {"bounds", "dtype", "extra"})


def test_bad_input(run, tmp_path):
    file = tmp_path / "a.json"
    file.write_text(file.read_text().replace("[2]", "[-2]"))
    assert run("show a.json") == (2, "tfspecs: error: a.json: at pos: -2 is not a size\n")
