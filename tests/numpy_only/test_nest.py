"""Every public name of `tfspecs.nest`, without TensorFlow."""

import collections
import copy
import dataclasses
import pickle

import numpy as np
import pytest

from tfspecs import nest

Pair = collections.namedtuple("Pair", "x y")
TREE = {"b": Pair(1, [2, 3]), "a": 4}
#: More calls than a structure needs to get generated code.
CALLS = 60

both_ways = pytest.mark.parametrize("expand", [False, True])


@both_ways
def test_flatten_pack_and_map(expand):
    options = {"expand_composites": expand}
    for _ in range(CALLS):
        assert nest.flatten(TREE, **options) == [4, 1, 2, 3]
        assert nest.pack_sequence_as(TREE, (4, 1, 2, 3), **options) == TREE
        assert nest.map_structure(max, TREE, TREE, **options) == TREE
    assert nest.is_nested(TREE) and not nest.is_nested(np.zeros(2))


@both_ways
def test_paths_and_shallow_trees(expand):
    options, shallow = {"expand_composites": expand}, {"a": 0, "b": 0}
    assert nest.flatten_with_tuple_paths(TREE, **options)[2] == (("b", "y", 0), 2)
    assert nest.flatten_up_to(shallow, TREE, **options) == [4, TREE["b"]]
    assert nest.map_structure_up_to(shallow, type, TREE, **options) == {"a": int, "b": Pair}
    paths = nest.map_structure_with_paths(lambda path, _: path, TREE, **options)
    assert paths == {"a": "a", "b": Pair("b/x", ["b/y/0", "b/y/1"])}
    nest.assert_shallow_structure(shallow, TREE, **options)
    with pytest.raises(TypeError, match="differ at b"):
        nest.assert_shallow_structure(TREE, shallow, **options)


@both_ways
def test_errors(expand):
    options = {"expand_composites": expand}
    nest.assert_same_structure(TREE, TREE, **options)
    with pytest.raises(ValueError, match="was 'speed' renamed 'sped'"):
        nest.assert_same_structure({"speed": 0}, {"sped": 0}, **options)
    with pytest.raises(TypeError, match="a list of 1"):
        nest.map_structure(max, [0], (0,), **options)
    with pytest.raises(ValueError, match="has 4 leaves, but got 1"):
        nest.pack_sequence_as(TREE, [0], **options)
    with pytest.raises(TypeError, match="a list or a tuple"):
        nest.pack_sequence_as([0], 0, **options)


def test_edits():
    assert nest.get_in(TREE, "b/y/1") == 3
    assert nest.set_in(TREE, "c/d", 5) == {**TREE, "c": {"d": 5}}
    assert nest.select(TREE, "b/x") == {"b": Pair(1, ())}
    assert nest.exclude(TREE, "b") == {"a": 4}
    assert list(nest.rename(TREE, "b", "c")) == ["c", "a"]
    assert nest.merge(TREE, {"a": 5}, overwrite=True) == {**TREE, "a": 5}
    assert nest.from_flat_dict(nest.to_flat_dict(TREE), like=TREE) == TREE
    assert nest.prune_extra_keys({"a": 0}, TREE) == {"a": 4}
    assert nest.remove_empty_entries({**TREE, "c": {"d": ()}}) == TREE
    with pytest.raises(KeyError, match="the nearest is b/y"):
        nest.get_in(TREE, "b/yy")


def test_views():
    tree = {"a": {"b": np.arange(2)}}
    assert list(nest.keys(tree, True)) == [("a", "b"), "a"]
    assert (("a", "b"), np.arange(2)) in nest.items(tree, True)
    assert np.arange(2) in nest.values(tree, True)
    assert np.ones(2) not in nest.values(tree, True)


def test_structure():
    structure = nest.structure(TREE)
    assert str(structure) == "D(b:N(Pair(x, y),*,L(*,*)),a:*)"
    for same in (nest.Structure.parse(str(structure)), pickle.loads(pickle.dumps(structure))):
        assert same == structure and hash(same) == hash(structure)
        assert same.pack(same.flatten(TREE)) == TREE


def test_composite():
    composite = nest.Composite({"arm": {"angle": np.zeros(2)}})
    composite["arm", "limits"] = [0, 1]
    assert composite == copy.deepcopy(composite) == pickle.loads(pickle.dumps(composite))
    assert composite != nest.set_in(composite, "arm/angle", np.ones(2))
    assert type(composite.to_dict()["arm"]) is dict
    assert "limits: [0, 1]" in repr(composite)


def test_register_node():
    @dataclasses.dataclass
    class Pose:
        angle: object

    for _ in range(CALLS):
        assert nest.structure([Pose(0)]).paths == ((0,),)
    nest.register_node(Pose)
    assert nest.map_structure(str, [Pose(0)]) == [Pose("0")]
