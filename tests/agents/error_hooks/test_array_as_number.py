"""The note on NumPy 2.4's refusal of an array of one number."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.environments import TFPyEnvironment
from tf_agents.specs import BoundedArraySpec

from tests.agents.repairs.support import Recorder
from tests.support import run_python
from tfspecs import agents

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="needs NumPy 2.4 or newer"
)

PROGRAM = """
import threading, numpy as np, tfspecs.agents
tfspecs.agents.install()
reward, row = np.ones(1), np.zeros(2)
for call in (lambda: "%d" % reward, lambda: float(reward), lambda: int(None)):
    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
row[0] = reward
"""


class Game(Recorder):
    def _step(self, action):
        return super()._step(int(action))


def test_an_error_that_ends_a_thread_or_the_program_has_the_note():
    reports = run_python("-c", PROGRAM).stderr.split("Exception in thread")[1:]
    assert [report.count("Since NumPy 2.4") for report in reports] == [1, 1, 1]
    assert reports[-1].index("NoneType") < reports[-1].index("ValueError")
    assert "x.item()" in reports[-1].splitlines()[-1] and reports[-1].endswith('"numpy<2.4"\n')


def test_an_error_that_leaves_an_environment_has_it_once():
    with agents.installed():
        env = TFPyEnvironment(Game(BoundedArraySpec([1], np.int32, 0, 1)))
        env.reset()
        with pytest.raises(TypeError, match="0-dimensional") as caught:
            env.step(tf.constant([[1]]))
        (note,) = caught.value.__notes__
        assert "x.item()" in note
        with pytest.raises(tf.errors.OpError, match="Since NumPy 2.4"):
            tf.function(env.step)(tf.constant([[1]]))


def test_an_error_in_a_notebooks_cell_has_it(tmp_path):
    pytest.importorskip("IPython")
    code = "import numpy, tfspecs.agents; tfspecs.agents.install(); int(numpy.ones(1))"
    result = run_python("-m", "IPython", "-c", code, env={"IPYTHONDIR": str(tmp_path)})
    assert result.stdout.count("Since NumPy 2.4") == 1
