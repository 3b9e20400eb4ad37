"""The hint for a batch of another size than the buffer's."""

import numpy as np
import pytest
import tensorflow as tf

from tfspecs import SpecError
from tfspecs.agents import TFUniformReplayBuffer

SPEC = {"x": tf.TensorSpec([2]), "y": tf.TensorSpec([])}


def batch(x, y):
    return {"x": np.ones((x, 2), np.float32), "y": np.ones(y, np.float32)}


def test_the_hint_points_at_batch_size():
    with pytest.raises(SpecError, match=r"batch_size is 64.*make it with batch_size=3"):
        TFUniformReplayBuffer(SPEC, batch_size=64, max_length=2).add_batch(batch(3, 3))
    buffer = TFUniformReplayBuffer(SPEC, batch_size=3, max_length=2)
    buffer.add_batch(batch(3, 3))
    assert buffer.num_frames() == 3


def test_one_odd_leaf_is_not_blamed_on_batch_size():
    with pytest.raises(SpecError) as caught:
        TFUniformReplayBuffer(SPEC, batch_size=3, max_length=2).add_batch(batch(3, 2))
    assert "batch_size=" not in str(caught.value)
