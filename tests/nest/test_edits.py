import collections

import pytest
import tensorflow as tf

import tfspecs
from tests.support import PLAIN, Point, anatomy, random_nest
from tfspecs import Composite, exclude, get_in, merge, rename, select, set_in


@pytest.fixture
def tree():
    value = Point(collections.OrderedDict(pos=1, vel=[2, 3]), {"info": 4})
    before = anatomy(value)
    yield value
    assert anatomy(value) == before


def test_get_and_set(tree):
    assert get_in(tree, ("x", "vel", 1)) == get_in(tree, "x/vel/1") == 3
    assert get_in({"a/b": 1, "a": {"b": 2}}, "a/b") == 1
    changed = set_in(tree, "x/vel/0", 9)
    assert anatomy(changed) == anatomy(Point(collections.OrderedDict(pos=1, vel=[9, 3]), tree.y))
    assert changed.y is not tree.y
    assert type(set_in(Composite(), ("a", "b"), 1)["a"]) is Composite


def test_select_and_exclude(tree):
    assert select(tree, "x/vel/1", ("x", "pos")) == Point({"pos": 1, "vel": [3]}, ())
    assert exclude(tree, "x/vel/0", "y") == Point({"pos": 1, "vel": [3]}, ())
    assert select(tree, "x", "x/pos").x == tree.x


def test_rename(tree):
    assert list(rename(tree, "x/pos", "x/p").x) == ["p", "vel"]
    assert rename(tree, "x/pos", "y/new/p") == Point({"vel": [2, 3]}, {"info": 4, "new": {"p": 1}})
    with pytest.raises(ValueError, match="x/pos to x/vel: that path is taken"):
        rename(tree, "x/pos", "x/vel")
    with pytest.raises(TypeError, match="only the keys of a mapping"):
        rename(tree, "x", "z")


def test_merge(tree):
    assert merge(select(tree, "x"), select(tree, "y")) == tree
    with pytest.raises(ValueError, match="both nests have y/info"):
        merge(tree, Point((), {"info": 5}))
    assert merge(tree, Point((), {"info": 5}), overwrite=True).y == {"info": 5}


@pytest.mark.parametrize(
    "edit",
    [get_in, select, exclude, lambda t, p: rename(t, p, "y/a"), lambda t, p: set_in(t, p, 0)],
)
def test_an_unknown_path_names_the_nearest(tree, edit):
    with pytest.raises(KeyError, match="no path xx/vel: the nearest is x/vel"):
        edit(tree, "xx/vel")


def test_flat_dict_collisions():
    with pytest.raises(ValueError, match="collide as 'a/b'"):
        tfspecs.to_flat_dict({"a/b": 1, "a": {"b": 2}})
    for flat in ({"a": 1, "a/b": 2}, {"a/b": 2, "a": 1}):
        with pytest.raises(ValueError, match="'a' is a leaf, so it collides with 'a/b'"):
            tfspecs.from_flat_dict(flat)
    with pytest.raises(KeyError, match="no path a/c: the nearest is a/b"):
        tfspecs.from_flat_dict({"a/c": 1}, like={"a": {"b": 0}})


@pytest.mark.parametrize("seed", range(40))
def test_flat_dict_round_trip(seed):
    tree = random_nest(seed, PLAIN)
    assert anatomy(tfspecs.from_flat_dict(tfspecs.to_flat_dict(tree), like=tree)) == anatomy(tree)


def test_edits_add_no_op_to_a_graph():
    @tf.function
    def edit(x):
        count = len(tf.compat.v1.get_default_graph().get_operations())
        x = merge(rename(exclude(x, "b"), "a", "c/d"), select(x, "b"))
        assert len(tf.compat.v1.get_default_graph().get_operations()) == count
        return x

    assert edit({"a": tf.constant(1), "b": tf.constant(2)}) == {"c": {"d": 1}, "b": 2}
    with pytest.raises(KeyError, match="nearest"):
        tf.function(lambda x: get_in(x, "q"))({"a": 1})
