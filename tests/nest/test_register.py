import dataclasses

import pytest
import tensorflow as tf

import tfspecs
from tests.support import WARM, S
from tfspecs import Structure, nest, register_node, structure


def box_class():
    class Box:
        def __init__(self, label, item):
            self.label, self.item = label, item

    return Box


def register(cls, **text):
    return register_node(
        cls, lambda box: ([box.item], box.label), lambda label, items: cls(label, *items), **text
    )


def test_registering_invalidates_generated_code():
    cls = box_class()
    tree = {"a": cls("tag", [1, 2])}
    for _ in range(WARM):
        assert structure(tree).num_leaves == 1
    register(cls)
    assert nest.flatten(tree) == [1, 2]
    box = nest.map_structure(str, tree)["a"]
    assert (type(box), box.label, box.item) == (cls, "tag", ["1", "2"])
    assert tf.nest.flatten(tree) == [1, 2]


def test_text():
    cls = register(box_class(), to_text=str, from_text=int)
    found = structure([cls(7, 0)])
    assert Structure.parse(str(found)) == found != structure([cls(8, 0)])
    assert Structure.parse(str(found)).pack([1])[0].label == 7


def test_without_the_text_pair_only_serializing_fails():
    found = structure(register(box_class())("tag", 0))
    with pytest.raises(NotImplementedError, match="Box"):
        str(found)
    assert Structure.parse("L(*)").num_leaves == 1


def test_a_dataclass_in_one_line():
    @register_node
    @dataclasses.dataclass(frozen=True)
    class Pose:
        position: object
        angle: object

    spec = Pose(S([2]), S([]))
    assert Structure.parse(str(structure(spec))) == structure(spec)
    double = tf.function(lambda pose: nest.map_structure(lambda x: x + 1, pose))
    assert float(double(tfspecs.zeros(spec)).angle) == 1
    double(tfspecs.sample(spec))
    assert double.experimental_get_tracing_count() == 1
    assert tfspecs.explain(Pose(tf.zeros(3), 0.0), spec).faults[0].path == ("position",)


def test_bad_registrations():
    cls = box_class()
    for call in (
        lambda: register_node(cls),
        lambda: register_node(cls("", 0)),
        lambda: register(cls, to_text=str),
    ):
        with pytest.raises(TypeError):
            call()
    assert not nest.is_nested(cls("", 0))
    with pytest.raises(ValueError, match="already registered"):
        register(dict)
