"""`mask=` and one-hot vectors, on tensors and in graphs."""

import pickle

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, S
from tfspecs import contains, from_one_hot, sample, to_one_hot

SPECS = {"move": B([], tf.int32, 1, 3), "arm": B([2], tf.int64, [1, -1], [2, 1]), "x": S([2])}
MASK = {
    "move": np.int8([[1, 0, 1], [0, 1, 0], [0, 1, 1]]),
    "arm": (np.array([[True, True], [True, False], [False, True]]), np.array([True, False, True])),
}
SIGNATURE = {"move": S([None, 3], tf.int8), "arm": (S([None, 2], tf.bool), S([None], tf.bool))}
BATCH = tfspecs.add_outer_dims(SPECS, [None])
Invalid = tf.errors.InvalidArgumentError


def traced(function, *signature, xla=False):
    return tf.function(function, input_signature=signature, jit_compile=xla, autograph=False)


def arrays(nest):
    return tf.nest.map_structure(np.asarray, nest)


def draw(mask):
    return sample(SPECS, [400, tf.shape(mask["move"])[0]], seed=7, mask=mask)


@pytest.mark.parametrize("xla", [False, True])
def test_a_graph_draws_what_arrays_do(xla):
    expected = sample(tfspecs.to_array_spec(SPECS), [400, 3], seed=7, mask=MASK)
    function = traced(draw, SIGNATURE, xla=xla)
    for values in (function(MASK), draw(tf.nest.map_structure(tf.constant, MASK))):
        assert contains(values, SPECS, mask=MASK) and tf.is_tensor(values["move"])
        for key in MASK:
            np.testing.assert_array_equal(values[key], expected[key])
    assert function.get_concrete_function().structured_outputs["arm"].shape[::2] == [400, 2]


def test_each_run_draws_anew_and_evenly():
    tf.random.set_seed(0)
    mask = tf.Variable([True, False, True])
    function = traced(lambda n: sample(SPECS["move"], [n], mask=mask), S([], tf.int32))
    first, second = function(10_000).numpy(), function(10_000).numpy()
    assert set(first) == {1, 3} and abs((first == 1).sum() - 5000) < 250
    assert abs((first == second).sum() - 5000) < 250


def test_a_graph_names_the_leaf_and_the_row():
    function = traced(draw, SIGNATURE)
    with pytest.raises(Invalid, match=r"move: the mask allows no value\] \[in row\] \[1\]"):
        function({**MASK, "move": np.int8([[1, 0, 1], [0, 0, 0], [0, 1, 1]])})
    with pytest.raises(Invalid, match=r"arm: .*element\] \[0\] \[in row\] \[2\]"):
        function({**MASK, "arm": (np.array([[1, 1], [1, 0], [0, 0]], bool), MASK["arm"][1])})
    with pytest.raises(Invalid, match="move: a mask holds bools"):
        function({**MASK, "move": MASK["move"] * 2})
    with pytest.raises(Invalid, match="arm: the mask has the outer dims"):
        function({**MASK, "move": MASK["move"][:2]})
    with pytest.raises(ValueError, match="move: the mask allows no value"):
        traced(lambda: sample(SPECS, mask={"move": [0, 0, 0]}))()


@pytest.mark.parametrize("xla", [False, True])
def test_contains_in_a_graph(xla):
    function = traced(lambda v, m: contains(v, SPECS, mask=m), BATCH, SIGNATURE, xla=xla)
    values = sample(SPECS, [3], seed=0, mask=MASK)
    assert function(values, MASK)
    for move in ([2, 2, 2], [1, 2, 9], [0, 2, 2]):
        assert not function({**values, "move": np.int32(move)}, MASK)


def test_check_in_a_graph():
    function = traced(lambda v: tfspecs.check(v, SPECS, mask=MASK), BATCH)
    values = sample(SPECS, [3], seed=0, mask=MASK)
    np.testing.assert_equal(arrays(function(values)), arrays(values))
    with pytest.raises(Invalid, match=r"move has a value that the mask .*row\] \[2\]"):
        function({**values, "move": np.int32([1, 2, 1])})


@pytest.mark.parametrize("xla", [False, True])
def test_one_hot_in_a_graph(xla):
    hot_specs, values = to_one_hot(BATCH), sample(SPECS, [6], seed=0)
    encode = traced(lambda v: to_one_hot(v, SPECS), BATCH, xla=xla)
    decode = traced(lambda v: from_one_hot(v, SPECS), hot_specs, xla=xla)
    hot = encode(values)
    np.testing.assert_equal(arrays(hot), arrays(to_one_hot(values, SPECS)))
    np.testing.assert_equal(arrays(decode(hot)), arrays(values))
    wrong, zeros = {**values, "move": tf.fill([6], 4)}, {**hot, "move": tf.zeros([6, 3])}
    if xla:  # It drops assertions, so the results must show what went wrong.
        assert np.isnan(encode(wrong)["move"]).all() and not contains(decode(zeros), SPECS)
        nothing = {**MASK, "move": np.zeros((3, 3), np.int8)}
        assert not contains(traced(draw, SIGNATURE, xla=True)(nothing), SPECS)
        return
    with pytest.raises(Invalid, match="move is out of bounds"):
        encode(wrong)
    with pytest.raises(Invalid, match=r"move is not one-hot\] \[in row\] \[0\]"):
        decode(zeros)


def test_a_v1_graph():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        mask = tf.compat.v1.placeholder(tf.bool, [None, 3])
        hot = sample(to_one_hot(SPECS["move"], dtype=bool), tf.shape(mask)[:1], mask=mask)
        values = from_one_hot(hot, SPECS["move"])
        assert session.run(values, {mask: np.eye(3)}).tolist() == [1, 2, 3]
        with pytest.raises(Invalid, match="allows no value"):
            session.run(values, {mask: np.zeros((1, 3))})


def test_a_one_hot_tensor_spec_is_a_bounded_spec(tmp_path):
    spec = to_one_hot(SPECS["arm"])
    assert isinstance(spec, B) and spec == B([5], tf.float32, 0, 1) == spec
    tfspecs.save(spec, tmp_path / "spec.json")
    for copy in (pickle.loads(pickle.dumps(spec)), tfspecs.load(tmp_path / "spec.json")):
        assert from_one_hot(copy) == SPECS["arm"]
    module = tf.Module()
    module.decode = traced(lambda hot: from_one_hot(hot, spec), spec)
    tf.saved_model.save(module, str(tmp_path / "model"))
    loaded = tf.saved_model.load(str(tmp_path / "model"))
    assert loaded.decode(tf.constant([0.0, 1, 1, 0, 0])).numpy().tolist() == [2, -1]
