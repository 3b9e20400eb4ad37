import collections

import pytest
import tensorflow as tf

Pair = collections.namedtuple("Pair", "a b")


@pytest.mark.parametrize("make", [lambda x: {"a": x}, lambda x: (x,), lambda x: Pair(x, {"b": x})])
def test_a_traced_function_takes_and_returns_a_tracked_container(make):
    module = tf.Module()
    module.nest = make(tf.constant(2.0))
    for result in (tf.function(lambda: module.nest)(), tf.function(lambda x: x)(module.nest)):
        assert {float(leaf) for leaf in tf.nest.flatten(result)} == {2.0}
