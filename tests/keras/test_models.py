import collections
import json
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import ROOT, B, Point, S, python_output
from tfspecs.keras import Encode, inputs

pytestmark = pytest.mark.filterwarnings("ignore:When providing `inputs` as a dict")

GEAR, POS = B([], tf.int32, -1, 2), B([2], tf.float64, -1, 1)
ODD = {
    **dict.fromkeys(["a/b", "a_b_1", "", "unnamed", "encode", "class_name", "é x"], GEAR),
    **dict.fromkeys(["a_b", "dense", "dense_input", "config"], POS),
    "a": {"b": B([2, 2], tf.uint8, 0, 255), "on": S([], tf.bool), "none": ()},
}
SPECS = {
    "odd keys": ODD,
    "sequences": (GEAR, [POS, Point(GEAR, {"b": POS})]),
    "ordered": collections.OrderedDict(z=GEAR, a=B([], tf.int32, 5, 6)),
    "bare": GEAR,
}


def model_for(spec):
    nest = inputs(spec)
    return keras.Model(nest, keras.layers.Dense(1, name="dense")(Encode(spec, name="encode")(nest)))


def steps_of(spec):
    return tfspecs.sample(tfspecs.to_array_spec(spec), [4], seed=0)


def test_inputs_have_the_form_of_their_specs():
    nest = inputs(
        Point(S([None, 2], tf.string), [tf.SparseTensorSpec([3]), tf.RaggedTensorSpec([None])])
    )
    assert (nest.x.name, nest.x.shape, nest.x.dtype) == ("x", (None, None, 2), "string")
    assert nest.y[0].sparse and nest.y[1].ragged
    with pytest.raises(ValueError, match=r"a/0.*rank"):
        inputs({"a": [S(None)]})


def test_keys_that_keras_allows_are_the_names():
    spec = dict.fromkeys(["a_b", "angle"], POS) | {"a": {"b": POS}}
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert [x.name for x in model_for(spec).inputs] == ["a_b_1", "a_b", "angle"]


@pytest.mark.parametrize("name", SPECS)
def test_a_model_fits_saves_and_loads(name, tmp_path):
    model, steps, targets = model_for(SPECS[name]), steps_of(SPECS[name]), np.ones(4, np.float32)
    before = model(steps)
    model.compile("adam", "mse")
    model.fit(steps, targets, verbose=0)
    if name == "odd keys":
        model.fit(tf.data.Dataset.from_tensor_slices((steps, targets)).batch(3), verbose=0)
    assert not np.array_equal(model(steps), before)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(steps), model(steps))
    np.testing.assert_array_equal(keras.models.clone_model(model)(steps).shape, (4, 1))


def test_fit_refuses_a_value_out_of_bounds():
    model = model_for({"gear": GEAR})
    model.compile("sgd", "mse")
    with pytest.raises(tf.errors.InvalidArgumentError, match="gear cannot be encoded"):
        model.fit({"gear": np.int32([0, 3])}, np.ones(2), verbose=0)


def test_integer_keys_after_loading(tmp_path):
    spec = {2: GEAR, 10: B([], tf.int32, 0, 1), 0: POS}
    model, steps = model_for(spec), steps_of(spec)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded({str(k): v for k, v in steps.items()}), model(steps))


@pytest.mark.parametrize("spec", [GEAR, {"a/b": GEAR, "c": POS}], ids=["bare", "dict"])
def test_it_starts_a_sequential_model(spec, tmp_path):
    model, steps = keras.Sequential([Encode(spec), keras.layers.Dense(1)]), steps_of(spec)
    expected = model(steps)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(steps), expected)


def test_a_container_that_keras_does_not_save_goes_in_flat(tmp_path):
    spec = {1: GEAR, "team": tfspecs.LazyStack([{"a": GEAR}, {"b": POS}])}
    nest, steps, flatten = inputs(spec), steps_of(spec), tfspecs.structure(spec).flatten
    keras.Model(flatten(nest), Encode(spec)(nest)).save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(flatten(steps)), Encode(spec)(steps))


def test_a_file_of_version_1_loads_in_a_fresh_process():
    code = """
import sys, keras, numpy as np, tfspecs.keras
model = keras.saving.load_model(sys.argv[1])
print(model({"a/b": np.int32([2]), "p": (np.float64([[0.5, 1]]),)}).numpy().tolist())
"""
    output = python_output("-c", code, ROOT / "tests/data/keras/version1/encode.keras")
    assert json.loads(output) == [[0, 0, 0, 1, 0.5, 1]]


@pytest.mark.filterwarnings("ignore:Model doesn't support `jit_compile=True`")
def test_a_wrong_value_does_not_train_where_keras_would_choose_xla():
    def compiled(spec):
        given = inputs(spec)
        model = keras.Model(given, keras.layers.Dense(1)(Encode(spec)(given)))
        model.compile("sgd", "mse", jit_compile=True)
        return model

    model = compiled({"gear": GEAR})
    with pytest.raises(tf.errors.InvalidArgumentError, match="gear cannot be encoded"):
        model.fit({"gear": np.int32([0, 3])}, np.ones(2), verbose=0)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    assert compiled({"x": S([2]), "flag": S([], tf.bool)}).jit_compile
