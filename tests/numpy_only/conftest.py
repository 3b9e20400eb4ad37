"""Tests of what needs only NumPy. A test here fails if it makes the process import TensorFlow.

Mark a test `without_tensorflow` if it holds only where TensorFlow is not installed.
"""

import importlib.util
import sys

import pytest


def _is_imported():
    return sys.modules.get("tensorflow") is not None


def pytest_runtest_setup(item):
    if item.get_closest_marker("without_tensorflow") and importlib.util.find_spec("tensorflow"):
        pytest.skip("holds only where TensorFlow is not installed")


@pytest.fixture(autouse=True)
def _imports_no_tensorflow():
    before = _is_imported()
    yield
    assert before or not _is_imported(), "This test imported TensorFlow."
