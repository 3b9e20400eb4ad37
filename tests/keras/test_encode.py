import collections

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import tfspecs
from tests.support import B, Point, S
from tfspecs import SpecError
from tfspecs.keras import Encode

GEAR = B([], tf.int32, -1, 2)
SPACES = [
    spaces.Discrete(1),
    spaces.Discrete(4, start=-2),
    spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[5, -1], [0, 7]]),
    spaces.MultiBinary([2, 3]),
    spaces.Box(0, 255, (2, 3, 1), np.uint8),
    spaces.Box(0, 1, (3,), bool),
    spaces.Box(-np.inf, np.inf, (), np.float64),
    spaces.Box(-np.inf, np.inf, (2,), np.int64),
]
SPACES.append(spaces.Dict({"a/b": spaces.Tuple(SPACES), "": spaces.Dict({2: SPACES[1]})}))


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_it_gives_what_gymnasium_does(space):
    space.seed(0)
    items, spec = [space.sample() for _ in range(6)], tfspecs.to_tensor_spec(space)
    batch = tfspecs.stack([tfspecs.conform(item, spec) for item in items])
    expected = np.float32([spaces.flatten(space, item) for item in items])
    layer, batch = Encode(spec), tf.nest.map_structure(tf.constant, batch)
    signature = tf.nest.map_structure(lambda leaf: S([None, *leaf.shape], leaf.dtype), spec)
    for call in (layer, tf.function(layer, input_signature=[signature])):
        np.testing.assert_array_equal(call(batch).numpy(), expected, strict=True)


@pytest.mark.parametrize("outer", [(), (0,), (2, 3)])
def test_it_is_to_one_hot_and_then_ravel(outer):
    spec = collections.OrderedDict(
        z=B([], tf.uint8, 0, 255),
        big=B([], tf.uint64, 2**63, 2**63 + 2),
        narrow=B([2], tf.int8, -128, -126),
        empty=S([0]),
    )
    values, one_hot = tfspecs.sample(spec, outer, seed=0), tfspecs.to_one_hot(spec)
    vectors = tfspecs.to_one_hot(values, spec)
    expected = tfspecs.ravel(vectors, one_hot)
    np.testing.assert_array_equal(Encode(spec)(values), expected, strict=True)
    np.testing.assert_array_equal(Encode(one_hot)(vectors), expected, strict=True)


WRONG = [
    (GEAR, np.int32([0, 3])),
    (GEAR, np.int32([0, -2])),
    (GEAR, np.int64([0, 2**32])),
    (GEAR, np.uint32([0, 2**32 - 1])),
    (GEAR, np.float32([0, 0.5])),
    (GEAR, np.float32([0, np.nan])),
    (B([], tf.uint8, 0, 255), np.int8([0, -1])),
    (B([2], tf.int64, 0, [1, 2]), np.int64([[1, 2], [2, 0]])),
    (tfspecs.to_one_hot(GEAR), np.float32([[1, 0, 0, 0], [1, 1, 0, 0]])),
    (S([], tf.float64), np.float64([1, 1e300])),
]


@pytest.mark.parametrize(("spec", "value"), WRONG)
def test_a_value_without_an_encoding_never_passes(spec, value):
    layer, values = Encode({"o": {"a": spec}}), {"o": {"a": value}}
    with pytest.raises(SpecError, match=r"o/a .* at index \[1"):
        layer(values)
    with pytest.raises(tf.errors.InvalidArgumentError, match="o/a cannot be encoded"):
        tf.function(layer)(values)
    right, wrong = tf.function(layer, jit_compile=True)(values).numpy()
    assert np.isnan(wrong).all() and not np.isnan(right).any()


def test_dtypes_and_gradients():
    spec, x = {"x": S([], tf.float64), 1: GEAR}, tf.Variable(np.float64([1e300, 0.1]))
    with tf.GradientTape() as tape:
        vectors = Encode(spec, dtype="float64")({"x": x, 1: np.float32([-1, 2])})
    assert vectors.numpy().tolist() == [[1, 0, 0, 0, 1e300], [0, 0, 0, 1, 0.1]]
    assert tape.gradient(vectors, x).numpy().tolist() == [1, 1]
    assert Encode(GEAR, dtype="mixed_float16")(2).dtype == tf.float16
    with pytest.raises(TypeError, match="gives floats"):
        Encode(GEAR, dtype="int32")


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ({"gear": np.zeros(3), "poss": np.zeros((3, 2))}, "pos +missing.*is it poss"),
        ({"gear": np.zeros(3), "pos": np.zeros((3, 2)), "b": 1}, "b +extra"),
        ({"gear": np.zeros(3), "pos": np.zeros((2, 3))}, "pos +shape"),
        ({"gear": np.zeros(3), "pos": np.zeros((4, 2))}, "pos +outer"),
        ({"gear": 0, "pos": [1, 2]}, "make an array of it"),
        ({"gear": "1", "pos": np.zeros(2)}, "gear +dtype"),
        ({"gear": None, "pos": np.zeros(2)}, "gear +dtype"),
    ],
)
def test_other_paths_and_shapes_are_named(values, text):
    with pytest.raises(SpecError, match=text):
        Encode({"gear": GEAR, "pos": S([2])})(values)


@pytest.mark.parametrize(
    "spec",
    [S([], tf.string), S([], tf.complex64), S([None]), S(None), tf.SparseTensorSpec([2]), 3],
    ids=str,
)
def test_a_leaf_that_no_vector_holds_is_refused_by_path(spec):
    with pytest.raises((TypeError, ValueError), match="o/x"):
        Encode({"o": Point(spec, GEAR)})


def test_the_config_and_the_shape():
    layer = Encode({1: Point(GEAR, S([2]))}, name="first")
    config, values = layer.get_config(), {1: Point(2, np.float32([5, 6]))}
    assert Encode.from_config(config)(values).numpy().tolist() == [0, 0, 0, 1, 5, 6]
    assert layer.compute_output_shape({1: Point((7,), (7, 2))}) == (7, 6)
    for change, text in [({"version": 2}, "upgrade tfspecs"), ({"paths": "[]"}, "damaged")]:
        with pytest.raises(ValueError, match=text):
            Encode.from_config({**config, "leaves": {**config["leaves"], **change}})


def test_the_config_takes_specs_that_no_array_spec_equals():
    spec = [S([], tf.bfloat16), B([], tf.float32, np.nan, 1), B([], tf.int32, [1], [2])]
    layer = Encode.from_config(Encode([*spec, tfspecs.to_one_hot(GEAR)]).get_config())
    values = [tf.constant(3, tf.bfloat16), 0.5, 2, np.float32([0, 0, 1, 0])]
    assert layer(values).numpy().tolist() == [3, 0.5, 0, 1, 0, 0, 1, 0]
