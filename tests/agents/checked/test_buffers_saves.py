"""Saving the TF buffer while a graph adds to it."""

import sys

import pytest
import tensorflow as tf

from tests.agents.corrections.test_whole_items import SPEC, adding, assert_consecutive_and_whole
from tests.support import python_output
from tfspecs import agents

DATASET_PROGRAM = """
import sys, tensorflow as tf, tfspecs.agents
spec = {"a": tf.TensorSpec([5000], tf.int64), "b": tf.TensorSpec([], tf.int64)}
buffer, copy = (tfspecs.agents.TFUniformReplayBuffer(spec, 1, 4) for _ in range(2))
add = lambda t: buffer.add_batch({"a": tf.fill([1, 5000], t), "b": t[None]})
adding = iter(tf.data.Dataset.range(10**9).map(add).prefetch(10**6))
next(adding)
for _ in range(20):
    path = tf.train.Checkpoint(buffer=buffer).write(sys.argv[1])
    tf.train.Checkpoint(buffer=copy).read(path)
    a, b = (leaf.numpy()[0] for leaf in tf.nest.flatten(copy.gather_all()))
    print((a == b[:, None]).all() and b.max() == int(copy._last_id))
del adding
"""

MEMORY_PROGRAM = """
import resource, sys, tensorflow as tf, tfspecs.agents
buffer = tfspecs.agents.TFUniformReplayBuffer(tf.TensorSpec([2**20], tf.uint8), 1, 200)
add = tf.function(lambda: buffer.add_batch(tf.ones([1, 2**20], tf.uint8)))
checkpoint = tf.train.Checkpoint(buffer=buffer)
add()
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
padding = b"x" * ((peak() - resident()) << 20)  # So that any further memory raises the peak.
before = peak()
path = checkpoint.write(sys.argv[1])
add()
print(peak() - before)
checkpoint.read(path).assert_consumed()
add()
print(resident() - before)
"""


def test_a_checkpoint_is_whole_while_a_thread_adds(tmp_path):
    buffer, copy = (agents.TFUniformReplayBuffer(SPEC, 1, 4) for _ in range(2))
    with adding(buffer):
        for _ in range(5):
            path = tf.train.Checkpoint(buffer=buffer).write(str(tmp_path / "c"))
            tf.train.Checkpoint(buffer=copy).read(path)
            assert_consecutive_and_whole(copy.gather_all())


def test_a_checkpoint_is_whole_while_a_dataset_adds(tmp_path):
    # It needs a process with no other Python thread.
    assert python_output("-c", DATASET_PROGRAM, str(tmp_path / "c")).split() == ["True"] * 20


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_buffer_that_nothing_uses_meanwhile_is_not_copied(tmp_path):
    megabytes = python_output("-c", MEMORY_PROGRAM, str(tmp_path / "c")).split()
    assert max(map(int, megabytes)) < 100
