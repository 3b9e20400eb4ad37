"""Both buffers store a bool as 0 or 1 where a number is due, as the originals do."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.specs import ArraySpec, tensor_spec

from tfspecs import SpecError, agents

SPEC = {"action": ArraySpec((), np.int32), "discount": ArraySpec((), np.float32)}
BATCH = {"action": np.array([True]), "discount": np.array([False])}


def contents(buffer):
    leaves = map(np.asarray, tf.nest.flatten(buffer.gather_all()))
    return [(leaf.dtype, leaf.tolist()) for leaf in leaves]


@pytest.mark.parametrize(
    ("original", "arguments"),
    [
        (PyUniformReplayBuffer, (SPEC, 1)),
        (TFUniformReplayBuffer, (tensor_spec.from_spec(SPEC), 1, 1)),
    ],
)
def test_bools_are_stored_as_the_original_stores_them(original, arguments):
    theirs, ours = original(*arguments), getattr(agents, original.__name__)(*arguments)
    theirs.add_batch(BATCH)
    ours.add_batch(BATCH)
    assert contents(ours) == contents(theirs)
    ours.add({"action": False, "discount": np.True_})
    with pytest.raises(SpecError, match="discount"):
        ours.add_batch({**BATCH, "discount": np.ones((1, 2), bool)})
    assert contents(ours) == [(np.int32, [[0]]), (np.float32, [[1.0]])]
