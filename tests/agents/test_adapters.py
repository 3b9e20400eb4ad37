"""The adapters give the originals' results, and the right ones where those are wrong."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import any_pb2
from tf_agents.specs import array_spec, tensor_spec
from tf_agents.trajectories import time_step
from tf_agents.utils import composite, nest_utils

import tfspecs
from tests.support import B, Point, S, assert_same, dense, tracked
from tfspecs import agents

utils, specs, ops = agents.nest_utils, agents.tensor_spec, agents.composite
SPEC = {"b": Point(B([2], tf.float32, 0, [1, 2], "x"), ()), "a": S([], tf.int32)}
ITEM, BATCH, STEPS, ONE = (tfspecs.sample(SPEC, outer, seed=0) for outer in ((), [4], [4, 3], [1]))
ARRAYS = tf.nest.map_structure(np.asarray, BATCH)
WRONG = {**BATCH, "b": Point(tf.zeros([4, 3]), ())}
CALLS = [
    *[(nest_utils, utils, name, args) for name, args in [
        ("assert_same_structure", (BATCH, tracked(dict(SPEC)))),
        ("assert_same_structure", ([1], (1,))),
        ("assert_same_structure", ([1], [[1]], True, False, True)),
        ("assert_same_structure", (1, 1, "yes")),
        ("flatten_with_joined_paths", (BATCH,)),
        ("fast_map_structure", (tf.add, BATCH, BATCH)),
        ("fast_map_structure_flatten", (str, SPEC, [1, 2])),
        ("has_tensors", (ARRAYS, [tf.sparse.eye(1)])),
        ("has_tensors", (ARRAYS, SPEC)),
        ("assert_tensors_matching_dtypes_and_shapes", (BATCH, ARRAYS, "c", "x", "y")),
        ("assert_tensors_matching_dtypes_and_shapes", (tf.constant(1.0), tf.constant(1), "c", "x", "y")),
        ("assert_matching_dtypes_and_inner_shapes", ([np.zeros((3, 2)), 1], [S([2]), S([])], "c", "x", "y")),
        ("assert_matching_dtypes_and_inner_shapes", ({**STEPS, "c": 1}, SPEC, "c", "x", "y", True)),
        ("assert_matching_dtypes_and_inner_shapes", (WRONG, SPEC, "c", "x", "y")),
        ("assert_matching_dtypes_and_inner_shapes", (S([], tf.int32), S([]), "c", "x", "y")),
        ("spec_shape", (tf.sparse.eye(2),)),
        ("batch_nested_tensors", (ARRAYS,)),
        ("batch_nested_tensors", ({**ITEM, "a": ONE["a"]}, SPEC)),
        ("batch_nested_tensors", (STEPS, SPEC)),
        ("unbatch_nested_tensors", (ONE, SPEC)),
        ("unbatch_nested_tensors", (BATCH,)),
        ("flatten_and_check_shape_nested_specs", (SPEC, SPEC)),
        ("flatten_and_check_shape_nested_specs", (S([1]), S([]))),
        ("split_nested_tensors", (BATCH, SPEC, 2)),
        ("split_nested_tensors", (BATCH, SPEC, tf.constant([1, 3]))),
        ("split_nested_tensors", (ITEM, SPEC, 2)),
        ("split_nested_tensors", (tf.sparse.eye(3), tf.SparseTensorSpec([3]), 2)),
        ("unstack_nested_tensors", (BATCH, SPEC)),
        ("stack_nested_tensors", ([BATCH, ARRAYS], -1)),
        ("stack_nested_tensors", ([[1.0], [2.0]],)),
        ("flatten_multi_batched_nested_tensors", (STEPS, SPEC)),
        ("get_outer_shape", (STEPS, SPEC)),
        ("get_outer_shape", (ITEM, ITEM)),
        ("get_outer_shape", (WRONG, SPEC)),
        ("get_outer_rank", (STEPS, SPEC)),
        ("batch_nested_array", ([ITEM, 1.0, np.float32(1)],)),
        ("unbatch_nested_array", (ONE,)),
        ("unbatch_nested_array", (ARRAYS,)),
        ("unbatch_nested_tensors_to_arrays", (ONE,)),
        ("unstack_nested_arrays", (ARRAYS,)),
        ("unstack_nested_arrays_into_flat_items", (ARRAYS,)),
        ("stack_nested_arrays", ([[1, np.float32(1), "a", None], [2.5, np.float64(2), "bc", None]],)),
        ("stack_nested_arrays", ([ITEM, ITEM],)),
        ("get_outer_array_shape", (ARRAYS, SPEC)),
        ("where", (np.array([True, False, True, False]), BATCH, tfspecs.zeros(SPEC, [1]))),
        ("where", (True, tf.ones(2), tf.zeros([]))),
        ("where", (tf.constant([True, False]), tf.ones([2, 3]), tf.range(3.0))),
        ("where", (tf.constant([True, False]), tf.ones(3), tf.ones(3))),
        ("remove_singleton_batch_spec_dim", (S([1, 2, 3]), 2)),
        ("tile_batch", (ARRAYS, 2)),
        ("tile_batch", (ITEM, 2)),
        ("assert_value_spec", ([S([1]), S([])], "net")),
        ("assert_value_spec", (S([2]), "net")),
    ]],
    *[(tensor_spec, specs, name, args) for name, args in [
        ("is_bounded", (array_spec.BoundedArraySpec([], np.int32),)),
        ("is_discrete", (array_spec.ArraySpec([], np.uint8),)),
        ("is_continuous", (array_spec.ArraySpec([], np.str_),)),
        ("from_spec", (tfspecs.to_array_spec(SPEC),)),
        ("from_spec", (None,)),
        ("to_nest_array_spec", (SPEC,)),
        ("zero_spec_nest", (SPEC, [tf.constant(2)])),
        ("add_outer_dim", (tfspecs.to_array_spec(SPEC),)),
        ("add_outer_dims_nest", (SPEC, 3)),
        ("with_dtype", (SPEC, np.float64)),
        ("remove_outer_dims_nest", (SPEC, 1)),
        ("to_proto", (SPEC,)),
        ("sample_spec_nest", (array_spec.ArraySpec([], np.uint8),)),
        ("sample_spec_nest", (S([2], tf.int32), None, [1], 3, 3)),
    ]],
    *[(composite, ops, name, (x, *args)) for x in (tf.eye(1, 3), tf.sparse.eye(1, 3)) for name, args in [
        ("shape", ()), ("reshape", ([3, 1],)), ("squeeze", (0,)), ("expand_dims", (0,)),
        ("slice_from", (1, -2)), ("slice_to", (1, 2)),
    ]],
]  # fmt: skip


def result(function, args):
    def summary(leaf):
        if isinstance(leaf, (np.ndarray, np.generic)) or tf.is_tensor(leaf):
            return repr((type(leaf), leaf.dtype, leaf.shape, dense(leaf)))
        return leaf if hasattr(leaf, "ListFields") else repr(leaf)

    try:
        return tf.nest.map_structure(summary, function(*args))
    except (ValueError, TypeError, tf.errors.InvalidArgumentError) as error:
        return ValueError if isinstance(error, ValueError) else type(error)


@pytest.mark.parametrize(("theirs", "ours", "name", "args"), CALLS, ids=[row[2] for row in CALLS])
def test_the_same_result(theirs, ours, name, args):
    assert result(getattr(ours, name), args) == result(getattr(theirs, name), args)


def test_numpy_leaves_and_empty_nests():
    assert utils.is_batched_nested_tensors(ARRAYS, SPEC) and utils.get_outer_rank(ARRAYS, SPEC) == 1
    assert dense(utils.get_outer_shape({}, {})) == [] and utils.get_outer_array_shape({}, {}) == ()


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("flatten_multi_batched_nested_tensors", ([tf.ones([2, 3]), tf.ones([3, 2])], [S([])] * 2), "1 +outer"),
        ("stack_nested_arrays", ([{"b": 1}, {"a": 9}],), "only nest 1 has a"),
        ("stack_nested_arrays", ([{"a": np.ones(1)}, {"a": np.ones(2)}],), "a: "),
        ("unstack_nested_arrays", ([np.ones(2), np.ones(5)],), "1 +outer"),
        ("unstack_nested_arrays_into_flat_items", ([np.ones(2), np.ones(5)],), "1 +outer"),
        ("unstack_nested_tensors", ([tf.ones(2), tf.ones(5)], [S([])] * 2), "1 +outer"),
        ("split_nested_tensors", ([tf.ones(2), tf.ones(4)], [S([])] * 2, 2), "1 +outer"),
        ("assert_tensors_matching_dtypes_and_shapes", (tf.ones(2), tf.ones(5), "c", "x", "y"), "shape"),
        ("where", ([True, False], {"a": tf.ones(2)}, {"a": tf.ones([2, 2])}), "a: .*rows"),
        ("where", ([True, False], {"a": tf.ones([2, 2])}, {"a": tf.ones(2)}), "a: .*rows"),
    ],
)  # fmt: skip
def test_silent_mistakes_are_errors(name, args, message):
    with pytest.raises(ValueError, match=message):
        getattr(utils, name)(*args)


@pytest.mark.parametrize(
    "convert", [tf.identity, tf.sparse.from_dense, tf.RaggedTensor.from_tensor]
)
def test_where_tile_and_batch_take_every_form(convert):
    def run(x):
        x, zeros = convert(x), convert(0 * x)
        return (
            utils.where([False, True], x, zeros),
            utils.tile_batch(x, tf.constant(2, tf.int64)),
            utils.batch_nested_tensors(zeros),
        )

    for call in (run, tf.function(run, [S([None, 1])])):
        assert list(map(dense, call(tf.constant([[1.0], [2.0]])))) == [
            [[0], [2]],
            [[1], [1], [2], [2]],
            [[[0], [0]]],
        ]


@pytest.mark.parametrize(
    "spec",
    [
        B([1, 2], tf.int32, [[0, 10]], [[1, 11]]),
        B([], tf.float32, 1e38, 2e38),
        B([2], tf.bool, [True, True], True),
        B([2], tf.int32, 0, [1, 12]),
        B([2, 3], tf.float64, 0, [[1], [2]]),
        B([3000], tf.int64, np.arange(3000), 3000),
        *(S([], dtype) for dtype in ("uint8", "int8", "int16", "uint16", "uint32", "uint64")),
        *(S([], dtype) for dtype in ("float16", "bfloat16", "float32", "float64")),
    ],
    ids=lambda spec: f"{spec.dtype.name}{spec.shape}",
)
def test_samples_are_finite_and_in_bounds(spec):
    for sample in (specs.sample_spec_nest, specs.sample_bounded_spec):
        values = sample(spec, outer_dims=[50])
        assert tfspecs.contains(values, spec) and np.isfinite(values.numpy().astype(float)).all()


@pytest.mark.parametrize("seed", [None, 3])
def test_seeded_samples_are_the_originals(seed):
    spec = [S([2], dtype) for dtype in ("float32", "float64", "int32", "int64", "uint8", "bool")]
    spec += [B([3, 2], tf.float32, [-1, -np.inf], [1, np.inf]), B([2], tf.uint8, [0, 9], 255)]
    spec += [B([2, 1], tf.int64, [[0], [5]], [[3], [9]])]
    spec += [S([], tf.string), B([2], tf.float32, [-1, -1], 1), B([], tf.int64, 0, 4)]
    results = []
    for module in (tensor_spec, specs):
        tf.random.set_seed(1)
        results.append([module.sample_spec_nest(spec, seed, [3]) for _ in range(2)])
        results[-1].append(module.sample_bounded_spec(spec[-1], seed, [tf.compat.v1.Dimension(9)]))
    assert_same(*results)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
@pytest.mark.parametrize("low", [0, [0, 1], [[0, 1], [0, 1]], [[0, 1], [2, 3]]])
def test_a_sample_leaves_the_same_seeds_for_the_weights_that_follow(wrap, low):
    def next_number(module):
        module.sample_spec_nest(B([2, 2], tf.float32, low, 9), outer_dims=[1])
        return tf.random.uniform([])

    numbers = []
    for module in (tensor_spec, specs):
        tf.random.set_seed(1)
        numbers.append(float(wrap(next_number)(module)))
    assert numbers[0] == numbers[1]


def test_where_refuses_columns_when_a_rank_is_unknown():
    where = tf.function(utils.where, [S([2], tf.bool), S(None), S([2, 2])])
    assert dense(where([True, False], tf.zeros([2, 2]), tf.ones([2, 2]))) == [[0, 0], [1, 1]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="differ in rank"):
        where([True, False], tf.zeros(2), tf.ones([2, 2]))


def test_sampling_details():
    ids = specs.sample_spec_nest(tf.SparseTensorSpec([5], tf.int64), outer_dims=[99]).values
    assert set(dense(ids)) <= set(range(5))
    top = B([200], tf.int32, tf.int32.max - 1, tf.int32.max)
    assert len(np.unique(specs.sample_bounded_spec(top))) == 2
    seeded = tf.function(
        lambda: specs.sample_spec_nest(B([2], tf.int32, [0, 1], [99, 100]), 1, [50])
    )
    first, second = seeded().numpy(), seeded().numpy()
    assert (first != second).any() and (first[:, 0] + 1 != first[:, 1]).any()
    indices = dense(specs.sample_spec_nest(tf.SparseTensorSpec([2, 2]), outer_dims=[9]).indices)
    assert len(indices) == len(set(map(tuple, indices))) > 0


def test_spec_algebra_keeps_kinds_and_bounds():
    kinds = [tf.SparseTensorSpec([2]), tf.RaggedTensorSpec([2, None])]
    assert specs.remove_outer_dims_nest(specs.add_outer_dims_nest(kinds, [3]), 1) == kinds
    assert list(map(type, specs.with_dtype(kinds, tf.int32))) == list(map(type, kinds))
    assert specs.remove_outer_dims_nest(B([2, 1], tf.int32, [[0], [0]], 1), 1).minimum.shape == (1,)
    assert specs.with_dtype(B([], tf.int32, -1, 300), tf.uint8) == B([], tf.uint8, 0, 255)


def test_protos_give_the_real_classes(tmp_path):
    spec, packed = time_step.time_step_spec(S([2])), any_pb2.Any()
    packed.Pack(tensor_spec.to_proto(spec))
    specs.to_pbtxt_file(str(tmp_path / "new" / "a.pbtxt"), spec)
    for loaded in (
        specs.from_packed_proto(packed),
        specs.from_pbtxt_file(str(tmp_path / "new" / "a.pbtxt")),
    ):
        assert type(loaded) is time_step.TimeStep and loaded == spec


@pytest.mark.parametrize("cut", [-10, -1, 0, 2, 10])
@pytest.mark.parametrize("axis", [1, -1])
def test_sparse_slices_follow_python(axis, cut):
    x = np.arange(6).reshape(2, 3)
    for where in (cut, tf.constant(cut)):
        assert_same(ops.slice_to(tf.sparse.from_dense(x), axis, where), x[:, :cut])
        assert_same(ops.slice_from(tf.sparse.from_dense(x), axis, where), x[:, cut:])


def test_sparse_squeeze_and_expand():
    x = tf.sparse.from_dense([[1], [2]])
    assert dense(ops.squeeze(x, -1)) == [1, 2] and dense(ops.expand_dims(x, -1)) == [[[1]], [[2]]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Unable to squeeze"):
        ops.squeeze(x, 0)
