"""Registered spaces, Sequence and Graph: their specs, the way back, and their values in a Store."""

import copy
import importlib.util

import numpy as np
import pytest

import tfspecs
from tests.numpy_only.custom_spaces import (
    KIND,
    POINT,
    VARIABLE,
    Bag,
    Choice,
    assert_same,
    samples,
    spaces,
)
from tfspecs import ArraySpec, BoundedArraySpec, SpecError, register_space
from tfspecs.convert._codecs import codec_for
from tfspecs.convert._inbound import as_array_specs
from tfspecs.replay import Store

GraphInstance = spaces.GraphInstance
POINTS = BoundedArraySpec([None, 2], np.float32, POINT.low, POINT.high)
KINDS = BoundedArraySpec([None], np.int64, 1, 3)


def new_class(base=spaces.Space):
    return type("Own", (base,), {})


@pytest.mark.parametrize("stack", [False, True])
def test_a_sequence_has_a_row_for_each_item(stack):
    space = spaces.Sequence(spaces.Dict(at=POINT, kind=KIND), stack=stack)
    assert as_array_specs(space) == {"at": POINTS, "kind": KINDS}


def test_sequences_in_a_sequence_are_joined():
    specs = as_array_specs(spaces.Sequence(spaces.Sequence(POINT)))
    assert specs == {"values": POINTS, "lengths": BoundedArraySpec([None], np.int64, 0, np.inf)}


def test_the_specs_of_a_graph():
    links = BoundedArraySpec([None, 2], np.int32, 0, 2**31 - 1)
    assert as_array_specs(spaces.Graph(POINT, KIND)) == GraphInstance(POINTS, KINDS, links)
    assert as_array_specs(spaces.Graph(POINT, None)) == GraphInstance(POINTS, (), ())


@pytest.mark.parametrize(
    "space",
    [
        spaces.Sequence(POINT, stack=True),
        spaces.Sequence(spaces.Text(3), stack=True),
        spaces.Dict(a=spaces.Sequence(KIND, stack=True), b=spaces.Graph(POINT, KIND)),
        spaces.Graph(KIND, None),
    ],
    ids=str,
)
def test_the_way_back_also_from_a_file(space, tmp_path):
    assert tfspecs.to_gymnasium_space(space) == space
    if importlib.util.find_spec("tensorflow") is None:  # `load` imports it where it is installed.
        tfspecs.save(as_array_specs(space), tmp_path / "specs.json")
        assert tfspecs.to_gymnasium_space(tfspecs.load(tmp_path / "specs.json")) == space


@pytest.mark.parametrize("space", VARIABLE, ids=range(len(VARIABLE)))
def test_a_store_takes_the_values_of_its_spaces_and_loses_nothing(space):
    codec = codec_for(space)
    for value in samples(space, 4):
        store = Store({"x": space}, 1)
        store.add({"x": value})
        arrays = tfspecs.nest.map_structure(lambda x: x[0, ...], store.sample(1).data["x"])
        assert tfspecs.contains(arrays, as_array_specs(space))
        assert_same(codec.decode(arrays, ()), value)


@pytest.mark.parametrize("empty", [(), {"at": np.zeros((0, 2)), "name": ()}])
@pytest.mark.parametrize("stack", [False, True])
def test_empty_values(empty, stack):
    item = spaces.Dict(at=POINT, name=spaces.Text(3))
    store = Store([spaces.Sequence(item, stack=stack), spaces.Graph(POINT, POINT)], 4)
    store.add([empty, GraphInstance(np.zeros((0, 2), np.float32), None, None)])
    batch = store.sample(1)
    assert not np.any(tfspecs.nest.flatten(batch.lengths))
    assert batch.data[0]["at"].shape == batch.data[1].edges.shape == (1, 0, 2)


def test_batches_and_episodes_list_their_values():
    spec = {"move": Choice(2, 1, 0), "seen": spaces.Sequence(KIND), "name": spaces.Text(3)}
    steps = {"move": np.array([0, 2]), "seen": [(1, 2, 3), ()], "name": ("a", "bc")}
    for add, num_envs in [(Store.add_batch, 2), (Store.extend, 1)]:
        store = Store(spec, 2, num_envs=num_envs, seed=0)
        add(store, steps)
        batch = store.sample(20)
        found = set(zip(batch.data["move"], batch.lengths["seen"], batch.data["name"]))
        assert found == {(2, 3, "a"), (0, 0, "bc")}


