"""The package as it is installed and imported."""

import shutil
import subprocess
import zipfile

import pytest

import tfspecs
from tests.support import ROOT, needs_agents, python_output, run_python
from tools import run


def test_importing_loads_no_other_library_and_starts_no_runtime():
    python_output("-c", """
import sys, tfspecs, tfspecs.agents
from tfspecs import *
import tensorflow as tf
assert not {"tf_agents", "reverb", "gym", "gymnasium", "dm_env", "torchrl"} & set(sys.modules)
tf.config.threading.set_inter_op_parallelism_threads(1)
""")  # fmt: skip


def test_the_numpy_tests_import_no_tensorflow_where_it_is_installed():
    python_output("-c", """
import sys, pytest
status = pytest.main(["-q", "-p", "no:cacheprovider", "tests/numpy_only"])
assert status == 0, status
assert "tensorflow" not in sys.modules, "TensorFlow was imported"
""", env={"PYTEST_ADDOPTS": ""})  # fmt: skip


def test_every_name_is_there_and_documented():
    assert set(tfspecs.__all__) <= set(dir(tfspecs))
    assert all(getattr(tfspecs, name).__doc__ for name in tfspecs.__all__)
    assert not hasattr(tfspecs, "scan")


@pytest.mark.parametrize(
    ("missing", "code", "advice"),
    [
        (
            "tensorflow",
            "import tfspecs; tfspecs.BoundedTensorSpec([], 'int32', 0, 1)",
            "pip install tensorflow",
        ),
        ("tf_agents", "import tfspecs.agents; tfspecs.agents.install()", "tf-agents==0.19"),
    ],
)
def test_a_missing_library_says_what_to_install(missing, code, advice):
    result = run_python("-c", f"import sys; sys.modules[{missing!r}] = None; {code}")
    assert advice in result.stderr.splitlines()[-1]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_it_installs_from_a_git_url_and_a_wheel(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "tfspecs", source / "tfspecs", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, *command], cwd=source, check=True, capture_output=True)
    outside = {"cwd": tmp_path, "env": {"PYTHONPATH": str(tmp_path / "site")}}
    python_output("-m", "pip", "wheel", "--no-deps", f"git+{source.as_uri()}", **outside)
    (wheel,) = tmp_path.glob("tfspecs-*.whl")
    assert "tfspecs/py.typed" in zipfile.ZipFile(wheel).namelist()
    python_output("-m", "pip", "install", "--no-deps", "--target", "site", wheel, **outside)
    code = "import tfspecs.agents; print(tfspecs.__file__, tfspecs.structure([0]))"
    expected = f"{tmp_path / 'site' / 'tfspecs' / '__init__.py'} L(*)\n"
    assert python_output("-c", code, **outside) == expected
    assert "show" in python_output(tmp_path / "site" / "bin" / "tfspecs", "--help", **outside)


@pytest.mark.parametrize("job", ["test-all", "missing-pythons"])
def test_a_lane_whose_python_does_not_run_is_named(job, tmp_path):
    (tmp_path / "tools").mkdir()
    shutil.copy(ROOT / "tools" / "run.py", tmp_path / "tools")
    for version in run.OLDER + run.NEWER:
        (tmp_path / f"python{version}").write_text("#!/bin/sh\nexit 127\n")
        (tmp_path / f"python{version}").chmod(0o755)
    env = {"PATH": str(tmp_path), "PYENV_ROOT": str(tmp_path)}
    result = run_python("tools/run.py", job, cwd=tmp_path, env=env)
    lane, version = ("modern", "3.13") if run.THIS_VERSION in run.OLDER else ("agents", "3.11")
    versions = sorted({version, "3.12", "3.14"} - {run.THIS_VERSION})
    if job == "test-all":
        assert result.returncode == 1
        assert f"Could not run {lane}: it needs Python {version} or" in result.stderr
    else:
        assert (result.returncode, result.stdout) == (0, " ".join(versions) + "\n")


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("", {"bench": [], "bench-replay": ["replay"], "bench-vector": ["vector"]}),
        ("nests --only replay", {"bench": ["nests", "--only=replay"]}),
        ("--rounds 3 replay", {"bench-replay": ["replay", "--rounds=3"]}),
        ("replay nests", {"bench": ["nests"], "bench-replay": ["replay"]}),
    ],
)
def test_each_group_of_the_benchmark_gets_its_environment(line, runs):
    assert run.bench_runs(line.split()) == runs


@needs_agents
def test_a_short_run_of_the_dqn():
    lines = python_output("tools/examples/dqn.py", "--steps", 300).splitlines()
    assert "debug" in lines[0] and "debug" not in lines[1] and "D()" not in lines[1]
    assert "nan" not in lines[-2] and lines[-1].startswith("return before training")


@needs_agents
def test_a_short_run_of_the_reverb_example():
    output = python_output("tools/examples/reverb_dqn.py", "--steps", 200, timeout=400)
    assert output.splitlines()[-1] == "2 collectors finished" and " items, loss " in output


@needs_agents
def test_the_benchmark_runs():
    output = python_output("-m", "tools.benchmark", "nests", "--rounds", 1, "--only", "flatten")
    assert "| `nest.flatten` |" in output


def test_the_benchmark_of_the_import_runs():
    output = python_output("-m", "tools.benchmark.startup", "--rounds", 1)
    assert "| time, ms |" in output and "| peak memory, MiB |" in output
