import pickle

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, Point, S
from tfspecs import Composite, LazyStack


@pytest.fixture
def team():
    return LazyStack(
        [
            Composite(z=S([2]), eyes=S([3]), own=S([]), body={"m": B([], tf.int32, 0, 1), "e": {}}),
            Composite(body={"m": B([], tf.int32, 0, 5)}, eyes=S([4]), z=S([2]), gap={}),
        ]
    )


def test_members_are_not_copied():
    member = Composite(a=1)
    stack = LazyStack([member, member])
    member["b"] = 2
    assert stack[0] is stack[-1] is member and list(stack.keys()) == ["a", "b"]


def test_shared_keys(team):
    assert list(team.keys()) == list(tfspecs.keys(team)) == ["body", "eyes", "z"]
    assert list(team.keys(True, True)) == [("body", "m"), "eyes", "z"]
    assert team["z"] == S([2, 2])
    assert team["body", "m"].maximum.tolist() == [1, 5]
    assert team["eyes"] == LazyStack([S([3]), S([4])])
    assert ("body", "m") in team and "own" not in team and "0" not in team
    with pytest.raises(KeyError, match="only member 0"):
        team["own"]


def test_values_stack():
    stack = LazyStack([{"a": np.zeros(2), "t": tf.ones(1)}, {"a": np.ones(2), "t": tf.ones(1)}])
    assert stack["a"].tolist() == [[0, 0], [1, 1]] and stack["t"].shape == (2, 1)


def test_keys_stack_nothing_and_it_is_an_argument_of_a_tf_function():
    @tf.function
    def count(stack):
        graph = tf.compat.v1.get_default_graph()
        ops = len(graph.get_operations())
        assert list(stack.keys(True, True)) == [("p", "x"), ("p", "y")] and ("p", "x") in stack
        assert len(stack.values(True)) == 3 and len(graph.get_operations()) == ops
        return stack["p", "y"]

    member = {"p": Point(tf.zeros(1), tf.ones(2))}
    assert count(LazyStack([member] * 3)).shape == (3, 2)
    assert LazyStack([LazyStack([member] * 3)] * 4)["p", "y"].shape == (4, 3, 2)


def test_listing_every_member(team):
    view = team.keys(members=True)
    assert list(view)[:4] == [("0", "z"), ("0", "eyes"), ("0", "own"), ("0", "body")]
    assert all(key in view for key in view) and "z" not in view and "0" not in view
    assert team["0", "own"] == team[0, "own"] == S([])
    nested = tfspecs.keys({"team": team}, True, True, members=True)
    assert ("team", "1", "body", "m") in nested and len(nested) == 7


def test_removing_empty_entries(team):
    cleaned = tfspecs.remove_empty_entries(team)
    assert type(cleaned) is LazyStack and "gap" not in cleaned[1] and "gap" in team[1]
    assert ("body", "e") not in cleaned[0]
    assert pickle.loads(pickle.dumps(cleaned)) == cleaned


def test_explain(team):
    values = tfspecs.zeros(team)
    assert tfspecs.explain(values, team).ok and tfspecs.explain(list(values), team).ok
    values[1]["eyes"] = tf.zeros(3)
    assert [(f.path, f.kind) for f in tfspecs.explain(values, team).faults] == [
        ((1, "eyes"), "shape")
    ]


def test_explain_stacked_values():
    stack = LazyStack([{"a": S([3]), "own": S([])}, {"a": S([3])}])
    faults = tfspecs.explain({"a": tf.zeros([2, 3])}, stack).faults
    assert [(fault.path, fault.kind) for fault in faults] == [((0, "own"), "missing")]
