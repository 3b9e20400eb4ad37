"""Where an original takes a generated call, ours gives the same result.

The calls leave out what the manual lists as differences, which test_adapters.py tests.
"""

import collections
import inspect

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.environments.batched_py_environment import BatchedPyEnvironment
from tf_agents.environments.test_envs import CountingEnv
from tf_agents.specs import tensor_spec
from tf_agents.utils import composite, nest_utils

from tests.agents.calls import CALLS, Generator
from tests.support import Point, Step, dense
from tfspecs import agents

ORIGINALS = {"nest_utils": nest_utils, "tensor_spec": tensor_spec, "composite": composite}
CALLS_TAKEN = 15


def summary(result):
    """The containers of a result, and the class, dtype, shape and values of each leaf."""

    def one(leaf):
        if isinstance(leaf, (np.ndarray, np.generic)):
            return type(leaf), leaf.dtype, leaf.shape, leaf.tolist()
        if isinstance(leaf, tf.RaggedTensor):
            return type(leaf), leaf.dtype, dense(leaf)
        if tf.is_tensor(leaf):
            return type(leaf), leaf.dtype, tuple(leaf.shape), dense(leaf)
        return leaf.SerializeToString(deterministic=True) if hasattr(leaf, "ListFields") else leaf

    return repr(tf.nest.map_structure(lambda leaf: repr(one(leaf)), result))


def refill(arguments):
    for leaf in tf.nest.flatten(list(map(as_nest, arguments))):
        if type(leaf) is np.ndarray and leaf.dtype.kind in "iuf":
            leaf[...] = 9


def as_nest(argument):
    return list(argument) if isinstance(argument, collections.deque) else argument


def outcomes(function, make_arguments, seed):
    """The result; the same after the caller has refilled its arrays; whether it has arrays."""
    arguments = make_arguments(Generator(seed))
    bound = inspect.signature(function).bind(*arguments)
    by_keyword = seed % 2 and len(bound.arguments) == len(arguments) and "x" not in bound.arguments
    if "seed" in bound.arguments:
        tf.random.set_seed(1)
    result = function(**bound.arguments) if by_keyword else function(*arguments)
    before = summary(result)
    refill(arguments)
    return before, summary(result), np.ndarray in map(type, tf.nest.flatten(result))


@pytest.mark.parametrize(
    ("module", "name"), [(module, name) for module in CALLS for name in CALLS[module]]
)
def test_generated_calls(module, name):
    theirs, ours = getattr(ORIGINALS[module], name), getattr(getattr(agents, module), name)
    taken = 0
    for seed in range(2000):
        try:
            expected, refilled, has_arrays = outcomes(theirs, CALLS[module][name], seed)
        except Exception:
            continue
        if name == "stack_nested_arrays" and "MaskedArray" in expected:
            continue  # The original drops the masks; see the next test.
        found = outcomes(ours, CALLS[module][name], seed)
        assert found[0] == expected, f"seed {seed}"
        # A tensor never shares an array's memory, and an array only where the original's does.
        assert found[1] == expected or (has_arrays and refilled != expected), f"seed {seed}"
        taken += 1
        if taken == CALLS_TAKEN:
            break
    assert taken == CALLS_TAKEN


def test_stacking_keeps_a_mask():
    nests = [{"x": np.array([1, 2])}, {"x": np.ma.array([3, 999], mask=[False, True])}]
    assert agents.nest_utils.stack_nested_arrays(nests)["x"].tolist() == [[1, 2], [3, None]]


class Informative(CountingEnv):
    def __init__(self, info):
        super().__init__()
        self._info = info

    def get_info(self):
        return self._info


@pytest.mark.parametrize(
    "infos",
    [
        [{}, {"episode": {"r": 1.0, "l": 2}}],
        [{"cost": 1}, {"cost": 2, "episode": {"r": 1.0}}],
        [{"a": {"x": 1}}, {"a": {"x": 2, "y": 3}}, {"a": {"x": 4}, "b": None}],
        [{"a": [1, 2]}, collections.OrderedDict(a=(3, 4))],
        [Point(1, 2), (3, 4), {"x": 5, "y": 6}],
        [{"a": (), "b": 1}, {"b": 2}],
        [(), {"episode": 1}],
    ],
)
def test_infos_that_differ_between_environments(infos):
    environment = BatchedPyEnvironment(list(map(Informative, infos)), multithreading=False)
    expected = summary(environment.get_info())
    with agents.installed():
        assert summary(environment.get_info()) == expected


