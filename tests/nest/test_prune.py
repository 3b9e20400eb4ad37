import collections
import types

import pytest
import tensorflow as tf

from tests.support import (
    PLAIN,
    Attrs,
    Flattenable,
    Point,
    anatomy,
    needs_agents,
    random_nest,
    tracked,
)
from tfspecs import prune_extra_keys, remove_empty_entries

NARROW, WIDE = {"a": 0}, {"a": 1, "extra": 2}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda d: Attrs(d, 2),
        collections.Counter,
        collections.ChainMap,
        types.MappingProxyType,
        lambda d: collections.defaultdict(list, d),
        lambda d: Flattenable("tag", d),
        lambda d: tracked([dict(d)]),
        lambda d: collections.namedtuple("Loaded", "field")(d),
    ],
)
def test_every_container_is_pruned_and_keeps_its_type(wrap):
    wide = wrap(WIDE)
    pruned = prune_extra_keys(wrap(NARROW), wide)
    assert pruned == wrap({"a": 1})
    assert type(pruned) is type(wide)


def test_a_subtree_that_does_not_fit_comes_back_as_it_is():
    for wide in ({"b": 1}, [1], 5):
        assert prune_extra_keys({"k": NARROW}, {"k": wide})["k"] is wide
    assert prune_extra_keys({"k": ()}, {"k": WIDE}) == {"k": ()}


def widened(tree, seed):
    if isinstance(tree, dict):
        wide = type(tree)((key, widened(value, seed + 1)) for key, value in tree.items())
        return {**wide, "extra": [1]} if seed % 3 else dict(list(wide.items())[seed % 2 :])
    if not tf.nest.is_nested(tree):
        return {"deeper": tree} if seed % 5 == 0 else tree
    items = [widened(item, seed + index) for index, item in enumerate(tree)]
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)


@needs_agents
@pytest.mark.parametrize("seed", range(150))
def test_against_tf_agents(seed):
    from tf_agents.utils import nest_utils

    narrow = random_nest(seed, PLAIN)
    wide = widened(narrow, seed)
    before = anatomy(wide)
    assert anatomy(prune_extra_keys(narrow, wide)) == anatomy(
        nest_utils.prune_extra_keys(narrow, wide)
    )
    assert anatomy(wide) == before


def test_remove_empty_entries():
    tree = {"a": {"b": {"c": {}}}, "n": None, "p": Point((), {"e": []}), "l": [(), {"e": ()}, 1]}
    assert remove_empty_entries(tree) == {"n": None, "l": [(), {}, 1]}
    assert remove_empty_entries(tree, sequences=True) == {"n": None, "l": [1]}
    assert remove_empty_entries(Point((), {"e": []}), sequences=True) == Point((), {})
    assert remove_empty_entries({"a": {}}) == {}


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("sequences", [False, True])
def test_one_pass_is_enough_and_keeps_every_leaf(seed, sequences):
    tree = random_nest(seed)
    before = anatomy(tree)
    once = remove_empty_entries(tree, sequences=sequences)
    assert tf.nest.flatten(once) == tf.nest.flatten(tree)
    assert anatomy(remove_empty_entries(once, sequences=sequences)) == anatomy(once)
    assert anatomy(tree) == before
