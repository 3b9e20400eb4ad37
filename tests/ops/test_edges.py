"""What the batch operations refuse, and their corner cases."""

import numpy as np
import pytest
import tensorflow as tf

import tfspecs as t
from tests.support import S, assert_same, python_output
from tfspecs import SpecError

SPECS = {"a": S([]), "b": S([])}
OPERATIONS = {
    "unstack": t.unstack,
    "split": lambda x: t.split(x, 1),
    "concat": lambda x: t.concat([x, x]),
    "gather": lambda x: t.gather(x, [0]),
    "scatter": lambda x: t.scatter(x, [0], t.gather(x, [0])),
    "where": lambda x: t.where([True, False], x, x),
    "tile": lambda x: t.tile(x, 2),
    "pad": lambda x: t.pad(x, 9),
    "merge_outer": lambda x: t.merge_outer(x, 1),
    "split_outer": lambda x: t.split_outer(x, [-1, 1]),
    "outer_shape": lambda x: t.outer_shape(x, SPECS),
    "ravel": lambda x: t.ravel(x, SPECS),
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("size", [1, 5])
def test_leaves_that_disagree_are_named(name, size):
    values = {"a": np.zeros(2, np.float32), "b": np.zeros(size, np.float32)}
    for nest in (values, tf.nest.map_structure(tf.constant, values)):
        with pytest.raises(SpecError, match="b +outer"):
            OPERATIONS[name](nest)
    for jit in (False, True) if name != "unstack" else ():
        traced = tf.function(OPERATIONS[name], [t.add_outer_dims(SPECS, [None])], jit_compile=jit)
        with pytest.raises(
            tf.errors.InvalidArgumentError, match="mismatch_at_b" if jit else "b does not"
        ):
            traced(values)


def test_nothing_is_paired_cut_or_broadcast_silently():
    ones = np.ones
    for call, message in [
        (lambda: t.stack([{"b": 1}, {"a": 9, "b": 2}]), "only nest 1 has a"),
        (lambda: t.stack([{"a": ones(2)}, {"a": ones(3)}]), "a +shape"),
        (lambda: t.stack([{"a": ones(2)}, {"a": ones(2, int)}]), "a +dtype"),
        (lambda: t.stack([]), "at least one"),
        (lambda: t.merge_outer([ones((2, 3)), ones((3, 2))]), "transposed"),
        (lambda: t.where([True, False], [ones(2)], [ones((2, 2))]), "0 +shape"),
        (lambda: t.where([True, False], [ones((2, 1))], [ones((2, 2))]), "0 +shape"),
        (lambda: t.unbatch({"a": ones(2)}), "a +outer"),
        (lambda: t.split(ones(3), 2), "3 rows into 2"),
        (lambda: t.split(ones(3), [1, 1]), "3 rows"),
        (lambda: t.split_outer(ones(3), [-1, 2]), "3 rows"),
        (lambda: t.pad(ones(3), 2), "fewer rows"),
        (lambda: t.scatter([ones(3)], [0, 1], [ones(1)]), "0 +outer"),
        (lambda: t.merge_outer({"r": tf.ragged.constant([[1], []])}), "r: its rows differ"),
        (lambda: t.ravel({"s": "a"}, {"s": S([], tf.string)}), "s: only a dense numeric"),
        (lambda: t.ravel([np.int32(2**24 + 1), 0.0], [S([], tf.int32), S([])]), "cannot hold"),
        (lambda: t.unravel(np.float32([300]), [S([], tf.uint8)]), "0 does not fit in uint8"),
        (lambda: t.unravel(ones(3), SPECS), "last dim must be 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(IndexError, match="index 3"):
        t.gather(tf.ones(3), [3])
    with pytest.raises(TypeError, match="indices must be integers"):
        t.gather(ones(3), [0.5])
    with pytest.raises(TypeError, match="a/0: expected a tensor"):
        t.batch({"a": [None]})


def test_where_does_not_broadcast_unknown_inner_dims():
    traced = tf.function(lambda x, y: t.where([True], {"a": x}, {"a": y}), [S([1, None])] * 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="a: the two branches differ"):
        traced(tf.ones([1, 1]), tf.ones([1, 3]))


def test_a_nest_without_leaves():
    empty = {"a": (), "b": {}}
    for name in ("concat", "gather", "scatter", "where", "tile", "merge_outer", "split_outer"):
        assert OPERATIONS[name](empty) == empty
    assert t.batch(empty) == t.unbatch(empty) == t.stack([empty]) == t.pad(empty, 1)[0] == empty
    assert (t.unstack(empty), t.split(empty, 2)) == ([], [empty] * 2)
    assert t.outer_shape(empty, empty).tolist() == [] and t.outer_rank(empty, empty) == 0


@pytest.mark.parametrize("convert", [np.asarray, tf.constant, tf.sparse.from_dense])
def test_an_empty_batch(convert):
    x = convert(np.zeros((0, 2, 3), np.float32))
    assert t.unstack(x) == []
    for result, shape in [
        (t.batch(x), (1, 0, 2, 3)),
        (t.tile(x, 2), (0, 2, 3)),
        (t.split_outer(t.merge_outer(x), [0, 2]), (0, 2, 3)),
        (t.where([], x, x), (0, 2, 3)),
        (t.scatter(x, [], x), (0, 2, 3)),
        (t.pad(x, 1)[0], (1, 2, 3)),
    ]:
        assert tuple(result.shape) == shape


def test_ragged_rows_stack_by_their_spec():
    ragged = {"r": tf.ragged.constant([[1], [2, 3], []])}
    assert_same(t.stack(t.unstack(ragged), specs=t.spec_of(ragged, 1)), ragged)


def test_scalars_and_bytes_lose_nothing():
    texts = tf.constant([b"a\0", b"b"]).numpy()
    assert t.stack(t.unstack(texts)).tolist() == texts.tolist() and t.batch(b"a\0")[0] == b"a\0"
    assert t.stack([1, 0.1]).tolist() == [1, 0.1]
    assert t.stack([1.0, tf.constant(2.0)]).dtype == tf.float32
    assert t.where(False, tf.constant(1.0), 0.0) == 0


def test_ragged_splits_and_empty_sparse_results():
    ragged = tf.ragged.constant([[1, 2], [3]], row_splits_dtype=tf.int32)
    assert t.stack([ragged, ragged]).row_splits.dtype == tf.int32
    empty = tf.function(lambda x: t.tile(x, 0), [tf.SparseTensorSpec([None, 2])])
    assert empty(tf.sparse.eye(2)).shape == (0, 2)


def test_variables_and_tensor_arguments():
    x = {"v": tf.Variable([1, 2]), "n": np.array([3, 4])}
    assert_same(
        t.tile(x, tf.constant(2, tf.int64)), {"v": np.repeat([1, 2], 2), "n": np.repeat([3, 4], 2)}
    )
    traced = tf.function(lambda n: (t.tile(x, n), t.pad(x, n + 1)[0], t.split(x, [n, 2 - n])[0]))
    assert [part["v"].numpy().tolist() for part in traced(tf.constant(1))] == [[1, 2], [1, 2], [1]]


def test_numpy_never_starts_tensorflow():
    python_output("-c", """
import numpy as np, tensorflow as tf, tfspecs as t
from tensorflow.python.eager import context
x = {"a": np.ones((2, 1), np.float32), "s": np.array(["a", "b"])}
specs = t.spec_of(x, 1)
t.check(t.conform(x, specs), specs, bounds=True), t.outer_shape(x, specs), t.pad(x, 3)
t.unbatch(t.batch(t.stack(t.unstack(t.concat(t.split(t.tile(x, 2), 2))))))
t.scatter(x, [0], t.gather(t.where([True, False], x, x), [1]))
t.unravel(t.ravel(t.split_outer(t.merge_outer(x["a"]), [2, 1]), specs["a"]), specs["a"])
assert not context.context()._initialized
""")  # fmt: skip


@pytest.fixture(scope="module")
def strategy():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def test_tf_distribute(strategy):
    data = {"a": np.arange(7, dtype=np.float32), "b": np.ones(7, np.float32)}
    dataset = strategy.experimental_distribute_dataset(
        tf.data.Dataset.from_tensor_slices(data).batch(4)
    )
    with strategy.scope():
        scale = tf.Variable(2.0)
    scaled = t.function(SPECS)(lambda x: x["a"] * scale)

    def step(x):
        assert t.is_batched_nested_tensors(t.check(x, SPECS, 1), SPECS)
        return tf.reduce_sum(scaled(t.where(x["a"] >= 0, t.conform(x, SPECS), x)))

    for run in (
        lambda x: strategy.run(step, (x,)),
        tf.function(lambda x: strategy.run(step, (x,))),
    ):
        assert sum(strategy.reduce("sum", run(x), None) for x in dataset) == 42
    *_, last = dataset
    assert t.check(last, SPECS, 1)["a"].values[0].shape == (2,)
    assert t.spec_of(last, 1) == SPECS and t.contains(last, SPECS)
    assert [len(part) for part in t.tile(last, 2)["a"].values] == [4, 2]
    assert [f.path for f in t.explain(last, {**SPECS, "b": S([], tf.int32)}).faults] == [("b",)]
    with pytest.raises(SpecError, match="b +dtype"):
        strategy.run(lambda x: t.check(x, {**SPECS, "b": S([], tf.int32)}), (last,))


def test_the_advice_for_a_slice_and_a_dataset_works():
    with pytest.raises(TypeError, match=r"not a slice: pass range\(start, stop\)"):
        t.gather(np.arange(4), slice(1, 3))
    assert t.gather(np.arange(4), range(1, 3)).tolist() == [1, 2]
    spec = tf.data.DatasetSpec(S([2]))
    with pytest.raises(TypeError, match="steps: .*DatasetSpec.*use its element_spec"):
        t.zeros({"steps": spec})
    assert t.zeros({"steps": spec.element_spec})["steps"].shape == (2,)


@pytest.mark.parametrize(
    ("dtypes", "given", "expected"),
    [
        ([tf.bfloat16, tf.float16], None, tf.float32),
        ([tf.bfloat16, tf.int8], None, tf.bfloat16),
        ([tf.int32], tf.float64, tf.float64),
        ([tf.int32], "half", tf.float16),
        ([tf.int32], float, tf.float32),
    ],
)
def test_the_dtype_of_a_vector(dtypes, given, expected):
    values, specs = [tf.ones([1], dtype) for dtype in dtypes], [S([1], dtype) for dtype in dtypes]
    assert t.ravel(values, specs, given).dtype == expected
