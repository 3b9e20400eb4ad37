"""The errors of the nest functions say what is wrong, and their advice works."""

import collections.abc
import pickle

import pytest
import tensorflow as tf

import tfspecs
from tests.support import WARM
from tfspecs import Composite, LazyStack, nest


@pytest.fixture
def Frozen():
    class Frozen(collections.abc.Mapping):
        def __init__(self, **entries):
            self.entries = entries

        def __getitem__(self, key):
            return self.entries[key]

        def __iter__(self):
            return iter(self.entries)

        def __len__(self):
            return len(self.entries)

    return Frozen


@pytest.mark.parametrize(
    "call",
    [
        lambda x: nest.map_structure(abs, x),
        lambda x: nest.pack_sequence_as(x, [1, 2]),
        lambda x: nest.prune_extra_keys(x, x),
        nest.remove_empty_entries,
        lambda x: nest.select(x, "b"),
        lambda x: nest.merge({}, x),
        lambda x: Composite(x).to_dict(),
    ],
)
def test_a_container_that_cannot_be_rebuilt(Frozen, call):
    tree = {"b": [0, Frozen(x=1)]}
    with pytest.raises(TypeError):
        tf.nest.map_structure(abs, tree)
    for _ in range(WARM):  # Generated code gives the same error.
        with pytest.raises(TypeError, match=r"the Frozen at b/1: .*register_node\(Frozen"):
            call(tree)
    tfspecs.register_node(
        Frozen, lambda x: (x.values(), tuple(x)), lambda keys, v: Frozen(**dict(zip(keys, v)))
    )
    assert list(call(tree)["b"][1]) == ["x"]


@pytest.mark.parametrize("error", [ValueError, type("Own", (ValueError,), {})])
def test_a_constructor_that_refuses_keeps_its_class_of_error(error):
    class Positive(collections.namedtuple("Positive", "x")):
        def __new__(cls, x):
            if x < 0:
                raise error("negative")
            return super().__new__(cls, x)

    with pytest.raises(error, match="at 1: negative" if error is ValueError else "^negative$"):
        nest.pack_sequence_as([Positive(1), Positive(1)], [1, -1])


@pytest.mark.parametrize(
    ("call", "words", "followed", "result"),
    [
        (lambda: nest.get_in({"speed": 1}, "sped"), "nearest is speed",
         lambda: nest.get_in({"speed": 1}, "speed"), 1),
        (lambda: nest.get_in({"a": [1]}, ("a", "0")), r"keys are \('a', 0\)",
         lambda: nest.get_in({"a": [1]}, ("a", 0)), 1),
        (lambda: nest.merge({"a": 1}, {"a": 2}), "overwrite=True",
         lambda: nest.merge({"a": 1}, {"a": 2}, overwrite=True), {"a": 2}),
        (lambda: nest.merge([()], [1, 2]), "same container and length",
         lambda: nest.merge([(), ()], [1, 2]), [1, 2]),
        (lambda: nest.set_in(LazyStack([{"x": 1}]), "x", 2), "by its index",
         lambda: nest.set_in(LazyStack([{"x": 1}]), "0/x", 2)[0], {"x": 2}),
        (lambda: LazyStack({"x": 1}), "a list of members",
         lambda: LazyStack([{"x": 1}])[0], {"x": 1}),
    ],
)  # fmt: skip
def test_advice_works(call, words, followed, result):
    with pytest.raises((TypeError, ValueError), match=words):
        call()
    assert followed() == result


def test_an_unknown_path_error_has_its_message_everywhere():
    with pytest.raises(KeyError) as caught:
        Composite(speed=1)["sped"]
    message, copy = "there is no path sped: the nearest is speed", pickle.dumps(caught.value)
    assert caught.value.args == pickle.loads(copy).args == (message,)
    assert str(caught.value) == message and message in repr(caught.value)
