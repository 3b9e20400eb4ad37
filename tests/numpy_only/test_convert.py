import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import tfspecs
from tfspecs import ArraySpec, BoundedArraySpec
from tfspecs.convert._inbound import as_array_specs

SPECS = {
    "box": BoundedArraySpec([2], np.float32, [0, -np.inf], [1, np.inf]),
    "choice": BoundedArraySpec([], np.int64, 0, 3),
    "inner": {"counts": BoundedArraySpec([2], np.int64, 0, [1, 4])},
}


def where_missing(module):
    return pytest.mark.skipif(bool(importlib.util.find_spec(module)), reason=f"has {module}")


@pytest.mark.parametrize(
    ("library", "name"),
    [("gymnasium", "to_gymnasium_space"), ("gym", "to_gym_space"), ("dm_env", "to_dm_env_spec")],
)
def test_both_ways(library, name):
    pytest.importorskip(library)
    back = as_array_specs(getattr(tfspecs, name)(SPECS))
    assert back == SPECS and list(back) == list(SPECS)


@where_missing("tensorflow")  # TorchRL can import TensorFlow itself.
def test_torchrl():
    pytest.importorskip("torchrl")
    assert as_array_specs(tfspecs.to_torchrl_spec(SPECS)) == SPECS


def test_a_text_space_keeps_its_limits():
    space = pytest.importorskip("gymnasium.spaces").Text(4, min_length=2, charset="ab")
    spec = as_array_specs(space)
    assert isinstance(spec, ArraySpec) and tfspecs.to_gymnasium_space(spec) == space


def test_dm_env_keeps_names_and_the_kind_of_string():
    specs = pytest.importorskip("dm_env.specs")
    theirs = [
        specs.StringArray([2], str, "a"),
        specs.StringArray([], bytes),
        specs.Array([1], "i1"),
    ]
    assert repr(tfspecs.to_dm_env_spec(as_array_specs(theirs))) == repr(theirs)


def test_refusals_name_the_path():
    spaces = pytest.importorskip("gymnasium.spaces")
    with pytest.raises(TypeError, match="a: a OneOf space"):
        as_array_specs({"a": spaces.OneOf([spaces.Discrete(2)])})
    with pytest.raises(TypeError, match="a/0: a ndarray is not a spec"):
        as_array_specs({"a": [np.zeros(1)]})
    with pytest.raises(ValueError, match="a: a space needs every dim"):
        tfspecs.to_gymnasium_space({"a": ArraySpec([2, None], np.float32)})


@where_missing("tf_agents")
def test_to_array_spec_gives_ours_without_tf_agents():
    pytest.importorskip("gymnasium")
    assert tfspecs.to_array_spec(tfspecs.to_gymnasium_space(SPECS)) == SPECS


@where_missing("tf_agents")
def test_the_class_of_a_result_does_not_depend_on_what_was_imported_before():
    pytest.importorskip("dm_env")
    source = """
import sys, dm_env.specs, tfspecs
spec = tfspecs.to_array_spec(dm_env.specs.Array([2], "float32"))
print("tensorflow" in sys.modules, type(tfspecs.add_outer_dims(spec, 3)).__name__)
"""
    output = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    name = "TensorSpec" if importlib.util.find_spec("tensorflow") else "ArraySpec"
    assert output.stdout.split() == ["False", name], output.stderr


@where_missing("tensorflow")
def test_to_tensor_spec_says_that_it_needs_tensorflow():
    with pytest.raises(ImportError, match="to_tensor_spec needs TensorFlow"):
        tfspecs.to_tensor_spec(SPECS)
