"""Inputs that NumPy 1 and 2, or TensorFlow 2.15 and 2.22, treat differently."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import S
from tfspecs import agents
from tfspecs.agents import nest_utils


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint64])
def test_the_sizes_of_samples_may_be_any_numpy_integers(dtype):
    buffer = agents.PyUniformReplayBuffer(S([], tf.int64), 600)
    for step in range(300):
        buffer.add_batch(np.int64([step, -step]))

    def samples(rows, steps):
        np.random.seed(0)
        found = [buffer.get_next(rows, steps), next(iter(buffer.as_dataset(rows, steps)))]
        found += buffer.as_dataset(rows, steps, single_deterministic_pass=True)
        return [np.asarray(sample).tolist() for sample in found]

    assert samples(dtype(100), dtype(100)) == samples(100, 100)


@pytest.mark.parametrize("number", [-1, 2**64])
@pytest.mark.parametrize("convert", [np.asarray, tf.constant])
def test_a_number_that_uint64_cannot_hold_is_refused_by_path(convert, number):
    first, second = {"a": convert(np.uint64(2**64 - 1))}, {"a": number}
    with pytest.raises(ValueError, match=f"a: {number} is out of range for uint64"):
        nest_utils.stack_nested_tensors([first, second])
    for branches in ((first, second), (second, first)):
        with pytest.raises(ValueError, match=f"a: {number} is out of range for uint64"):
            nest_utils.where(True, *branches)


def test_text_does_not_become_a_bool():
    with pytest.raises(ValueError, match="a: '0' would become"):
        nest_utils.stack_nested_tensors([{"a": True}, {"a": np.str_("0")}])
