"""`Structure`, and the cache of generated code."""

import collections
import concurrent.futures
import enum
import gc
import pickle
import tracemalloc
import weakref

import pytest
import tensorflow as tf

from tests.support import WARM, Flattenable, Point, anatomy, deep, random_nest, tracked
from tfspecs import nest, structure
from tfspecs.nest import _cache


def warm_up(tree):
    for _ in range(WARM):
        layout = structure(tree)
    return layout


def assert_like_tf(tree):
    assert nest.flatten(tree) == tf.nest.flatten(tree)
    assert anatomy(nest.map_structure(str, tree)) == anatomy(tf.nest.map_structure(str, tree))


def test_only_a_recurring_structure_of_modest_size_gets_code():
    assert structure({"seen once": 0})._match is None
    assert warm_up({"seen often": Point(0, [1])})._match is not None
    assert warm_up(tracked({"wrapped": (0, [1])}))._match is not None
    assert warm_up(list(range(5000)))._match is None


def test_flatten_alone_reaches_generated_code():
    tree = {"only flattened": [0]}
    for _ in range(2000):
        nest.flatten(tree)
    assert structure(tree)._match is not None


class Name(str, enum.Enum):
    A = "a"


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.update(c=3),
        lambda d: d.pop("a"),
        lambda d: d.update(z=d.pop("a")),
        lambda d: d.update(a=d.pop("a")),
        lambda d: d.update(a=[1, 2]),
        lambda d: d.update(b=5),
        lambda d: d.update(b=collections.OrderedDict(d["b"])),
        lambda d: d["b"][1].append(0),
        lambda d: d["b"].update({1: tuple(d["b"][1])}),
        lambda d: d.update(b={True: [2]}),
        lambda d: d.update(b={1.0: [2]}),
        lambda d: (d.clear(), d.update({Name.A: 1, "b": {1: [2]}})),
    ],
)
def test_a_changed_dict_never_gets_a_stale_answer(change):
    tree = {"a": 1, "b": {1: [2]}}
    warm_up(tree)
    change(tree)
    assert_like_tf(tree)


def test_keys_are_never_source():
    tree = {"'}; raise SystemExit #": 1, '"""\n': 2, "{x}": 3}
    assert warm_up(tree)._match is not None
    assert_like_tf(tree)


def test_the_cache_keeps_no_tensor_alive():
    tensor = tf.constant(1.0)
    reference = weakref.ref(tensor)
    factory = lambda tensor=tensor: tensor  # noqa: E731
    for tree in (
        {"a": tensor},
        {tensor.ref(): 1},
        Flattenable(tensor.ref(), 1),
        collections.defaultdict(factory, a=1),
    ):
        warm_up(tree)
    del tensor, tree, factory
    gc.collect()
    assert reference() is None


def test_memory_stays_flat():
    def run(start):
        for index in range(start, start + 10_000):
            nest.map_structure(str, {f"key{index}": (1, 2)})

    run(0)
    tracemalloc.start()
    run(10_000)
    run(20_000)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 600_000
    for index in range(300):
        warm_up({f"hot{index}": 0})
    assert len(_cache._with_code) <= 256


def test_threads():
    trees = [{f"t{index}": (index, [index])} for index in range(300)]

    def work(offset):
        return all(
            nest.map_structure(lambda x: x, tree) == tree
            for _ in range(12)
            for tree in trees[offset:] + trees[:offset]
        )

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(0, 300, 75)))


@pytest.mark.parametrize("seed", range(60))
def test_round_trips(seed):
    tree = random_nest(seed)
    layout = structure(tree)
    leaves = layout.flatten(tree)
    assert leaves == tf.nest.flatten(tree)
    assert len(layout.paths) == layout.num_leaves == len(leaves)
    expected = anatomy(tf.nest.pack_sequence_as(tree, leaves))
    for _ in range(WARM):
        assert anatomy(layout.pack(leaves)) == expected
    restored = pickle.loads(pickle.dumps(layout))
    assert restored == layout and hash(restored) == hash(layout)
    assert anatomy(restored.pack(leaves)) == expected


def test_flatten_pairs_by_key_and_checks():
    layout = warm_up({"b": 0, "a": 0})
    assert layout.flatten({"a": 1, "b": 2}) == [1, 2]
    with pytest.raises(ValueError, match="only the nest has c"):
        layout.flatten({"a": 1, "c": 2})
    with pytest.raises(ValueError, match="differ at a"):
        layout.flatten({"a": [1], "b": 2})
    with pytest.raises(ValueError, match="has 2 leaves, but got 3"):
        layout.pack([1, 2, 3])


def test_equality():
    ordered = collections.OrderedDict
    assert structure({"a": 0, "b": 0}) == structure({"b": 1, "a": 1})
    assert structure(tracked({"a": [0]})) == structure({"a": [0]})
    assert structure(collections.namedtuple("Point", "x y")(0, 0)) == structure(Point(0, 0))
    unlike = [0, [], (), {}, [0], [[]], [[0], 0], [0, [0]], Point(0, 0), (0, 0), {1: 0}, {"1": 0}]
    unlike += [ordered(a=0, b=0), ordered(b=0, a=0), Flattenable(1, 0), Flattenable(2, 0)]
    assert len(set(map(structure, unlike))) == len(unlike)


def test_pickle_of_a_deep_structure_and_a_local_class():
    local = collections.namedtuple("Local", "a")
    for tree in (deep(256), local(0), {"a": 1}.items()):
        assert pickle.loads(pickle.dumps(structure(tree))) == structure(tree)
