"""Keras' variables and symbolic inputs as leaves."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfspecs as t
from tests.support import B, S, dense


@pytest.fixture
def kernel():
    layer = keras.layers.Dense(2, kernel_initializer="ones")
    layer.build((None, 3))
    return layer.kernel


def test_a_variable_is_a_value(kernel):
    values, specs = {"w": kernel}, {"w": B([3, 2], tf.float32, 0, 0.5)}
    assert t.spec_of(values) == {"w": S([3, 2])} and t.check(values, specs) is values
    assert [fault.kind for fault in t.explain(values, specs).faults] == ["bounds"]
    assert not t.contains(values, specs) and not tf.function(lambda: t.contains(values, specs))()
    assert dense(t.project(values, specs)["w"]) == [[0.5] * 2] * 3
    assert t.is_batched_nested_tensors(values, {"w": S([2])})
    assert t.outer_shape(values, {"w": S([2])}).numpy().tolist() == [3]
    conform = functools.partial(t.conform, values, {"w": S([3, 2], tf.float16)}, 1)
    for result in (conform(), tf.function(lambda: conform())()):
        assert (result["w"].shape, result["w"].dtype) == ((1, 3, 2), tf.float16)
    assert "expected int32, found float32" in str(t.explain(values, {"w": S([3, 2], tf.int32)}))


def test_a_variable_is_an_operand(kernel):
    assert t.function(S([2]))(lambda x: 2 * x)(kernel).shape == (3, 2)
    assert t.stack([kernel, tf.ones([3, 2])]).shape == (2, 3, 2)
    assert t.ravel(kernel, S([3, 2]), tf.float64).shape == (6,)
    with tf.GradientTape() as tape:
        rows = t.gather(t.concat([kernel, kernel]), [0, 3])
    assert np.sum(tf.convert_to_tensor(tape.gradient(rows, kernel))) == 4


def test_an_input_is_a_batch_of_unknown_size():
    values = {"x": keras.Input((3,)), "name": keras.Input((), dtype="string")}
    specs = {"x": B([3], tf.float32, 0, 1), "name": S([], tf.string)}
    assert t.spec_of(values, 1) == {"x": S([3]), "name": S([], tf.string)}
    assert t.explain(values, specs, 1).ok and t.contains(values, specs) is True
    assert t.check(values, specs, 1, bounds=True) is values
    assert t.conform({**values, "more": 1}, specs, 1)["x"] is values["x"]
    assert t.is_batched_nested_tensors(values, specs, strict=True)
    assert t.outer_rank(values, specs) == 1
    report = t.explain(values, {"x": S([4], tf.int32), "name": S([], tf.string)}, 1)
    assert [(fault.kind, fault.found) for fault in report.faults] == [
        ("dtype", "float32"),
        ("shape", "[None, 3]"),
    ]
    if not tf.is_tensor(values["x"]):  # Keras 3, whose inputs TensorFlow's ops refuse.
        for call in (t.outer_shape, t.ravel):
            with pytest.raises(TypeError, match="x: .*call this in a layer"):
                call({"x": values["x"]}, {"x": specs["x"]})
        assert "keras.ops.cast(x, 'float16')" in str(t.explain(values["x"], S([3], tf.float16)))
    model = keras.Model(values["x"], t.project(values["x"], specs["x"]))
    assert dense(model(np.float32([[-1, np.nan, 2]]))) == [[0, 0, 1]]


def test_sparse_and_ragged_inputs():
    values = [keras.Input((3,), sparse=True), keras.Input((None, 2), ragged=True)]
    specs = [tf.SparseTensorSpec([3]), tf.RaggedTensorSpec([None, 2], ragged_rank=0)]
    assert t.spec_of(values, 1) == specs and t.explain(values, specs, 1).ok
    assert not t.contains(values[0], S([3]))
