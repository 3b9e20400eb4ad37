"""A program exits, though its iterators are still calling Python on other threads."""

import pytest

from tests.support import run_python

PROGRAM = """
import atexit, faulthandler
faulthandler.dump_traceback_later(300, exit=True)
atexit.register(lambda: print(len(next(iterator))))
import numpy as np, tensorflow as tf, tfspecs
spec, step = tf.TensorSpec([2]), np.zeros(2, np.float32)
{}

class Last:
    def __del__(self, next=next, print=print):
        print(next(iterator, "ended"))

def slow(value):
    return tf.ones(3) * tf.reduce_sum(tf.linalg.expm(tf.random.normal([200, 200])))

iterator = iter(dataset.map(slow).prefetch(10**6))
next(iterator)
atexit.register(id, Last())  # It is dropped after all handlers have run.
"""
SOURCES = {
    "store": """
from tfspecs.replay import Store
store = Store(spec, 9)
store.add(step)
dataset = store.dataset(1).map(lambda batch: batch.data)
""",
    "buffer of TF-Agents": """
import tfspecs.agents
tfspecs.agents.install()
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.specs import ArraySpec
buffer = PyUniformReplayBuffer(ArraySpec((2,), np.float32), 9)
buffer.add_batch(step[None])
dataset = buffer.as_dataset()
""",
}


@pytest.mark.parametrize("source", SOURCES)
def test_iterators_end_after_the_exit_handlers_and_before_the_shutdown(source):
    result = run_python("-c", PROGRAM.format(SOURCES[source]))
    assert (result.returncode, result.stdout) == (0, "3\nended\n"), result.stderr[-3000:]