@pytest.mark.parametrize(
    ("infos", "expected"),
    [
        ([{"lives": 3}, {"episode": 1, "lives": 2}], {"lives": [3, 2]}),
        ([{"lives": 3}, {"episode": {"l": 7, "r": [1]}, "lives": 2}], {"lives": [3, 2]}),
        (
            [{"a": {"y": 1}, "c": 2}, {"a": {"x": 0, "y": 3}, "b": None, "c": 4, "d": 0}],
            {"a": {"y": [1, 3]}, "c": [2, 4]},
        ),
    ],
)
def test_infos_are_stacked_by_key_wherever_further_keys_sort(infos, expected):
    environment = BatchedPyEnvironment(list(map(Informative, infos)), multithreading=False)
    with agents.installed():
        assert tf.nest.map_structure(np.ndarray.tolist, environment.get_info()) == expected


@pytest.mark.parametrize(
    "nests",
    [
        [{"lives": 3}, {"episode": 1.0}],
        [{"a": 1}, {"a": {"x": 2}}],
        [Point(1, 2), Step(3, 4)],
        [{"b": 1, "a": 2}, [1, 2]],
        [[1], [2, 3]],
        [{"a": 1, "b": 2}, {"a": 1}],
    ],
)
def test_stacking_never_moves_a_value_to_another_key_or_shortens_a_list(nests):
    with pytest.raises((TypeError, ValueError), match="nest [01]"):
        agents.nest_utils.stack_nested_arrays(nests)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("stack_nested_arrays", ([{"a": np.int64(2**53 + 1)}, {"a": np.float32(1)}],)),
        ("stack_nested_arrays", ([{"a": np.uint64([2**64 - 1])}, {"a": np.int8([1])}],)),
        ("stack_nested_arrays", ([{"a": 0.5}, {"a": 2**53 + 1}],)),
        ("stack_nested_arrays", ([{"a": 1}, {"a": "text"}],)),
        ("stack_nested_tensors", ([{"a": tf.constant([1])}, {"a": np.int64([2**40])}],)),
        ("stack_nested_tensors", ([{"a": tf.constant([1.0])}, {"a": np.float64([1e60])}],)),
        ("stack_nested_tensors", ([{"a": tf.ones([1], tf.bfloat16)}, {"a": np.int32([257])}],)),
        ("stack_nested_tensors", ([{"a": tf.constant([1])}, {"a": np.float32([0.5])}],)),
        ("stack_nested_tensors", ([{"a": tf.constant([True])}, {"a": np.int32([2])}],)),
        ("where", (False, {"a": tf.constant([1])}, {"a": np.int64([2**40])})),
        ("where", (False, {"a": tf.constant([1.0])}, {"a": np.float64([1e60])})),
    ],
)
def test_no_cast_changes_a_value(name, arguments):
    with pytest.raises(ValueError, match=r"a: .* would become"):
        getattr(agents.nest_utils, name)(*arguments)


def test_arrays_of_the_other_byte_order_keep_their_values():
    array, utils = np.array([[1, 2]], np.dtype("f4").newbyteorder()), agents.nest_utils
    results = [
        utils.batch_nested_tensors(array[0]),
        utils.unbatch_nested_tensors(array[None]),
        utils.stack_nested_tensors([array[0]]),
        utils.tile_batch(array, 1),
        utils.where([True], array, tf.zeros([1, 2])),
        agents.composite.reshape(array, [1, 2]),
    ]
    assert list(map(dense, results)) == [[[1, 2]]] * len(results)


@pytest.mark.parametrize(
    "branches",
    [
        (tf.ones([1]), tf.zeros([1, 3])),
        (tf.ones([1, 3]), tf.zeros([1])),
    ],
)
def test_where_with_one_row_takes_a_branch_of_one_element(branches):
    for condition in ([True], [False]):
        ours, theirs = (
            module.where(condition, *branches) for module in (agents.nest_utils, nest_utils)
        )
        assert summary(ours) == summary(theirs)
