import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, Point, S, anatomy, assert_same
from tfspecs import SpecError, conform

SPECS = Point({"pos": S([2]), "n": S([], tf.int32), "none": {"e": ()}}, (S([], tf.string),))


def test_every_repair_at_once():
    values = {"y": ["hi"], "x": {"n": np.int64(3), "debug": object(), "pos": [1, 0.1]}, "z": 0}
    before = anatomy(values)
    result = conform(values, SPECS, 1)
    expected = {"pos": np.float32([[1, 0.1]]), "n": np.int32([3]), "none": {"e": ()}}
    assert_same(result, Point(expected, (np.array(["hi"]),)))
    assert all(type(leaf) is np.ndarray for leaf in tf.nest.flatten(result))
    assert tfspecs.explain(result, SPECS, 1).ok and anatomy(values) == before


def test_in_a_graph():
    @tf.function(input_signature=[S([2], tf.float64), S([], tf.int64)])
    def repair(pos, n):
        return conform({"x": {"pos": [pos[0], pos[1]], "n": n}, "y": ["a"]}, SPECS, 1)

    assert tfspecs.explain(repair([1, 2], 3), SPECS, 1).ok
    with pytest.raises(tf.errors.InvalidArgumentError, match="x/n does not fit in int32"):
        repair([1, 2], 2**40)
    with pytest.raises(tf.errors.InvalidArgumentError, match="x/pos does not fit in float32"):
        repair([1, 1e300], 3)


def test_a_batch_axis_is_added_beside_a_batch_of_one():
    result = conform(
        [tf.zeros([1, 2]), 0.5, tf.sparse.eye(2)], [S([2]), S([]), tf.SparseTensorSpec([2, 2])], 1
    )
    assert [leaf.shape for leaf in result] == [(1, 2), (1,), (1, 2, 2)]


@pytest.mark.parametrize("convert", [np.asarray, tf.constant])
@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (np.float32(0.9), tf.int32),
        (np.int64(300), tf.uint8),
        (np.int8(-1), tf.uint64),
        (np.uint64(2**63), tf.int64),
        (np.float64(1e300), tf.float32),
        (np.int32(2**24 + 1), tf.float32),
        (np.int64(2**63 - 1), tf.float64),
        (np.int32(1), tf.bool),
        (np.array("1"), tf.int32),
    ],
)
def test_casts_that_lose_something_are_refused(value, dtype, convert):
    with pytest.raises(SpecError, match="a +dtype"):
        conform({"a": convert(value)}, {"a": S([], dtype)})


@pytest.mark.parametrize(
    ("values", "specs", "outer_rank", "kind"),
    [
        ([0.9], S([1], tf.int32), 0, "dtype"),
        (2**70, S([], tf.int64), 0, "dtype"),
        (5, B([], tf.int32, 0, 3), 0, "bounds"),
        ([1.0], S([3]), 0, "shape"),
        ([np.zeros(4), 0.0], [S([]), S([])], 1, "outer"),
        (np.zeros(4), S([]), 2, "outer"),
        (np.zeros((1, 2)), S([2]), 0, "outer"),
        ({"position": 0.0}, {"pos": S([])}, 0, "missing"),
        ((0.0, 0.0), Point(S([]), S([])), 0, "container"),
        ([0.0, 0.0], [S([])], 0, "extra"),
        ([[1.0], [1.0, 2.0]], S([2, None]), 0, "container"),
        (["a", 1], S([2], tf.string), 0, "dtype"),
        ([1, None], S([2]), 0, "dtype"),
        ([tf.constant(1), np.float64(0.9)], S([2], tf.int32), 0, "dtype"),
        ([tf.constant(1), np.int64(2**40)], S([2], tf.int32), 0, "dtype"),
        ([tf.constant(1.0), 1e300], S([2]), 0, "dtype"),
        ({"x": 0.0, "yy": 0.0}, Point(S([]), S([])), 0, "missing"),
        ({"a": np.zeros(1)}, tfspecs.LazyStack([{"a": S([])}]), 0, "container"),
    ],
)
def test_what_takes_a_guess_is_refused(values, specs, outer_rank, kind):
    with pytest.raises(SpecError) as caught:
        conform(values, specs, outer_rank)
    assert [fault.kind for fault in caught.value.report.faults] == [kind]


def test_each_item_of_a_list_is_cast_alone():
    assert conform([tf.constant(1, tf.uint8), -1], S([2], tf.int32)).numpy().tolist() == [1, -1]


def test_what_is_not_finite_stays_so():
    assert str(conform([np.inf, np.nan], S([2]))) == "[inf nan]"


def test_defaults_follow_tensors_whose_batch_size_only_a_run_knows():
    specs = {
        "new": tf.TensorSpec([2]),
        "gear": tfspecs.BoundedTensorSpec([2], tf.int32, 1, 5),
        "rows": tf.RaggedTensorSpec([2, None], tf.int32, 1),
        "none": tf.TensorSpec([None], tf.int64),
    }
    defaults = {"gear": 3, "rows": tf.ragged.constant([[1], [2, 3]]), "none": 0}

    def migrate(old):
        return tfspecs.conform({"old": old}, specs, defaults=defaults, renames={"old": "new"})

    batches = tf.data.Dataset.from_tensor_slices(tf.ones([3, 2])).batch(2)
    for result, size in [*zip(batches.map(migrate), (2, 1)), (migrate(tf.ones([4, 2])), 4)]:
        assert result["gear"].numpy().tolist() == [[3, 3]] * size
        assert result["rows"].to_list() == [[[1], [2, 3]]] * size
        assert (result["new"].shape, result["none"].shape) == ((size, 2), (size, 0))
