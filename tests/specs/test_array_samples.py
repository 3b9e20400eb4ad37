"""NumPy's samples of array specs are TensorFlow's samples of the same specs."""

import numpy as np
import pytest
import tensorflow as tf

from tests.specs.test_fill import FLOATS, INTEGERS
from tests.support import S
from tfspecs import ArraySpec, BoundedArraySpec, sample
from tfspecs.specs._any_spec import as_type_spec
from tfspecs.specs._array_spec import TextArraySpec, TextLimits
from tfspecs.specs._philox import random_bits


def assert_same_samples(specs, outers=((), (0,), (3,), (2, 2000))):
    for seed, outer in zip((0, (1, -2), 2**64 - 1, -7), outers):
        tensors = sample(list(map(as_type_spec, specs)), outer, seed=seed)
        for spec, array, tensor in zip(specs, sample(specs, outer, seed=seed), tensors):
            expected = np.asarray(tensor.numpy(), spec.dtype)
            assert type(array) is np.ndarray and array.dtype == spec.dtype
            assert array.shape == expected.shape and array.tolist() == expected.tolist(), spec


@pytest.mark.parametrize("count", [0, 1, 16, 17, 40001])
def test_the_bits_are_tensorflows(count):
    key, block = 0xFEDCBA9876543210, 2**40 + 3
    expected = tf.raw_ops.StatelessRandomUniformFullIntV2(
        shape=[count],
        key=np.uint64([key]),
        counter=np.uint64([0, block]),
        alg=1,
        dtype=tf.uint64,
    )
    np.testing.assert_array_equal(random_bits(key, block, count), expected)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers(dtype):
    low, high = int(dtype.min), int(dtype.max)
    pairs = [(0, 9), (low, high), (high, high), ([low, 3], [high, 3]), (low + 1, [5, high])]
    assert_same_samples([ArraySpec([], dtype), *(BoundedArraySpec([2], dtype, *p) for p in pairs)])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats(dtype):
    most, inf = float(dtype.max), np.inf
    tiny = {tf.float16: 2.0**-14, tf.float64: 2.0**-1022}.get(dtype, 2.0**-126)
    pairs = [(0, 1), (-0.1, 0.7), (2, 2), (-most, most), (3, inf), (-inf, -most / 2)]
    pairs += [([-inf, 0], [inf, 5]), (0, 4 * tiny), (-3 * tiny, 3 * tiny), (tiny / 4, 9 * tiny)]
    pairs += [([-most, 0], [most, 2 * tiny])]
    specs = [ArraySpec([], dtype), ArraySpec([30], dtype)]
    assert_same_samples(specs + [BoundedArraySpec([2], dtype, *pair) for pair in pairs])


def test_bools_complex_numbers_and_strings():
    specs = [ArraySpec([], dtype) for dtype in (bool, np.complex64, np.complex128, object, "S2")]
    assert_same_samples([*specs, BoundedArraySpec([2], bool, [False, True], True)])


@pytest.mark.parametrize("limits", [None, TextLimits(0, 5, "aé√"), TextLimits(3, 99, "xy")])
@pytest.mark.parametrize("outer", [(), (0,), (4, 2)])
def test_text(limits, outer):
    spec = TextArraySpec([], limits=limits)
    texts, tensor = sample([spec], outer, seed=5)[0], sample(as_type_spec(spec), outer, seed=5)
    assert texts.shape == outer and texts.dtype == object
    assert [text.encode() for text in texts.flat] == tf.reshape(tensor, [-1]).numpy().tolist()


def test_arrays_and_tensors_share_one_stream():
    array, tensor = ArraySpec([5], np.float32), S([5])
    expected = sample([tensor] * 3, seed=2)
    np.testing.assert_array_equal(sample([array, tensor, array], seed=tf.constant(2)), expected)


def test_without_a_seed_arrays_follow_tensorflows_seed():
    results = []
    for spec in (ArraySpec([5], np.float32), S([5])):
        tf.random.set_seed(4)
        results.append([sample(spec), sample(spec)])
    tf.random.set_seed(None)
    np.testing.assert_array_equal(*results)
    assert not np.array_equal(*results[0])


def test_in_a_graph_array_specs_give_tensors():
    spec = [ArraySpec([2], np.float32), TextArraySpec([], limits=TextLimits(1, 3, "ab"))]

    @tf.function
    def traced(size):
        values = [sample(spec, [3], seed=1), sample(spec, [size], seed=1)]
        assert all(map(tf.is_symbolic_tensor, tf.nest.flatten(values)))
        return values

    numbers, texts = sample(spec, [3], seed=1)
    for values in traced(tf.constant(3)):
        np.testing.assert_array_equal(values[0], numbers)
        assert [text.decode() for text in values[1].numpy()] == texts.tolist()
