"""The drop-ins give the same results for `tfspecs.ArraySpec`s as for other specs."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.specs import array_spec

import tfspecs
from tfspecs import agents
from tfspecs.agents import tensor_spec


def specs_of(module):
    return {
        "action": module.BoundedArraySpec([2], np.int32, -1, 300, "action"),
        "observation": module.ArraySpec([2, 3], np.float32, "observation"),
    }


@pytest.mark.parametrize("module", [tfspecs, array_spec])
@pytest.mark.parametrize(
    "function, arguments",
    [
        (tensor_spec.from_spec, ()),
        (tensor_spec.add_outer_dim, (4,)),
        (tensor_spec.add_outer_dims_nest, ([None, 4],)),
        (tensor_spec.remove_outer_dims_nest, (1,)),
        (tensor_spec.with_dtype, (tf.uint8,)),
        (tensor_spec.to_array_spec, ()),
        (agents.reverb_signature, (2,)),
    ],
)
def test_spec_functions_give_the_classes_of_tf_agents(module, function, arguments):
    given = specs_of(module)
    expected = function(tfspecs.to_tensor_spec(given), *arguments)
    result = function(given, *arguments)
    assert result == expected
    for key, spec in result.items():
        assert (type(spec), spec.name) == (type(expected[key]), expected[key].name)
        assert not isinstance(spec, tfspecs.ArraySpec)


@pytest.mark.parametrize("module", [tfspecs, array_spec])
def test_one_bounded_spec_is_sampled_as_a_tensor(module):
    spec = specs_of(module)["action"]
    sample = tensor_spec.sample_bounded_spec(spec, outer_dims=[5])
    assert isinstance(sample, tf.Tensor) and tfspecs.contains(sample, spec)


@pytest.mark.parametrize("module", [tfspecs, array_spec])
def test_buffers_hold_the_specs_of_tf_agents(module):
    specs = specs_of(module)
    in_python = agents.PyUniformReplayBuffer(specs, 4)
    in_tensorflow = agents.TFUniformReplayBuffer(specs, 2, 4)
    assert type(in_python.data_spec["action"]) is array_spec.BoundedArraySpec
    assert type(in_tensorflow.data_spec["action"]) is tfspecs.BoundedTensorSpec
    for buffer in (in_python, in_tensorflow):
        buffer.add_batch(tfspecs.zeros(specs, [2]))
        assert int(buffer.num_frames()) == 2
