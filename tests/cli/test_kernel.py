"""One notebook, under `tfspecs run` and in a real kernel with `%load_ext tfspecs`."""

import os

import pytest

from tests.cli.test_notebook import write
from tests.support import HAS_KERAS_3, ROOT, needs_agents, run_python

pytest.importorskip("ipykernel")
manager = pytest.importorskip("jupyter_client.manager")
pytestmark = needs_agents

IMPORTS = """
import tensorflow as tf
import tf_agents
from tensorflow import keras
from tensorflow.keras import layers
from tf_agents.agents.dqn import dqn_agent
from tf_agents.networks.sequential import Sequential
from tf_agents.utils.nest_utils import where
"""
TRAIN = """
import reverb
@tf.function
def sign(x):  # AutoGraph must find the cell's source.
    if x > 0:
        return 1
    return -1
net = Sequential([layers.Dense(4), keras.layers.Dense(2)])
agent = dqn_agent.DqnAgent(
    tf_agents.trajectories.time_step_spec(tf.TensorSpec([3])),
    tf_agents.specs.BoundedTensorSpec([], tf.int32, 0, 1),
    q_network=net,
    optimizer=tf.keras.optimizers.Adam(0.1),
)
before = [weight.numpy() for weight in net.trainable_weights]
ones = lambda spec: tf.ones([4, 2, *spec.shape], spec.dtype)
agent.train(tf.nest.map_structure(ones, agent.collect_data_spec))
moved = sum((old != new.numpy()).any() for old, new in zip(before, net.trainable_weights))
print(moved, where.__module__.partition(".")[0], int(sign(tf.constant(2))))
"""
LOAD = "%load_ext tfspecs"
TRAINED = "4 tfspecs 1\n"


def test_under_tfspecs_run(tmp_path):
    legacy = "import os\nos.environ['TF_USE_LEGACY_KERAS'] = '1'"
    write(tmp_path / "a.ipynb", legacy, "%load_ext tensorboard", IMPORTS, LOAD, TRAIN)
    result = run_python("-m", "tfspecs", "run", tmp_path / "a.ipynb", timeout=600)
    assert (result.returncode, result.stdout) == (0, TRAINED), result.stderr


@pytest.mark.parametrize("cells", [(LOAD, IMPORTS), (IMPORTS, LOAD)], ids=["first", "late"])
def test_in_a_kernel(cells, tmp_path):
    env = {**os.environ, "PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path)}
    env["TF_USE_LEGACY_KERAS"] = "0" if HAS_KERAS_3 else "1"  # The one that does not work.
    if not HAS_KERAS_3 and cells[0] == IMPORTS:
        cells = ("import tensorflow", *reversed(cells))
    printed = {"stdout": "", "stderr": ""}

    def keep(message):
        if message["msg_type"] == "stream":
            printed[message["content"]["name"]] += message["content"]["text"]

    with manager.run_kernel(env=env, cwd=tmp_path, startup_timeout=300) as client:
        for cell in (*cells, TRAIN):
            reply = client.execute_interactive(cell, output_hook=keep, timeout=600)["content"]
            assert reply["status"] == "ok", "\n".join(reply["traceback"])
    assert printed["stdout"].endswith(TRAINED)
    assert ("These stay old" in printed["stderr"]) == (cells[0] == IMPORTS)
    assert "stays Keras 3" not in printed["stderr"]
