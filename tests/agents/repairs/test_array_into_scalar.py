import numpy as np
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.specs import ArraySpec


def test_the_python_buffer_takes_an_array_of_one_number_for_a_scalar():
    buffer = PyUniformReplayBuffer({"a": ArraySpec((), np.float32)}, 3)
    buffer.add_batch({"a": np.float32([[2.5]])})
    item = buffer.get_next()["a"]
    assert (item.shape, item) == ((), 2.5)
