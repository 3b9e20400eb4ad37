"""A tensor never shares memory with an array that the caller still holds."""

import numpy as np
import pytest
import tensorflow as tf

import tfspecs as t
from tests.support import B, S, aligned, dense

CALLS = {
    "function": lambda x, spec: t.function(spec)(lambda y: y),
    "function, XLA": lambda x, spec: t.function(spec, jit_compile=True)(lambda y: y),
    "function, reshaped": lambda x, spec: t.function(spec)(lambda y: y[:, None]),
    "stack": lambda x, spec: lambda y: t.stack([y, tf.constant(x)]),
    "concat": lambda x, spec: lambda y: t.concat([y, tf.constant(x[:0])]),
    "gather": lambda x, spec: lambda y: t.gather(y, tf.range(len(x))),
    "scatter": lambda x, spec: lambda y: t.scatter(tf.constant(x), tf.range(len(x)), y),
    "where": lambda x, spec: lambda y: t.where(tf.constant(True), y, y),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("seed", range(4))
def test_refilling_an_array_changes_no_result(name, seed):
    rng = np.random.default_rng(seed)
    dtype = [np.float32, np.int64, np.float64, np.uint8][seed]
    shape = (1, *rng.integers(1, 5, seed % 3))
    array = aligned(rng.integers(0, 5, shape), dtype)
    call = CALLS[name](array.copy(), B(shape[1:], dtype, 0, 9))
    results = [call(array) for _ in range(3)]  # The first call takes another path.
    before = list(map(dense, results))
    array[...] = 9
    assert list(map(dense, results)) == before


def test_unbatched_calls_variables_and_gradients_keep_their_values():
    kept, weight = tf.Variable(tf.zeros([1, 4])), tf.Variable(1.0)

    @t.function(S([4]))
    def remember(x):
        kept.assign(x)
        return x, x * weight

    array = aligned([1, 2, 3, 4])
    remember(array)
    with tf.GradientTape() as tape:
        _, scaled = remember(array)
    same, _ = remember(array)
    array[:] = 9
    assert dense(same) == dense(kept[0]) == [1, 2, 3, 4]
    assert tape.gradient(scaled, weight) == 10


@pytest.mark.parametrize("name", CALLS)
def test_byte_order_changes_no_value(name):
    array = np.float32([[0, 1, 2, 3]])
    call, swapped = CALLS[name](array, S([4])), array.astype(">f4")
    assert dense(call(swapped)) == dense(call(array))
    assert dense(tf.function(lambda: call(swapped), autograph=False)()) == dense(call(array))


def test_refilling_a_condition_changes_no_gradient():
    x, done = tf.Variable(tf.ones([4, 2])), aligned([True] * 4, bool)
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(t.where(done, x, tf.zeros([4, 2])))
    done[:] = False
    assert np.all(tape.gradient(total, x) == 1)
