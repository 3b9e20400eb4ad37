"""Checkpoints and saved policies that TF-Agents wrote on TensorFlow 2.15."""

import json
import pathlib
import runpy
import shutil

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.policies import policy_loader
from tf_agents.policies.py_tf_eager_policy import SavedModelPyTFEagerPolicy
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer

from tfspecs import agents

DATA = pathlib.Path(__file__).parents[1] / "data" / "tf215"
WRITER = runpy.run_path(str(DATA / "write.py"))
EXPECTED = {
    kind: json.loads((DATA / kind / "expected.json").read_text()) for kind in WRITER["KINDS"]
}

pytestmark = pytest.mark.parametrize("kind", EXPECTED)


@pytest.fixture(autouse=True)
def _installed():
    with agents.installed():
        yield


def assert_matches(found, expected):
    """Requires equal actions and steps, and floats that differ only by rounding."""
    for name, value in found.items():
        np.testing.assert_allclose(value, expected[name], rtol=1e-4, atol=1e-5, err_msg=name)


def test_the_saved_models_act_the_same(kind):
    greedy, collect = (tf.saved_model.load(str(DATA / kind / x)) for x in ("greedy", "collect"))
    found = {
        **WRITER["act"](greedy),
        "q_values": greedy.q_values(WRITER["time_steps"]()[0].observation),
        "train_step": greedy.get_train_step(),
    }
    assert_matches(found, EXPECTED[kind]["saved"])
    assert_matches(WRITER["act"](collect), EXPECTED[kind]["collect"])


@pytest.mark.parametrize(("name", "result"), [("greedy", "saved"), ("collect", "collect")])
def test_an_eager_policy_acts_the_same(kind, name, result):
    policy = SavedModelPyTFEagerPolicy(
        str(DATA / kind / name), load_specs_from_pbtxt=True, batch_time_steps=False
    )
    assert_matches(WRITER["act"](policy, np.asarray), EXPECTED[kind][result])


@pytest.mark.parametrize(
    ("names", "result"),
    [
        (["greedy"], "saved"),
        (["collect"], "collect_by_episode"),
        (["greedy", "trained_weights"], "trained"),
    ],
)
def test_a_policy_from_the_loader_acts_the_same(kind, names, result):
    policy = policy_loader.load(*(str(DATA / kind / name) for name in names))
    assert_matches(WRITER["act_by_episode"](policy), EXPECTED[kind][result])


@pytest.mark.parametrize(
    "buffer_class", [TFUniformReplayBuffer, agents.TFUniformReplayBuffer], ids=["original", "ours"]
)
def test_training_goes_on_from_a_checkpoint(kind, buffer_class, tmp_path):
    """The losses depend on the buffer, the target network and Adam's moments."""
    directory, expected = tmp_path / "checkpoint", EXPECTED[kind]
    shutil.copytree(DATA / kind / "checkpoint", directory)
    run = WRITER["Run"](kind, directory, buffer_class)
    assert_matches(run.results(), expected["saved"])
    np.testing.assert_allclose(run.train(), expected["losses"], rtol=1e-4)
    run.checkpointer.initialize_or_restore().assert_consumed()
    assert_matches(run.results(), expected["trained"])
    run.checkpointer.save(run.train_step)
    assert_matches(WRITER["Run"](kind, directory, buffer_class).results(), expected["trained"])
