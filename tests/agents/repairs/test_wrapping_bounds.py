"""What a program's own code does with the bounds of a spec."""

import copy
import numbers
import pickle

import gym
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.specs import BoundedArraySpec, BoundedTensorSpec, tensor_spec

pytestmark = pytest.mark.parametrize("make", [BoundedArraySpec, BoundedTensorSpec])


def test_sums_do_not_wrap(make):
    byte, signed = make((), np.uint8, 0, 255), make((), np.int8, -128, 127)
    assert (byte.maximum + 1, byte.minimum - 1, 2 * byte.maximum) == (256, -1, 510)
    assert (byte.maximum + 300, 1 + (byte.maximum - byte.minimum)) == (555, 256)
    assert len(range(byte.maximum - byte.minimum + 1)) == 256
    assert (signed.maximum - signed.minimum + 1, -signed.minimum) == (256, 128)
    large = make((), np.int32, 0, 2**31 - 1)
    assert large.maximum - large.minimum + 1 == 2**31
    count = byte.maximum - byte.minimum
    count += 1
    assert count == 256


def test_sums_of_bounds_with_dims_do_not_wrap(make):
    vector = make((2,), np.uint8, [0, 1], [255, 9])
    assert (vector.maximum - vector.minimum + 1).tolist() == [256, 9]
    assert [int(most + 1) for most in vector.maximum] == [256, 10]
    assert vector.maximum[0] + 1 == vector.maximum.max() + 1 == 256
    assert (vector.minimum + 1).dtype == np.uint8


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
def test_a_float32_array_stays_float32_where_numpy_keeps_it(make, dtype):
    spec, x = make((2,), dtype, 1, 7), np.ones(2, np.float32)
    for use in (
        lambda low, high: x * ((high - low) / 2),
        lambda low, high: x / (high - low + 1),
        lambda low, high: np.clip(x, 0.9 * low, 0.9 * high),
        lambda low, high: x.astype(dtype) - low,
    ):
        found, expected = (
            use(spec.minimum, spec.maximum),
            use(np.array(1, dtype), np.array(7, dtype)),
        )
        assert (type(found), found.dtype) == (np.ndarray, expected.dtype)
        assert found.tolist() == expected.tolist()
    assert (x / (make((), np.uint8, 0, 255).maximum + 1)).dtype == np.float32


def test_a_difference_is_a_scalar_like_any_other(make):
    spec = make((), np.uint8, 1, 7)
    span = kept = spec.maximum - spec.minimum
    assert np.isscalar(span) and isinstance(span, numbers.Integral) and span.dtype == np.uint8
    assert (round(span), {6: "six"}[span], repr(span)) == (6, "six", repr(np.uint8(6)))
    assert type(pickle.loads(pickle.dumps(span))) is np.uint8
    assert gym.spaces.Box(spec.minimum.min(), spec.maximum.max(), (2,)).high.tolist() == [7, 7]
    assert tf.constant(span).dtype == (span * tf.ones([], tf.uint8)).dtype == tf.uint8
    assert (span * np.ones(2, np.float32)).dtype == np.float32 and span * 0.5 == 3
    span /= 2
    assert (span, kept) == (3, 6)


def test_a_bound_is_otherwise_a_plain_array(make):
    spec = make((), np.uint8, 1, 7)
    bound = spec.maximum
    assert (repr(bound), f"{bound:.1f}") == (repr(np.array(7, np.uint8)), "7.0")
    assert type(pickle.loads(pickle.dumps(bound))) is np.ndarray
    assert tf.constant(bound).dtype == (bound * tf.ones([], tf.uint8)).dtype == tf.uint8
    state = copy.deepcopy(bound)
    state += np.uint8(1)
    assert (state, state.dtype, spec.maximum) == (8, np.uint8, 7)
    assert tensor_spec.from_spec(spec) == BoundedTensorSpec((), np.uint8, 1, 7)
