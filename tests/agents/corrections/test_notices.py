import contextlib

import numpy as np
import pytest
import tensorflow as tf
from tf_agents import trajectories
from tf_agents.distributions import utils
from tf_agents.networks.actor_distribution_network import ActorDistributionNetwork
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.specs import ArraySpec, BoundedTensorSpec

from tests.agents.corrections.test_n_step import windows
from tests.agents.corrections.value_support import said  # noqa: F401
from tfspecs.agents._patching import declared


@pytest.mark.parametrize("patch", declared("corrections"), ids=lambda patch: patch.name)
def test_each_correction_has_evidence(patch):
    assert patch.evidence.endswith(".")


def test_a_line_is_said_once_and_only_where_a_result_changes(caplog, said):  # noqa: F811
    trajectories.to_n_step_transition(windows([[1, 1, 1, 1]], np.ones((1, 4))), 1.0)
    assert not said
    for _ in range(2):
        trajectories.to_n_step_transition(windows([[1, 2, 0, 1]], np.ones((1, 4))), 1.0)
    (line,) = [record.getMessage() for record in caplog.records if record.name == "tfspecs"]
    assert "n_step" in line and "--exact" in line


def python_buffer():
    return PyUniformReplayBuffer({key: ArraySpec([], np.int32) for key in "ab"}, 2)


def tf_buffer():
    return TFUniformReplayBuffer(tf.TensorSpec([]), 2, 2)


def compare_a_vector_of_actions():
    spec = BoundedTensorSpec([2], tf.int32, 0, 1)
    output = ActorDistributionNetwork(tf.TensorSpec([1]), spec).create_variables()
    utils.assert_specs_are_compatible(output, spec, "")


REACHING = {
    "buffer_keys": lambda: python_buffer().add_batch({key: np.int32([1]) for key in "bc"}),
    "empty_buffer": lambda: python_buffer().get_next(),
    "failed_add": lambda: tf_buffer().add_batch(tf.ones([3, 3])),
    "torn_items": lambda: tf_buffer().as_dataset(),
    "wrapped_pass": lambda: tf_buffer().as_dataset(single_deterministic_pass=True),
    "discrete_vectors": compare_a_vector_of_actions,
}


@pytest.mark.parametrize("name", REACHING)
def test_a_correction_speaks_when_it_is_reached(name, said):  # noqa: F811
    with contextlib.suppress(ValueError, tf.errors.InvalidArgumentError):
        REACHING[name]()
    assert name in said
