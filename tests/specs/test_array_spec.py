"""Array specs and dtypes beside TensorFlow. tests/numpy_only has the rest."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework import types_pb2

import tfspecs
from tests.support import B, S
from tfspecs import ArraySpec, BoundedArraySpec, LazyStack
from tfspecs.specs._dtypes import as_dtype, dtype_of


def every_dtype():
    for number in types_pb2.DataType.values():
        try:
            yield tf.as_dtype(number)
        except TypeError:
            continue


@pytest.mark.parametrize("given", list(every_dtype()), ids=lambda dtype: dtype.name)
def test_dtype_agrees_with_tensorflow(given):
    ours, theirs = dtype_of(given), given.base_dtype
    assert ours.tensorflow is theirs and tf.as_dtype(ours) is theirs and theirs == ours
    assert ours is as_dtype(given.name) is pickle.loads(pickle.dumps(ours))
    for name in ("name", "is_bool", "is_integer", "is_unsigned", "is_floating", "is_complex"):
        assert getattr(ours, name) == getattr(theirs, name), name
    assert ours.real_dtype == theirs.real_dtype.name
    if theirs.is_numpy_compatible:
        assert ours.numpy == np.dtype(theirs.as_numpy_dtype) and dtype_of(ours.numpy) is ours
    if theirs.is_integer or theirs.is_floating:
        assert ours.limits == (theirs.min, theirs.max) and ours.size == theirs.size


@pytest.mark.parametrize("dtype", [float, bool, object, "float", "half", "double", 3, np.uint8])
def test_with_dtype_reads_a_dtype_as_tensorflow_does(dtype):
    assert tfspecs.with_dtype(B([], tf.int64, 0, 1), dtype).dtype is tf.as_dtype(dtype)


def test_tensorflows_shapes_and_dtypes_make_array_specs():
    assert ArraySpec(tf.TensorShape([None, 2]), tf.string) == ArraySpec([None, 2], object)
    assert ArraySpec(tf.TensorShape(None), tf.bool).shape is None
    with pytest.raises(TypeError, match="cannot hold resource"):
        ArraySpec([], tf.resource)


def test_bfloat16():
    spec = BoundedArraySpec([2], "bfloat16", [-np.inf, 0.1], tf.constant(3, tf.bfloat16))
    assert spec.dtype == tf.bfloat16.as_numpy_dtype and pickle.loads(pickle.dumps(spec)) == spec
    for values in (tfspecs.sample(spec, [50], seed=0), tfspecs.zeros(spec) + spec.maximum):
        assert values.dtype == spec.dtype and tfspecs.contains(values, spec)
    assert tfspecs.with_dtype(spec, np.int8) == BoundedArraySpec([2], np.int8, [-128, 0], 3)


class StandIn(BoundedArraySpec):
    _stands_in_for_tf_agents = True


class OtherLibrarysSpec:
    shape, dtype, name, minimum, maximum = (2,), np.dtype(np.int32), None, 0, 5


@pytest.mark.parametrize(
    ("spec", "cls"),
    [
        (BoundedArraySpec([2], np.int32, 0, 5), BoundedArraySpec),
        (StandIn([2], np.int32, 0, 5), tfspecs.BoundedTensorSpec),
        (OtherLibrarysSpec(), tfspecs.BoundedTensorSpec),
    ],
)
def test_the_class_of_a_result(spec, cls):
    assert type(tfspecs.add_outer_dims(spec, [1])) is type(tfspecs.remove_outer_dims(spec)) is cls
    assert type(tfspecs.with_dtype(spec, tf.int8)) is cls
    for other in (spec, BoundedArraySpec([2], np.int32, 0, 9)):
        assert type(LazyStack([{"a": spec}, {"a": other}])["a"]) is cls


def test_spec_of_gives_array_specs_on_request():
    assert tfspecs.spec_of(np.zeros(2, np.float32)) == S([2])
    specs = tfspecs.spec_of([tf.zeros([4, 2]), tf.constant(["a"])], 1, array_specs=True)
    assert specs == [ArraySpec([2], np.float32), ArraySpec([], object)]
    with pytest.raises(ValueError, match="a: an array spec cannot describe a sparse"):
        tfspecs.spec_of({"a": tf.sparse.eye(2)}, array_specs=True)


def test_array_specs_describe_the_arguments_of_a_function():
    spec = {"x": ArraySpec([None], np.float32), "n": BoundedArraySpec([], np.int32, 0, 3)}
    scaled = tfspecs.function(spec)(lambda v: v["x"] * tf.cast(v["n"], tf.float32))
    for size in (1, 3):
        result = scaled({"x": np.ones(size, np.float32), "n": tf.constant(2)})
        assert result.numpy().tolist() == [2] * size
    with pytest.raises(tfspecs.SpecError, match="x"):
        scaled({"x": np.ones(2, np.int32), "n": tf.constant(2)})
