"""Each kind of command that `install()` and the doctor advise, run on a set that is really broken.

The commands run with a lock as their constraints, so that a new release cannot change the result.
"""

import json
import os
import shutil
import subprocess
import sysconfig
import venv

import pytest

from tests.support import ROOT
from tools.run import LOCKS, THIS_VERSION

pytestmark = pytest.mark.skipif(
    os.environ.get("LOCK") != "notebook", reason="installs packages, so only one lane runs it"
)

PROGRAM = """
from tf_agents.environments import suite_gym
suite_gym.load("CartPole-v0").reset()
print("started")
"""


class Environment:
    """A new virtual environment, whose packages are hard links to those of the lane."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "env", symlinks=True)
        self.packages = folder / "env" / "lib" / f"python{THIS_VERSION}" / "site-packages"
        source = sysconfig.get_path("purelib")
        shutil.copytree(source, self.packages, copy_function=os.link, dirs_exist_ok=True)
        (folder / "program.py").write_text(PROGRAM)

    def shell(self, command, **variables):
        path = os.pathsep.join([str(self.folder / "env" / "bin"), os.defpath])
        env = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT), **variables}
        options = {"capture_output": True, "text": True, "cwd": self.folder, "env": env}
        return subprocess.run(command, shell=True, **options)

    def pip(self, arguments):
        result = self.shell(f"python -m pip -q {arguments}", PIP_NO_COMPILE="0")
        assert result.returncode == 0, result.stderr

    def follow(self, advice, lock="notebook"):
        commands = [line.partition(" Run: ")[2] for line in advice if " Run: " in line]
        assert commands, advice
        constraints = (LOCKS / f"{lock}-{THIS_VERSION}.txt").as_uri()
        variables = {"PIP_CONSTRAINT": constraints, "PIP_BUILD_CONSTRAINT": constraints}
        for command in commands:
            result = self.shell(command, PIP_NO_COMPILE="0", **variables)
            assert result.returncode == 0, (command, result.stderr)

    def problems(self):
        result = self.shell("python -m tfspecs doctor --json")
        problems = json.loads(result.stdout)["problems"]
        assert result.returncode == bool(problems)
        return problems

    def refusal(self):
        result = self.shell("python -m tfspecs run program.py")
        assert result.returncode != 0 and "started" not in result.stdout
        return result.stderr


@pytest.fixture
def environment(request):
    # Hard links need the file system of the lane's own packages.
    folder = ROOT / ".tox" / "cures" / request.node.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    yield Environment(folder)
    shutil.rmtree(folder)


def test_two_builds_of_tensorflow_and_no_tf_agents(environment):
    environment.pip("install --no-deps tensorflow-cpu==2.20.0")
    environment.pip("uninstall -y tf-agents tensorflow-probability gym gin-config pygame")
    (problem,) = environment.problems()
    assert "are installed over each other" in problem and problem in environment.refusal()
    environment.follow([problem], lock="agents")
    assert environment.problems() == []


def test_wrong_and_missing_packages(environment):
    wrong = "numpy==2.6.0 tensorflow-probability==0.23.0 typing-extensions==4.5.0 keras==2.15.0"
    environment.pip(f"install --no-deps {wrong} tf-keras==2.18.0 tf-agents==0.18.0")
    environment.pip("uninstall -y tensorboard gin-config pillow cloudpickle setuptools")
    refusal = environment.refusal()
    assert "numpy 2.6.0 does not fit" in refusal and "Traceback" not in refusal
    environment.follow(refusal.splitlines())
    assert environment.problems() == []


def test_a_gym_with_the_newer_interface_stops_only_the_programs_that_use_it(environment):
    environment.pip("install --no-deps gym==0.26.2")
    refusal = environment.refusal()
    assert 'program.py", line 3' in refusal and "gym 0.26.2 does not fit" in refusal
    environment.follow(refusal.splitlines()[-2:])
    assert environment.shell("python -m tfspecs run program.py").stdout == "started\n"


def test_a_missing_file_and_then_a_dependency_that_is_too_old(environment):
    (environment.packages / "gin" / "config.py").unlink()
    environment.pip("install --no-deps protobuf==3.19.6")
    environment.pip("uninstall -y lz4")
    (problem,) = environment.problems()
    assert problem.startswith("Could not import") and "gin/config.py. Run: " in problem
    environment.follow([problem])
    refusal = environment.refusal()
    assert "protobuf 3.19.6 does not fit" in refusal
    environment.follow(refusal.splitlines())
    assert environment.problems() == []
