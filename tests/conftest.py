"""Imports TensorFlow and repairs TF-Agents, for all but the tests of tests/numpy_only."""

import functools
import importlib.util
import os
import pathlib

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

HAS_TENSORFLOW = importlib.util.find_spec("tensorflow") is not None
NUMPY_ONLY = pathlib.Path(__file__).resolve().parent / "numpy_only"

# Beside TensorFlow, that folder needs a process of its own, which test_package.py starts. A path
# that is named on the command line is never ignored.
collect_ignore = [
    path.name for path in NUMPY_ONLY.parent.iterdir() if (path == NUMPY_ONLY) == HAS_TENSORFLOW
]


@functools.cache
def _make_two_devices():
    """The tf.distribute tests use both. This must come before TensorFlow's runtime starts."""
    import tensorflow as tf

    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


def _repair_agents():
    """Test files import TF-Agents without `install`, to compare with its own functions."""
    if importlib.util.find_spec("tf_agents") is not None:
        importlib.import_module("tfspecs.agents._upstream").repair()


class _ModuleThatNeedsTensorFlow(pytest.Module):
    def collect(self):
        _repair_agents()
        _make_two_devices()
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    if NUMPY_ONLY in module_path.resolve().parents:
        return None
    return _ModuleThatNeedsTensorFlow.from_parent(parent, path=module_path)
