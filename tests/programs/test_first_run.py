"""What a new user runs first: the README's example, and the doctor."""

import json

import pytest

from tests.programs.test_examples import TFSPECS, assert_trained, run_code, run_example
from tests.support import needs_agents, run_python

pytestmark = needs_agents

POOLS = """
import tensorflow as tf
from tf_agents.environments import ParallelPyEnvironment, TFPyEnvironment, suite_gym
from tf_agents.policies import batched_py_policy, random_py_policy
from tf_agents.system import system_multiprocessing

def load():
    return suite_gym.load("CartPole-v0")

def main(_):
    global environments, policy, step
    parallel = ParallelPyEnvironment([load])
    environments = [TFPyEnvironment(load()), TFPyEnvironment(load, isolation=True)]
    environments.append(TFPyEnvironment(parallel))
    step = tf.function(lambda: [env.step(tf.zeros([1], tf.int64)) for env in environments])
    for env in environments:
        env.reset()
    step()
    one = random_py_policy.RandomPyPolicy(load().time_step_spec(), load().action_spec())
    policy = batched_py_policy.BatchedPyPolicy([one, one])

if __name__ == "__main__":
    system_multiprocessing.handle_main(main)
"""


def assert_quiet(log):
    for noise in ("Traceback", "Exception ignored", "SyntaxWarning", "unmaintained"):
        assert noise not in log, log


def doctor(folder):
    result = run_python(*TFSPECS, "doctor", "--json", cwd=folder)
    return result.returncode, json.loads(result.stdout)


def test_the_example_trains_and_saves_quietly(tmp_path):
    settings = {"initial_collect_steps": 10, "policy_save_interval": 4, "eval_episodes": 1}
    assert_quiet(run_example(tmp_path, "examples.dqn.dqn_train_eval", 4, **settings))
    assert_trained(tmp_path, 4)


def test_a_program_that_closes_nothing_ends_quietly(tmp_path):
    assert_quiet(run_code(tmp_path, POOLS))


def test_the_doctor_passes_and_leaves_no_file(tmp_path):
    status, report = doctor(tmp_path)
    assert (status, report["ok"], report["problems"]) == (0, True, [])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("code", "finding"),
    [
        ("import ctypes; ctypes.string_at(0)", "ended by a signal (Segmentation fault"),
        ("import os; os._exit(0)", "exited with status 0"),
        ("raise KeyError('mine')", "KeyError: 'mine'"),
    ],
)
def test_the_doctor_reports_a_crash_and_the_file_that_hides_a_package(tmp_path, code, finding):
    (tmp_path / "tensorflow.py").write_text(code)
    status, report = doctor(tmp_path)
    (problem,) = report["problems"]
    assert (status, report["ok"]) == (1, False)
    assert problem.startswith("Could not import TensorFlow and TF-Agents") and finding in problem
    assert "tensorflow.py is imported in place of the package" in problem
