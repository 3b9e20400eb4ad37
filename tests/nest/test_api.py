"""tfspecs.nest against tf.nest, before and after a structure gets generated code."""

import collections
import inspect
import random
import types

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.util import nest as tf_nest

import tfspecs
from tests.support import (
    PLAIN,
    WARM,
    Attrs,
    MyList,
    Point,
    S,
    anatomy,
    deep,
    outcome,
    random_nest,
    tracked,
)
from tfspecs import nest

FUNCTIONS = [
    "assert_same_structure",
    "assert_shallow_structure",
    "flatten",
    "flatten_up_to",
    "flatten_with_tuple_paths",
    "is_nested",
    "map_structure",
    "map_structure_up_to",
    "map_structure_with_paths",
    "pack_sequence_as",
]


def assert_agree(name, *args, **kwargs):
    expected = outcome(getattr(tf_nest, name), *args, **kwargs)
    assert outcome(getattr(nest, name), *args, **kwargs) == expected, (name, args, kwargs)


def warm(*nests):
    for _ in range(WARM):
        for one in nests:
            tfspecs.structure(one)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signatures(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (nest, tf_nest))
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values()
    ]


@pytest.mark.parametrize("seed", range(150))
def test_one_nest(seed):
    tree = random_nest(seed)
    before = anatomy(tree)
    count = len(tf.nest.flatten(tree))
    for _ in range(2):
        assert_agree("flatten", tree)
        assert_agree("flatten_with_tuple_paths", tree)
        assert_agree("map_structure", repr, tree)
        assert_agree("map_structure", lambda a, b: repr((a, b)), tree, tree)
        for size in (count, count + 1, count - 1):
            assert_agree("pack_sequence_as", tree, list(range(size)))
        warm(tree)
    assert anatomy(tree) == before


def mutated(tree, rng):
    """A nest that differs from `tree` in at most a few places."""
    if not tf.nest.is_nested(tree):
        return rng.choice([[1], {"a": 1}]) if rng.random() < 0.1 else tree
    is_mapping = isinstance(tree, dict)
    items = [(k, mutated(v, rng)) for k, v in (tree.items() if is_mapping else enumerate(tree))]
    values, roll = [value for _, value in items], rng.random()
    if roll < 0.04:
        return 7
    if is_mapping:
        rng.shuffle(items)
        if roll < 0.15 and items:
            items[0] = (items[0][0] * 2, items[0][1])
        return rng.choice([dict, collections.OrderedDict])(items[roll > 0.93 :])
    if roll < 0.2:
        return rng.choice([list, tuple, MyList])(values[roll < 0.1 :])
    return type(tree)(*values) if hasattr(tree, "_fields") else type(tree)(values)


@pytest.mark.parametrize("seed", range(250))
def test_two_nests(seed):
    first = random_nest(seed, PLAIN)
    second = mutated(first, random.Random(seed))
    for _ in range(2):
        for check_types in (True, False):
            assert_agree("assert_same_structure", first, second, check_types)
            assert_agree("map_structure", lambda *x: str(x), first, second, check_types=check_types)
            assert_agree("assert_shallow_structure", first, second, check_types)
        if outcome(tf_nest.assert_shallow_structure, first, second) is None:
            assert_agree("flatten_up_to", first, second)
            assert_agree("map_structure_up_to", first, lambda a, b: repr(b), first, second)
            assert_agree("map_structure_with_paths", lambda path, a, b: path, first, second)
        warm(first, second)


