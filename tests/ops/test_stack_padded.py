"""`stack(..., pad=True)` for arrays, tensors and graphs."""

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tfspecs import SpecError

ITEMS = [np.float32([[1, 2]]), np.float32([[3], [4]]), np.zeros((0, 1), np.float32)]
PADDED = [[[1, 2], [0, 0]], [[3, 0], [4, 0]], [[0, 0], [0, 0]]]


def padded(*items, **options):
    return tfspecs.stack([{"x": item, "n": 1} for item in items], pad=True, **options)["x"]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("way", ["arrays", "tensors", "mixed", "static", "dynamic", "xla"])
def test_every_dim_is_padded(way, axis):
    def stack(*items):
        return tfspecs.stack(items, axis, pad=True)

    signature = [tf.TensorSpec([None, None])] * 3 if way == "dynamic" else None
    if way in ("static", "dynamic", "xla"):
        stack = tf.function(stack, input_signature=signature, jit_compile=way == "xla")
    tensors = {"arrays": 0, "mixed": 1}.get(way, 3)
    found = stack(*map(tf.constant, ITEMS[:tensors]), *ITEMS[tensors:])
    assert isinstance(found, np.ndarray if way == "arrays" else tf.Tensor)
    np.testing.assert_array_equal(found, np.stack(np.float32(PADDED), axis), strict=True)


def test_static_sizes_and_gradients_are_kept():
    spec = tf.TensorSpec([None, 3])
    assert tf.function(padded).get_concrete_function(spec, spec).output_shapes == [2, None, 3]
    short = tf.ones([1])
    with tf.GradientTape() as tape:
        tape.watch(short)
        total = 2 * padded(short, tf.ones([3]))
    assert tape.gradient(total, short).numpy().tolist() == [2]


def test_strings_and_bools():
    words = [np.array(["a", "b"], object), np.array([], object), np.array(["cd"])]
    assert padded(*words).tolist() == [["a", "b"], ["", ""], ["cd", ""]]
    assert padded(tf.constant(["a"]), tf.constant([], tf.string)).numpy().tolist() == [
        [b"a"],
        [b""],
    ]
    assert padded(np.ones(1, bool), np.ones(0, bool)).tolist() == [[True], [False]]


@pytest.mark.parametrize("has_specs", [False, True])
def test_ragged_leaves_become_dense(has_specs):
    specs = tf.RaggedTensorSpec([None, None], tf.int32) if has_specs else None
    items = [tf.ragged.constant([[1], [2, 3]]), tf.ragged.constant([[4]])]
    found = tfspecs.stack(items, specs=specs, pad=True)
    assert found.numpy().tolist() == [[[1, 0], [2, 3]], [[4, 0], [0, 0]]]


def test_a_size_that_the_spec_gives_is_never_padded():
    specs = {"x": tf.TensorSpec([None, 2]), "n": tf.TensorSpec([], tf.int32)}
    assert padded(np.ones((1, 2)), np.ones((3, 2)), specs=specs).shape == (2, 3, 2)
    with pytest.raises(SpecError, match=r"(?s)x.*\[2, 1\]"):
        padded(*ITEMS[:2], specs=specs)
    signature = [tf.TensorSpec([None, None])] * 2
    in_graph = tf.function(lambda a, b: padded(a, b, specs=specs), input_signature=signature)
    with pytest.raises(tf.errors.InvalidArgumentError):
        in_graph(*ITEMS[:2])


@pytest.mark.parametrize("convert", [np.asarray, tf.constant])
def test_the_refusal_names_the_option_only_where_it_helps(convert):
    first = {"x": convert(ITEMS[0])}
    with pytest.raises(SpecError, match=r"(?s)x.*pad=True"):
        tfspecs.stack([first, {"x": convert(ITEMS[1])}])
    for other in (np.float32([1]), np.int32([[1]])):
        for pad in (False, True):
            with pytest.raises(SpecError, match="nothing is cast or broadcast"):
                tfspecs.stack([first, {"x": convert(other)}], pad=pad)
