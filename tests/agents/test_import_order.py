"""The modules work when they are imported before TensorFlow is."""

import subprocess
import sys

PROGRAM = """
import sys
import tfspecs.agents
from tfspecs.agents import composite, install, nest_utils
assert "tensorflow" not in sys.modules

from tfspecs.agents._checked._py_buffer import PyUniformReplayBuffer  # As `pickle` would.
import tensorflow as tf

buffer = PyUniformReplayBuffer(tf.TensorSpec([]), 4)
assert not isinstance(buffer, Exception)
assert len(nest_utils.unstack_nested_arrays(tf.zeros([3]))) == 3
assert composite.squeeze(tf.sparse.from_dense([[0, 7]]), 0).shape == [2]
"""


def test_tensorflow_may_be_imported_last():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
