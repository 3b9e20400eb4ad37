"""`tfspecs doctor`, on folders that hold only the metadata of a set of packages."""

import json
import subprocess
import sys
import sysconfig

import numpy as np
import packaging
import pytest

from tests.support import ROOT, run_python
from tfspecs.agents._packages import _requirements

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


#: The doctor's report on the metadata alone.
REPORT = """
import json
from tfspecs.agents._packages import _requirements, _versions
from tfspecs.agents._patching import declared
print(json.dumps({
    "problems": _requirements.problems(),
    "versions": _versions.package_versions(),
    "repairs": [patch.name for patch in declared("repairs") if patch.is_needed()],
    "reverb": "real" if _versions.expects_real_reverb() else "local",
}))
"""


def python(folder, packages, *arguments):
    """A later entry of `packages` replaces an earlier one, and one with no version removes it."""
    for name, version in dict(entry.split("=") for entry in packages.split()).items():
        if version:
            info = folder / f"{name}-{version}.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (folder / "tfspecs").symlink_to(ROOT / "tfspecs")
    for path in [*(ROOT / np.__path__[0]).parent.glob("numpy*"), ROOT / packaging.__path__[0]]:
        if not path.name.endswith("-info"):
            (folder / path.name).symlink_to(path)
    path = sysconfig.get_path("scripts")
    return run_python("-S", *arguments, cwd=folder, env={"PYTHONPATH": "", "PATH": path})


def doctor(folder, packages, *flags):
    return python(folder, packages, "-m", "tfspecs", "doctor", *flags)


def pip_arguments(problem):
    """What follows `pip` in each step of a problem's command."""
    steps = problem.partition(". Run: ")[2].split(" && ")
    return [step.partition("pip ")[2] for step in steps if not step.endswith("ensurepip")]


@pytest.mark.parametrize(
    ("packages", "reverb", "is_repaired"),
    [
        (ORIGINAL, "real", False),
        (f"{ORIGINAL} dm_reverb= gym=0.25.2", "local", False),
        (f"{ORIGINAL} dm_reverb= dm_reverb_nightly=0.15.0.dev20240214", "real", False),
        (NEWEST, "local", True),
        (f"{NEWEST} dm_reverb=0.14.0", "local", True),
        (f"{NEWEST} tensorflow= tensorflow_cpu=2.22.0rc1 pygame= pygame_ce=2.5", "local", True),
        (f"{NEWEST} tensorflow=2.23.0 tf_keras=2.23.0 numpy=2.7.0", "local", True),
    ],
)
def test_a_set_that_can_work(tmp_path, packages, reverb, is_repaired):
    report = json.loads(python(tmp_path, packages, "-c", REPORT).stdout)
    assert report["problems"] == []
    assert report["reverb"] == reverb and report["versions"]["tf-agents"] == "0.19.0"
    assert ("dm-reverb-nightly" in report["versions"]) == ("nightly" in packages)
    assert ("legacy_keras" in report["repairs"]) == is_repaired


@pytest.mark.parametrize(
    ("packages", "commands"),
    [
        (f"{NEWEST} tf_agents=", ["--no-deps tf-agents==0.19.0"]),
        (f"{NEWEST} tf_agents=0.18.0", ["--no-deps tf-agents==0.19.0"]),
        (f"{NEWEST} tf_keras=2.21.0", ['--no-deps "tf-keras==2.22.*"']),
        (f"{NEWEST} numpy=2.6.0", ['"tensorflow==2.22.0" "numpy<2.4"']),
        (f"{NEWEST} gym=0.25.2 pillow=", ['"tensorflow==2.22.0" "gym==0.23.0" "pillow<14"']),
        (
            f"{NEWEST} tensorflow_probability=0.23.0 typing_extensions=4.5.0 tf_keras=",
            [
                '"tensorflow==2.22.0" "typing-extensions>=4.6,<4.17"'
                ' "tensorflow-probability>=0.25,<0.26"',
                '--no-deps "tf-keras==2.22.*"',
            ],
        ),
        (f"{ORIGINAL} numpy=2.0.0", ['"tensorflow==2.15.1" "numpy<2"']),
        (f"{ORIGINAL} keras=3.0.0", ['"tensorflow==2.15.1" "keras==2.15.*"']),
    ],
)
def test_a_broken_set_gets_its_commands(tmp_path, packages, commands):
    result = doctor(tmp_path, packages)
    assert result.returncode == 1
    lines = result.stdout.partition("Problems")[2].splitlines()[1:]
    assert list(map(pip_arguments, lines)) == [[f"install {command}"] for command in commands]


def test_two_builds_of_tensorflow(tmp_path):
    report = json.loads(doctor(tmp_path, f"{NEWEST} tensorflow_cpu=2.20.0", "--json").stdout)
    assert pip_arguments(report["problems"][0])[0] == "uninstall -y tensorflow tensorflow-cpu"


def test_with_nothing_installed_the_command_suits_this_python(tmp_path):
    (problem,) = json.loads(doctor(tmp_path, "", "--json").stdout)["problems"]
    assert problem.endswith("tf-agents==0.19.0")
    is_newer = sys.version_info >= (3, 12)
    assert ("--no-deps" in problem) == is_newer != ("tensorflow==2.15.*" in problem)


def test_metadata_alone_does_not_pass_the_trial(tmp_path):
    result = doctor(tmp_path, NEWEST, "--json")
    report = json.loads(result.stdout)
    assert list(report) == ["ok", "versions", "repairs", "reverb", "problems"]
    assert (result.returncode, report["ok"]) == (1, False)
    assert report["problems"][0].startswith("Could not import TensorFlow and TF-Agents: ")


def test_install_stops_for_a_set_that_cannot_work(tmp_path):
    code = "import tfspecs.agents; tfspecs.agents.install()"
    log = python(tmp_path, f"{NEWEST} tensorboard=", "-c", code).stderr
    assert "ImportError" in log and "tensorboard is missing. Run: " in log.splitlines()[-1]


def test_a_command_names_its_python_when_pip_is_another(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    command = _requirements.pip("--version")
    output = subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout
    assert sys.prefix in output
