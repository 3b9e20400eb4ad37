import numpy as np
import pytest
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.specs import ArraySpec

from tests.agents.corrections.value_support import said  # noqa: F401


@pytest.mark.parametrize("count", [0, 2, 4, 6])
def test_it_gives_the_held_items_oldest_first(count, said):  # noqa: F811
    buffer = PyUniformReplayBuffer(ArraySpec([], np.int32), 4)
    for number in range(count):
        buffer.add_batch(np.int32([number]))
    assert buffer.gather_all().tolist() == [list(range(count))[-4:]]
    assert ("gather_all" in said) == (count != 4)
