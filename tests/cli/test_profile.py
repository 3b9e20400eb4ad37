import re
import signal

import pytest

from tests.support import HAS_AGENTS, run_python

pytestmark = pytest.mark.skipif(not HAS_AGENTS, reason="needs TF-Agents")

PROGRAM = """
import time
import numpy as np, tensorflow as tf
from tf_agents.policies import EpsilonGreedyPolicy
from tf_agents.policies.random_tf_policy import RandomTFPolicy
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import restart, time_step_spec
inner = RandomTFPolicy(time_step_spec(tf.TensorSpec([])), BoundedTensorSpec([], tf.int32, 0, 1))
class Noisy(RandomTFPolicy):
    def _action(self, time_step, policy_state, seed):
        step = inner.action(time_step)
        return step._replace(action=step.action * np.random.randint(2))
policy = Noisy(inner.time_step_spec, inner.action_spec)
for _ in range(60):
    policy.action(restart(tf.zeros([1]), 1))
time.sleep(np.float(1))
raise KeyboardInterrupt
"""


@pytest.mark.parametrize("exact", [False, True])
def test_the_report_comes_after_ctrl_c(tmp_path, exact):
    (tmp_path / "program.py").write_text(PROGRAM)
    flags = ["--profile", *["--exact"] * exact]
    done = run_python("-m", "tfspecs", "run", *flags, tmp_path / "program.py")
    assert done.returncode == -signal.SIGINT
    report = done.stderr.partition("KeyboardInterrupt\n")[2].partition("tfspecs profile")[2]
    assert re.search(r"% +program.py:16 +time.sleep\(", report)
    assert re.search(r"Old names:\n +numpy.float +builtins.float", report)
    assert re.search(r"Repairs:.*thread_pools", report, re.S)
    if exact:
        assert "eagerly: none" in report
    else:
        assert re.search(r"Noisy.action +0 traced +60 eager +not traced: .*program.py:12: ", report)
        assert re.search(r"RandomTFPolicy.action +[1-9]\d* traced", report)
