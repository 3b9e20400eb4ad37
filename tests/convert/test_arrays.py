import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, S, needs_agents
from tfspecs.convert._inbound import as_array_specs

SPECS = {
    "a": B([2], tf.float32, [0, 1], 2, "a"),
    "n": B([], tf.int32, 0, 4),
    "s": S([2], tf.string, "s"),
}


def test_array_specs_keep_bounds_and_names():
    arrays = tfspecs.to_array_spec(SPECS)
    assert (arrays["a"].shape, arrays["a"].dtype, arrays["a"].name) == ((2,), np.float32, "a")
    assert (
        arrays
        == tfspecs.to_array_spec(arrays)
        != tfspecs.to_array_spec({**SPECS, "n": B([], tf.int32, 0, 5)})
    )
    assert repr(tfspecs.to_tensor_spec(arrays)) == repr(SPECS)


@needs_agents
def test_they_are_tf_agents_own():
    from tf_agents.specs import array_spec, tensor_spec

    assert tfspecs.BoundedTensorSpec is tensor_spec.BoundedTensorSpec
    arrays = tfspecs.to_array_spec(SPECS)
    assert arrays == tensor_spec.to_array_spec(SPECS)
    assert array_spec.check_arrays_nest(tfspecs.sample(arrays), arrays)
    assert tfspecs.contains(
        array_spec.sample_spec_nest(arrays["a"], np.random.RandomState(0)), SPECS["a"]
    )


def test_dm_env():
    specs = pytest.importorskip("dm_env.specs")
    theirs = tfspecs.to_dm_env_spec(SPECS)
    assert theirs["n"] == specs.DiscreteArray(5) and isinstance(theirs["s"], specs.StringArray)
    assert repr(tfspecs.to_tensor_spec(theirs)) == repr(SPECS)
    for key, spec in {**theirs, "text": specs.StringArray([2], str)}.items():
        spec.validate(tfspecs.sample(spec))
        spec.validate(tfspecs.zeros(spec) if key != "a" else tfspecs.sample(SPECS[key]).numpy())
        assert tfspecs.contains(spec.generate_value(), tfspecs.to_tensor_spec(spec))


def test_refusals():
    with pytest.raises(TypeError, match="a: NumPy has no dtype for variant"):
        tfspecs.to_array_spec({"a": S([], tf.variant)})
    with pytest.raises(ValueError, match="a: .*SparseTensorSpec"):
        tfspecs.to_array_spec({"a": tf.SparseTensorSpec([1])})
    with pytest.raises(TypeError, match="a: a ndarray is not a spec"):
        tfspecs.to_tensor_spec({"a": np.zeros(1)})


def test_as_array_specs_gives_our_classes():
    for given in (SPECS, tfspecs.to_array_spec(SPECS)):
        ours = as_array_specs(given)
        assert ours["n"] == tfspecs.BoundedArraySpec([], np.int32, 0, 4)
        assert repr(tfspecs.to_tensor_spec(ours)) == repr(SPECS)
    for spec in (tf.SparseTensorSpec([1]), S([], tf.variant), tf.data.DatasetSpec(S([]))):
        with pytest.raises((TypeError, ValueError), match="a/0: "):
            as_array_specs({"a": [spec]})
