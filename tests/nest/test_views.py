import pytest
import tensorflow as tf

from tests.support import PLAIN, Point, random_nest
from tfspecs import get_in, items, keys, values

TREE = {"z": {"b": {"c": {}}, "x": 1}, "o": 2}


def test_the_four_modes():
    assert list(keys(TREE)) == ["z", "o"]
    assert list(keys(TREE, False, True)) == ["o"]
    assert list(keys(TREE, True, True)) == [("z", "x"), "o"]
    assert list(keys(TREE, True, False)) == [("z", "b", "c"), ("z", "b"), ("z", "x"), "z", "o"]
    assert list(keys(Point([5], 6), True)) == [("x", 0), "x", "y"]
    assert list(keys(5)) == []


def test_views_are_live():
    tree = {"a": {}}
    view = keys(tree, True)
    tree["a"]["b"] = 1
    assert (len(view), ("a", "b") in view, repr(view)) == (2, True, "keys([('a', 'b'), 'a'])")


def test_membership():
    assert ("o",) in keys(TREE) and "z" in keys(TREE)
    for absent in (("z", "x"), "x", (), [], ("o", 0)):
        assert absent not in keys(TREE)
    assert "z" not in keys(TREE, True, True)
    assert (1, 2) in keys({(1, 2): 0})
    assert (("z", "x"), 1) in items(TREE, True) and ("o", 3) not in items(TREE)
    tensors = {"a": tf.ones(2), "b": tf.zeros(3)}
    assert tf.zeros(3) in values(tensors) and tf.zeros(2) not in values(tensors)
    assert keys(TREE) == {"z", "o"}


@pytest.mark.parametrize("is_leaf", [lambda cls: issubclass(cls, tuple), tuple, (tuple, set)])
def test_is_leaf(is_leaf):
    view = items({"a": {"p": Point(1, 2)}, "b": 3}, True, True, is_leaf=is_leaf)
    assert list(view) == [(("a", "p"), Point(1, 2)), ("b", 3)]
    assert (("a", "p", "x"), 1) not in view


def children(node):
    if not tf.nest.is_nested(node):
        return []
    return list(node if isinstance(node, dict) else getattr(node, "_fields", range(len(node))))


@pytest.mark.parametrize("seed", range(80))
def test_the_order(seed):
    tree = random_nest(seed, PLAIN)
    view = keys(tree, True)
    paths = [key if isinstance(key, tuple) else (key,) for key in view]
    for parent in [(), *paths]:
        below = [path for path in paths if path[:-1] == parent]
        assert [path[-1] for path in below] == children(get_in(tree, parent))
        assert not parent or all(paths.index(path) < paths.index(parent) for path in below)
    assert len(view) == len(paths) and all(path in view for path in paths)
    assert list(items(tree, True)) == list(zip(view, values(tree, True)))
    assert len(keys(tree, True, True)) == len(tf.nest.flatten(tree))
