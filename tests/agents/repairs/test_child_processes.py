"""What `install()` has done holds in the processes that `multiprocessing` starts."""

import json

import pytest

from tests.support import ROOT, python_output

# It never names tfspecs, and imports Reverb and TF-Agents before its children run any of its code.
PROGRAM = """
import json, multiprocessing, sys
import reverb
import numpy as np
from tf_agents.environments import parallel_py_environment, suite_gym, wrappers
from tf_agents.specs import BoundedArraySpec
from tf_agents.system import system_multiprocessing
from tf_agents.utils import nest_utils

class Probe(wrappers.PyEnvironmentBaseWrapper):
    def __init__(self):
        super().__init__(suite_gym.load("CartPole-v1"))

    def report(self):
        return [
            int(BoundedArraySpec((), np.uint8, 0, 255).num_values),
            nest_utils.where.__module__.partition(".")[0],
            reverb.Server.__module__.partition(".")[0],
            suite_gym.load("Pendulum-v1").action_spec().shape[0],
            suite_gym.gym.spec.__module__.partition(".")[0],
        ]

def main(argv):
    multiprocessing.set_start_method(argv[1])
    environment = parallel_py_environment.ParallelPyEnvironment([Probe])
    print(json.dumps(environment.envs[0].call("report")()))
    environment.close()

if __name__ == "__main__":
    system_multiprocessing.handle_main(main)
"""
LIGHT = """
import multiprocessing, sys

def report():
    print("tensorflow" in sys.modules, "reverb" in sys.modules)

if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import tfspecs.agents
    tfspecs.agents.install()
    print("reverb" in sys.modules, flush=True)
    child = multiprocessing.get_context("spawn").Process(target=report)
    child.start()
    child.join()
"""


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_a_parallel_environment_under_tfspecs_run(method, tmp_path, monkeypatch):
    monkeypatch.delenv("TF_USE_LEGACY_KERAS", raising=False)
    script = tmp_path / "program.py"
    script.write_text(PROGRAM)
    output = python_output("-m", "tfspecs", "run", "--local-reverb", script, method, timeout=600)
    assert json.loads(output.splitlines()[-1]) == [256, "tfspecs", "tfspecs", 1, "tfspecs"]


def test_nothing_is_imported_for_a_process_that_does_not_use_it(tmp_path):
    script = tmp_path / "program.py"
    script.write_text(LIGHT)
    output = python_output(script, ROOT, cwd=tmp_path, env={"PYTHONPATH": ""}, timeout=600)
    assert output.split() == ["False", "False", "False"]
