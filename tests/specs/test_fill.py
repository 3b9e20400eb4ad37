import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, S, assert_same
from tfspecs import sample, zeros

INTEGERS = [tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64]
FLOATS = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
EVERY_FORM = {
    "dense": B([2], tf.float32, 0, 1),
    "text": S([], tf.string),
    "complex": S([2], tf.complex64),
    "sparse": tf.SparseTensorSpec([5, 4]),
    "rows": tf.RaggedTensorSpec([None], tf.int32, 0),
    "ragged": tf.RaggedTensorSpec([2, None, 3], tf.float32, 1, tf.int32),
    "empty": {},
}


def draws(spec, count=600):
    values = sample(spec, [count], seed=1)
    assert values.dtype == spec.dtype and values.shape == [count, *spec.shape]
    assert tfspecs.contains(values, spec)
    return values.numpy()


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_bounds_are_inclusive(dtype):
    low, high = int(dtype.min), int(dtype.max)
    number = dtype.as_numpy_dtype
    spec = B([4], dtype, number([low, high - 1, 3, low]), number([low + 1, high, 3, high]))
    first, second, third, whole = (set(column.tolist()) for column in draws(spec).T)
    assert (first, second, third) == ({low, low + 1}, {high - 1, high}, {3})
    assert min(whole) < low + (high - low) // 8 and max(whole) > high - (high - low) // 8
    assert len(np.unique(draws(S([], dtype)))) > 200


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_are_finite_and_spread(dtype):
    most, inf = float(dtype.max), np.inf
    low, high = [-inf, 2, -inf, -most, most / 3, 1, most], [inf, inf, -3, most, most / 2, 1, inf]
    values = draws(B([7], dtype, low, high)).astype(np.float64)
    assert np.isfinite(values).all()
    assert all(len(set(column)) > 20 for column in values.T[:5])
    assert np.isfinite(draws(S([2], dtype)).astype(np.float64)).all()


def test_bool_and_broadcast_bounds():
    assert draws(B([2], tf.bool, [True, True], True)).all()
    assert 0.4 < draws(S([], tf.bool)).mean() < 0.6
    assert draws(B([1, 2], tf.int32, [[0, 10]], [[1, 11]])).max(0).tolist() == [[1, 11]]
    assert draws(B([2], tf.int32, 0, [1, 12])).max(0).tolist() == [1, 12]
    assert draws(B([2, 2], tf.int32, 0, [[1], [5]])).max(0).tolist() == [[1, 1], [5, 5]]


def test_elements_and_leaves_are_independent_in_a_graph():
    spec = B([2], tf.int32, [0, 1], [1000, 1001])
    first, second = tf.function(lambda: sample([spec, spec], [2000], seed=3))()
    correlations = np.corrcoef(np.concatenate([first, second], 1).T)
    assert np.abs(correlations - np.eye(4)).max() < 0.1


def test_seeds():
    specs = [B([3], dtype, 0, 100) for dtype in (*INTEGERS, *FLOATS[:3])] + [S([9], tf.bool)]
    expected = sample(specs, [4], seed=7)
    for jit in (False, True):
        traced = tf.function(lambda seed: sample(specs, [4], seed=seed), jit_compile=jit)
        assert_same(traced(7), expected)
        assert_same(traced(tf.constant(7)), expected)
        assert_same(traced(tf.constant([1, -2])), sample(specs, [4], seed=(1, -2)))
        assert not np.array_equal(traced(None)[-2], traced(None)[-2])
    assert not np.array_equal(sample(specs, [4], seed=8)[0], expected[0])
    with pytest.raises(TypeError, match="seed"):
        sample(specs, seed=0.5)


def test_a_seed_may_hold_a_tensor():
    traced = tf.function(lambda step: sample(S([]), seed=[step, 1]))
    assert traced(tf.constant(5)) == sample(S([]), seed=[5, 1])


def test_a_subnormal_bound():
    assert draws(B([], tf.float32, 1e-45, 1e-37)).min() > 0


def test_the_graph_does_not_grow_with_the_bounds():
    def count_ops(size):
        spec = B([size], tf.int32, np.arange(size), 2 * np.arange(size))
        return len(tf.function(lambda: sample(spec)).get_concrete_function().graph.get_operations())

    assert count_ops(3000) == count_ops(3)


@pytest.mark.parametrize("fill", [zeros, sample])
@pytest.mark.parametrize("outer", [(), (3,), (0,), (2, 3)])
def test_every_form_fits_its_spec(fill, outer):
    in_graph = tf.function(lambda dims: fill(EVERY_FORM, dims))
    for values in (fill(EVERY_FORM, outer), in_graph(tf.constant(outer, tf.int32))):
        report = tfspecs.explain(values, EVERY_FORM, len(outer))
        assert report.ok and report.outer_dims == outer, report


def test_an_unknown_batch_size_keeps_the_other_dims():
    for fill in (zeros, sample):
        traced = tf.function(lambda x, fill=fill: fill(S([2]), [tf.shape(x)[0], 5]))
        assert traced.get_concrete_function(S([None])).output_shapes.as_list() == [None, 5, 2]


def test_sparse_indices_are_unique_and_ordered():
    for shape in ([2, 2], [30], [10**6, 10**6]):
        indices = sample(tf.SparseTensorSpec(shape), [3]).indices.numpy().tolist()
        assert indices and indices == sorted(map(list, set(map(tuple, indices))))


def test_array_specs_give_arrays():
    specs = tfspecs.to_array_spec({"a": B([2], tf.int32, 1, 2), "s": S([], tf.string)})
    for values in (zeros(specs), sample(specs)):
        assert all(type(leaf) is np.ndarray for leaf in values.values())
        assert tfspecs.explain(values, specs, 0, bounds=False).ok
    assert zeros(specs)["s"].item() == b""


@pytest.mark.parametrize("spec", [S([None]), S(None), B([], tf.int32, 2, 1)])
def test_what_cannot_be_sampled_is_named(spec):
    with pytest.raises(ValueError, match="a/b: cannot"):
        sample({"a": {"b": spec}})
