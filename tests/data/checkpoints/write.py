"""Writes the checkpoints of one version, with the tfspecs that is on the path.

    python tests/data/checkpoints/write.py DIRECTORY [NAME ...]

`version1` was written by commit 9abfd5a. A directory is never written again.
"""

import sys

import numpy as np
import tensorflow as tf
from tf_agents.specs import ArraySpec

from tfspecs import agents

#: The batch sizes that each buffer is given. All of them wrap around.
BATCHES = {"tf": [2] * 5, "singles": [1] * 9, "mixed": [1, 1, 3, 3, 2, 2], "objects": [2] * 4}
TEXT_DTYPES = {"tf": object, "singles": "S6", "mixed": "U6", "objects": object}


def empty(name):
    numbers = {"env": ArraySpec((), np.int32), "step": ArraySpec((2,), np.float32)}
    spec = {"numbers": numbers, "text": ArraySpec((), TEXT_DTYPES[name])}
    if name == "tf":
        return agents.TFUniformReplayBuffer(spec, 2, 3)
    return agents.PyUniformReplayBuffer(spec, 7)


def batch(step, rows):
    numbers = {"env": np.arange(rows), "step": np.full((rows, 2), step, np.float32)}
    return {"numbers": numbers, "text": np.array([b"x" * step] * rows, object)}


def filled(name):
    buffer = empty(name)
    for step, rows in enumerate(BATCHES[name]):
        buffer.add_batch(batch(step % 7, rows))
    return buffer


if __name__ == "__main__":
    for name in sys.argv[2:] or BATCHES:
        tf.train.Checkpoint(buffer=filled(name)).write(f"{sys.argv[1]}/{name}")