def test_a_copy_and_a_loaded_store_go_on_encoding(tmp_path):
    space = Choice(2, 1, 0)
    store = Store(space, 1)
    store.save(tmp_path / "store")
    for other in (copy.deepcopy(store), Store.load(tmp_path / "store", space)):
        other.add(0)
        assert other.sample(1).data == [2]


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (spaces.Sequence(POINT), ([0, 0], [0, 0, 0]), r"x/1 +shape"),
        (spaces.Sequence(KIND), (1, 1.5), r"x/1 +dtype"),
        (spaces.Sequence(KIND), 1, "x .*a sequence of values"),
        (spaces.Sequence(spaces.Dict(a=KIND)), ({"a": 1}, {"b": 1}), "x/1/a"),
        (spaces.Sequence(spaces.Tuple([KIND, KIND]), stack=True), ([1], [1, 2]), "of one length"),
        (spaces.Graph(KIND, KIND), {"nodes": [1]}, "a GraphInstance"),
        (spaces.Graph(KIND, KIND), GraphInstance([1], [1], None), "x/edge_links .*1 links"),
        (spaces.Graph(KIND, None), GraphInstance([1], None, [[0, 0]]), "no edge_space"),
        (Bag("a"), {"b"}, "x/items/0 .*a value of Choice(.|\n)*encode function raised"),
    ],
)
def test_a_value_that_does_not_fit_is_named_and_changes_nothing(space, value, message):
    store = Store({"x": space}, 4)
    with pytest.raises(SpecError, match=message):
        store.add({"x": value})
    assert len(store) == 0


def test_the_refusal_of_an_unknown_space_says_how_to_register_it():
    cls = new_class()
    space = spaces.Dict(a=spaces.Sequence(spaces.Tuple([cls()])))
    with pytest.raises(TypeError, match=r"a/0: a Own space .* tfspecs.register_space\(Own, spec"):
        as_array_specs(space)
    assert register_space(cls, lambda space: KIND) is cls
    assert as_array_specs(space) == {"a": (KINDS,)}


def test_the_nearest_class_decides():
    base = new_class(spaces.Discrete)
    derived = new_class(base)
    assert as_array_specs(derived(2)).maximum == 1
    register_space(base, lambda space: ArraySpec([space.n], bool))
    assert as_array_specs(derived(2)) == ArraySpec([2], bool)
    register_space(derived, lambda space: POINT)
    assert as_array_specs([base(3), derived(3)]) == as_array_specs([ArraySpec([3], bool), POINT])
    register_space(derived, lambda space: KIND)
    assert as_array_specs(derived(3)) == as_array_specs(KIND)


def test_a_registered_container_is_encoded_as_a_whole():
    cls = new_class(spaces.Dict)
    register_space(cls, lambda space: KIND, lambda value, space: sum(value.values()))
    store = Store(cls(a=KIND, b=KIND), 1)
    store.add({"a": 1, "b": 2})
    assert store.sample(1).data == [3]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (lambda space: space, "keeps giving registered spaces"),
        (lambda space: space.size, "raised AttributeError"),
        (lambda space: None, "gave None"),
        (lambda space: 3, "not a spec"),
        (lambda space: ArraySpec([2, None], int), "only the first dim may be None"),
    ],
)
def test_a_wrong_spec_function_is_named_by_path(spec, message):
    cls = register_space(new_class(), spec)
    with pytest.raises((TypeError, ValueError), match=f"^a: .*{message}"):
        as_array_specs({"a": spaces.Sequence(cls())})


@pytest.mark.parametrize("arguments", [(KIND, len), (dict, len), (Choice, KIND), (Choice, len, 1)])
def test_wrong_arguments_register_nothing(arguments):
    with pytest.raises(TypeError, match=r"class of a space|must be a function"):
        register_space(*arguments)
    assert as_array_specs(Choice("a", "b")).maximum == 1
