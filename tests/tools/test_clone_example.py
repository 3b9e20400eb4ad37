"""The example that goes from records to an exported policy."""

import pytest

import tfspecs
from tests.support import HAS_KERAS_3, python_output


@pytest.mark.skipif(not HAS_KERAS_3, reason="needs Keras 3")
def test_a_short_run_learns_to_balance(tmp_path):
    options = ["--directory", tmp_path, "--episodes", 6, "--epochs", 3]
    output = python_output("tools/examples/clone_behaviour.py", *options, timeout=400)
    expert, clone = (float(line.rpartition(": ")[2]) for line in output.splitlines()[-2:])
    assert expert == 500
    assert clone > 100  # Random actions get about 22.
    assert tfspecs.load(tmp_path / "steps.tfrecord").keys() == {"observation", "action"}
