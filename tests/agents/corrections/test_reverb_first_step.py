import numpy as np
import pytest
import tensorflow as tf

from tests.agents.error_hooks import test_buffers_and_observers
from tests.agents.error_hooks.test_buffers_and_observers import STEP, observer_of
from tests.agents.error_hooks.training import arrays

buffer = test_buffers_and_observers.buffer


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (arrays(STEP, 1), "a batch of 1"),
        (arrays(STEP)._replace(reward=0.5), "reward +dtype +expected float32, found float64"),
        (arrays(STEP)._replace(action=np.int32([1])), r"action .*expected \[\], found \[1\]"),
        (arrays(STEP)._replace(observation={k: np.zeros(3, "f") for k in ("speed", "x")}), "'x'"),
    ],
)
def test_steps_that_a_dataset_could_not_read(buffer, step, words):
    early = observer_of(buffer)
    early(step)
    with pytest.raises(tf.errors.InvalidArgumentError, match=words):
        buffer.as_dataset(1, 2)


def test_an_observer_that_starts_after_the_dataset(buffer):
    buffer.as_dataset(1, 2)
    observer = observer_of(buffer)
    with pytest.raises(tf.errors.InvalidArgumentError, match="a batch of 1"):
        observer(arrays(STEP, 1))
    with pytest.raises(tf.errors.InvalidArgumentError, match="sequence_length=3.*length=2"):
        observer_of(buffer, length=3)(arrays(STEP))
