"""`tfspecs doctor`, on folders that hold only the metadata of a set of packages."""

import json
import sys

import numpy as np
import pytest

from tests.support import HAS_AGENTS, ROOT, run_python

COMMON = (
    "tf_agents=0.19.0 gym=0.23.0 gin_config=0.5.0 tensorboard=2.15.2 pygame=2.6.1 pillow=11.0.0"
    " cloudpickle=3.1.0 setuptools=80.0"
)
ORIGINAL = (
    f"{COMMON} tensorflow=2.15.1 keras=2.15.0 tensorflow_probability=0.23.0 numpy=1.26.4"
    " dm_reverb=0.14.0"
)
NEWEST = (
    f"{COMMON} tensorflow=2.22.0 keras=3.16.0 tf_keras=2.22.0 tensorflow_probability=0.25.0"
    " numpy=2.5.0 typing_extensions=4.16.0"
)


def doctor(folder, packages, *flags):
    """A later entry of `packages` replaces an earlier one, and one with no version removes it."""
    for name, version in dict(entry.split("=") for entry in packages.split()).items():
        if version:
            info = folder / f"{name}-{version}.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (folder / "tfspecs").symlink_to(ROOT / "tfspecs")
    for path in (ROOT / np.__path__[0]).parent.glob("numpy*"):
        if not path.name.endswith("-info"):
            (folder / path.name).symlink_to(path)
    arguments = ["-S", "-m", "tfspecs", "doctor", *flags]
    return run_python(*arguments, cwd=folder, env={"PYTHONPATH": ""})


@pytest.mark.parametrize(
    ("packages", "reverb", "is_repaired"),
    [
        (ORIGINAL, "real", False),
        (f"{ORIGINAL} dm_reverb=", "local", False),
        (NEWEST, "local", True),
        (f"{NEWEST} dm_reverb=0.14.0", "local", True),
        (f"{NEWEST} tensorflow= tensorflow_cpu=2.22.0rc1 pygame= pygame_ce=2.5", "local", True),
    ],
)
def test_a_working_set(tmp_path, packages, reverb, is_repaired):
    result = doctor(tmp_path, packages, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"], report["problems"]) == (0, True, [])
    assert report["reverb"] == reverb and report["versions"]["tf-agents"] == "0.19.0"
    assert any("keras" in repair["name"].lower() for repair in report["repairs"]) == is_repaired


@pytest.mark.parametrize(
    ("packages", "commands"),
    [
        (f"{NEWEST} tf_agents=", ["pip install --no-deps tf-agents==0.19.0"]),
        (f"{NEWEST} tf_agents=0.18.0", ["pip install --no-deps tf-agents==0.19.0"]),
        (f"{NEWEST} tf_keras=2.21.0", ['pip install --no-deps "tf-keras==2.22.*"']),
        (f"{NEWEST} gym=0.26.2 pillow=", ['pip install "gym>=0.17,<0.24" pillow']),
        (
            f"{NEWEST} tensorflow_probability=0.23.0 typing_extensions=4.5.0 tf_keras=",
            [
                'pip install "tensorflow-probability==0.25.*" "typing-extensions>=4.6"',
                'pip install --no-deps "tf-keras==2.22.*"',
            ],
        ),
        (f"{ORIGINAL} numpy=2.0.0", ['pip install "numpy>=1.24,<2"']),
        (f"{ORIGINAL} keras=3.0.0", ['pip install "keras==2.15.*"']),
    ],
)
def test_a_broken_set_gets_its_commands(tmp_path, packages, commands):
    result = doctor(tmp_path, packages)
    assert result.returncode == 1
    lines = result.stdout.partition("Problems")[2].splitlines()[1:]
    assert [line.partition(". Run: ")[2] for line in lines] == commands


def test_two_builds_of_tensorflow(tmp_path):
    output = doctor(tmp_path, f"{NEWEST} tensorflow_cpu=2.20.0").stdout
    assert "Run: pip uninstall -y tensorflow tensorflow-cpu && pip install" in output


def test_with_nothing_installed_the_command_suits_this_python(tmp_path):
    (problem,) = json.loads(doctor(tmp_path, "", "--json").stdout)["problems"]
    assert problem.endswith("tf-agents==0.19.0")
    is_newer = sys.version_info >= (3, 12)
    assert ("--no-deps" in problem) == is_newer != ("tensorflow==2.15.*" in problem)


def test_this_environment_is_judged_without_importing_tensorflow():
    result = run_python("-X", "importtime", "-m", "tfspecs", "doctor")
    assert result.returncode == (0 if HAS_AGENTS else 1)
    assert "tensorflow" not in result.stderr.replace("tfspecs._tensorflow", "")
    assert f" {np.__version__}\n" in result.stdout