@pytest.mark.parametrize(
    "value",
    [
        *("text", b"b", None, {1}, np.zeros(2), np.str_("a"), tf.TensorShape([1]), S([])),
        *(range(2), bytearray(b"ab"), {"a": 1}.items(), {"a": 1}.keys(), tracked(Point([1], 2))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_a_container(value):
    for name, args in (("is_nested", ()), ("flatten", ()), ("map_structure", (lambda x: x,))):
        assert_agree(name, *args, value)


def test_a_mapping_proxy_is_rebuilt():
    result = nest.map_structure(str, types.MappingProxyType({"a": 1}))
    assert type(result) is types.MappingProxyType and result == {"a": "1"}


def test_a_namedtuples_own_constructor_runs():
    class Rounded(Point):
        def __new__(cls, x, y):
            return super().__new__(cls, round(x), y)

    warm(Rounded(0, 0))
    assert nest.pack_sequence_as(Rounded(0, 0), [1.4, 1.4]) == (1, 1.4)


def test_expand_composites():
    sparse, ragged = tf.sparse.eye(2), tf.ragged.constant([[1.0], []])
    tree = {"s": sparse, "r": [ragged], "d": tf.ones(1)}
    options = {"expand_composites": True}
    for value in (tree, tf.nest.map_structure(tf.type_spec_from_value, tree)):
        pairs = nest.flatten_with_tuple_paths(value, True)
        assert repr(pairs) == repr(tf_nest.flatten_with_tuple_paths(value, True))
        assert repr(nest.flatten(value, True)) == repr(tf.nest.flatten(value, True))
        packed = nest.pack_sequence_as(value, tf.nest.flatten(tree, True), True)
        assert packed["r"][0].to_list() == [[1.0], []]
        assert len(nest.flatten_up_to(value, tree, **options)) == 6
    copied = nest.map_structure(lambda a, b: a, tree, tree, **options)
    assert isinstance(copied["s"], tf.SparseTensor)
    assert isinstance(
        nest.map_structure_up_to(tree, tf.identity, tree, **options)["s"], type(sparse)
    )
    for other in (
        ragged,
        tf.ones(1),
        [1, 2, 3],
        tf.sparse.eye(3),
        tf.sparse.eye(2, dtype=tf.int32),
    ):
        assert_agree("assert_same_structure", [sparse], [other], **options)
        assert_agree("assert_same_structure", [other], [sparse], **options)


def test_bad_arguments():
    assert_agree("map_structure", "not callable", [1])
    assert_agree("map_structure", str)
    assert_agree("map_structure", str, [1], unknown=True)
    assert_agree("map_structure_up_to", [1], str)
    for flat in ("ab", np.zeros(2), iter([1, 2]), (1, 2), range(2)):
        assert_agree("pack_sequence_as", [0, 0], flat)
    assert_agree("pack_sequence_as", 0, [1, 2])


@pytest.mark.parametrize("call", [nest.flatten, lambda tree: nest.map_structure(str, tree)])
def test_unsortable_keys_are_refused_by_path(call):
    tree = {"inner": {1: 0, "a": 0}}
    warm(tree)
    with pytest.raises(TypeError, match="inner: .*sortable"):
        call(tree)


def test_an_error_names_the_path_and_a_rename():
    with pytest.raises(ValueError, match="obs/pos.*obs/position.*renamed"):
        nest.assert_same_structure({"obs": {"pos": 1}}, {"obs": {"position": 1}})
    with pytest.raises(TypeError, match="differ at y/0"):
        nest.assert_same_structure(Attrs(1, [[]]), Attrs(1, [()]))


WALKS = {
    "flatten": nest.flatten,
    "map": lambda tree: nest.map_structure(str, tree),
    "structure": tfspecs.structure,
    "same": lambda tree: nest.assert_same_structure(tree, tree),
    "up_to": lambda tree: nest.flatten_up_to(tree, tree),
    "prune": lambda tree: tfspecs.prune_extra_keys(tree, tree),
    "remove_empty": tfspecs.remove_empty_entries,
    "keys": lambda tree: list(tfspecs.keys(tree, True)),
    "flat_dict": tfspecs.to_flat_dict,
    "merge": lambda tree: tfspecs.merge(tree, tree, overwrite=True),
    "composite": lambda tree: repr(tfspecs.Composite({"a": tree})["a"]),
    "check": lambda tree: tfspecs.check(tree, tfspecs.to_tensor_spec(tfspecs.spec_of(tree))),
    "explain": lambda tree: tfspecs.explain(tree, tfspecs.spec_of(tree)),
    "conform": lambda tree: tfspecs.conform(tree, tfspecs.spec_of(tree)),
    "stack": lambda tree: tfspecs.unstack(tfspecs.stack([tree, tree])),
}


@pytest.mark.parametrize("name", WALKS)
def test_depth_limit_and_cycles(name):
    def wrap(inner):
        return {"k": inner}

    WALKS[name](deep(256, wrap))
    for levels in (257, 50_000):
        with pytest.raises(ValueError, match="limit of 256"):
            WALKS[name](deep(levels, wrap))
    cycle = {"a": {"b": {}}}
    cycle["a"]["b"]["back"] = cycle["a"]
    with pytest.raises(ValueError, match="cycle: a/b/back is the container at a"):
        WALKS[name](cycle)


def test_a_shared_subtree_is_not_a_cycle():
    shared = deep(100)
    assert nest.flatten([shared, shared]) == [0, 0]
