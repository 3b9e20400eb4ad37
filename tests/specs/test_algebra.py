import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, S
from tfspecs import add_outer_dims, remove_outer_dims, spec_of, with_dtype

SPECS = {
    "dense": S([None, 2], name="d"),
    "bounded": B([2], tf.int32, [0, 1], 5, "b"),
    "sparse": tf.SparseTensorSpec([3]),
    "ragged": tf.RaggedTensorSpec([2, None], tf.int32, 1, tf.int32),
    "empty": (),
}


def test_spec_of_every_kind_of_leaf():
    values = [
        np.zeros((4, 2)),
        tf.Variable([1, 2, 3, 4]),
        np.array(list("abcd")),
        tf.sparse.eye(4),
        tf.ragged.constant([[1], [2], [3], [4]]),
    ]
    assert spec_of(values, 1) == [
        S([2], tf.float64),
        S([], tf.int32),
        S([], tf.string),
        tf.SparseTensorSpec([4]),
        tf.RaggedTensorSpec([None], tf.int32, 0),
    ]
    assert [spec.dtype for spec in spec_of([1, 2**40, 1.0, True, "a"])] == [
        tf.convert_to_tensor(x).dtype for x in (1, 2**40, 1.0, True, "a")
    ]


def test_errors_name_the_leaf():
    with pytest.raises(ValueError, match=r"a/0: shape \[\] has fewer than 1"):
        spec_of({"a": [1.0]}, 1)
    with pytest.raises(TypeError, match="a: NoneType has no spec"):
        spec_of({"a": None})
    with pytest.raises(TypeError, match="a: expected a spec, found ndarray"):
        add_outer_dims({"a": np.zeros(1)}, [1])
    with pytest.raises(ValueError, match="negative"):
        spec_of(1, -1)


def test_outer_dims_keep_kind_bounds_and_names():
    wide = add_outer_dims(SPECS, [None, 7])
    assert wide["ragged"] == SPECS["ragged"]._batch(7)._batch(None)
    assert wide["sparse"] == tf.SparseTensorSpec([None, 7, 3])
    assert repr(remove_outer_dims(wide, 2)) == repr(SPECS)


def test_bounds_shrink_with_the_shape():
    spec = remove_outer_dims(B([2, 2], tf.int32, [[0, 5], [1, 4]], [[6, 7], [8, 7]]))
    assert (spec.minimum.tolist(), spec.maximum.tolist()) == ([0, 4], [8, 7])


@pytest.mark.parametrize(
    ("spec", "dtype", "bounds"),
    [
        (B([], tf.int32, -1, 300), tf.uint8, (0, 255)),
        (B([], tf.float32, -np.inf, np.inf), tf.int32, (-(2**31), 2**31 - 1)),
        (B([2], tf.float32, [-1e30, 0], np.inf), tf.int64, ([-(2**63), 0], 2**63 - 1)),
        (B([], tf.float64, -1e300, np.inf), tf.float16, (-65504, np.inf)),
        (B([], tf.uint64, 0, 2**64 - 1), tf.int8, (0, 127)),
        (B([], tf.int32, -5, 5), tf.bool, (False, True)),
    ],
)
def test_with_dtype_clips(spec, dtype, bounds):
    result = with_dtype(spec, dtype)
    assert (result.dtype, result.minimum.tolist(), result.maximum.tolist()) == (dtype, *bounds)


def test_with_dtype_keeps_the_kind():
    for old, new in zip(*map(tf.nest.flatten, (SPECS, with_dtype(SPECS, tf.float64)))):
        assert (type(new), new.shape.as_list(), new.dtype) == (
            type(old),
            list(old.shape),
            tf.float64,
        )


def test_nbytes():
    assert tfspecs.nbytes([S([2, 3], tf.uint8), S([], tf.bool), S([0]), ()]) == 7
    with pytest.raises(ValueError, match="dense: .*no fixed size"):
        tfspecs.nbytes(SPECS)
