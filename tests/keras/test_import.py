import importlib

import pytest

import tfspecs
from tests.support import HAS_KERAS_3


def test_a_star_import_leaves_the_name_keras_alone():
    assert "keras" not in tfspecs.__all__


def test_the_package_loads_at_first_use_or_says_what_it_needs():
    if HAS_KERAS_3:
        assert tfspecs.keras.inputs.__name__ == "inputs"
    else:
        with pytest.raises(ImportError, match="needs Keras 3"):
            importlib.import_module("tfspecs.keras")
