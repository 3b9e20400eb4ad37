"""Python arguments, unbatched arguments beside a batch, and several outer dims."""

import dataclasses
import math

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import S, assert_same
from tfspecs import SpecError
from tfspecs.tracing import _checked_function


def ramp(*shape):
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def test_each_value_of_a_python_argument_has_one_trace():
    seen = []

    @tfspecs.function(S([2]))
    def act(x, greedy=False, *, mode="a", **rest):
        seen.append((greedy, mode, rest))
        return -x if greedy else x

    x = ramp(3, 2)
    for _ in range(2):
        assert_same([act(x), act(x, False), act(x, greedy=np.False_, mode="a")], [x] * 3)
        assert_same([act(x, True), act(greedy=True, x=x[1]), act(x, 1)], [-x, -x[1], -x])
        act(x, mode=None, k=(1, 2))
    assert repr(seen) == repr(
        [(False, "a", {}), (True, "a", {}), (1, "a", {}), (False, None, {"k": (1, 2)})]
    )


def test_a_float_needs_no_new_trace():
    seen = []

    class Policy:
        @tfspecs.function(S([2]))
        def act(self, x, epsilon):
            seen.append(epsilon)
            return x * epsilon if epsilon > 0 else x

    policy, x = Policy(), ramp(2, 2)
    for epsilon in (0.5, np.float64(2), np.float32(3), tf.constant(4.0), tf.Variable(5.0)):
        assert_same(policy.act(x, epsilon=epsilon), x * float(epsilon))
    assert len(seen) == 1
    with pytest.raises(TypeError, match=r"act\(\).*epsilon"):
        policy.act(x)


def test_a_float_is_whatever_the_body_can_take():
    wide = tfspecs.function(S([], tf.float64))(lambda x, scale=1.0: x * scale)
    assert wide(1.0, 0.1).numpy() == 0.1
    python = tfspecs.function(S([]))(lambda x, scale: x * math.sqrt(scale))
    assert [python(1.0, scale) for scale in (4.0, 9.0, 4.0)] == [2, 3, 2]
    with pytest.raises(Exception, match="sqrt|real number"):
        python(1.0, tf.constant(4.0))


def test_no_trace_goes_stale():
    @dataclasses.dataclass(frozen=True)
    class Frozen:
        n: int

    class Mutable:
        n = 1

    call = tfspecs.function(S([]))(lambda x, c: x * (c["n"][0] if isinstance(c, dict) else c.n))
    settings = {"n": [2]}
    assert call(1.0, settings) == 2
    settings["n"][0] = 3
    assert [call(1.0, settings), call(1.0, Frozen(4)), call(1.0, Frozen(5))] == [3, 4, 5]
    with pytest.raises(TypeError, match="c is a Mutable"):
        call(1.0, Mutable())
    with pytest.raises(TypeError, match=r"c/n has shape \[2\] and no spec"):
        call(1.0, {"n": np.ones(2)})


def test_the_number_of_traces_is_bounded(monkeypatch):
    monkeypatch.setattr(_checked_function, "MAX_TRACES", 3)
    add = tfspecs.function(S([], tf.int32))(lambda x, n=0: x + n)
    with pytest.warns(UserWarning, match="scalar tensor") as caught:
        assert [add(0, n) for n in [*range(6), 1]] == [*range(6), 1]
    assert len([w for w in caught if w.category is UserWarning]) == 1
    assert len(add._checked.views()) <= 3


BODIES = {
    "for a scalar": lambda x, t: x * t,
    "with a condition": lambda x, t: x * t if t > 0 else x,
    "only for a scalar": lambda x, t: x * tf.fill(tf.shape(x), t),
    "with tf.cond": lambda x, t: tf.cond(t > 2, lambda: 3 * x, lambda: 2 * x),
    "in a loop": lambda x, t: tf.while_loop(
        lambda i, y: i < t, lambda i, y: (i + 2, y + x), (0.0, x)
    )[1],
    "in a function": lambda x, t: tf.function(tf.multiply)(x, t),
    "times a column": lambda x, t: x * tf.reduce_sum(tf.ones_like(x[:, :1]) * t, 1, keepdims=True),
    "for each row": lambda x, t: x * tf.map_fn(lambda r: tf.reduce_sum(t + 0 * r[:1]), x)[:, None],
    "beside a mask": lambda x, t: x * tf.reduce_max(tf.ones_like(x[x > -1]) * t),
    "stacked": lambda x, t: x * tf.stack([x[:, 0], t], 1)[:, 1:],
    "for a batch": lambda x, t: x * t[:, None],
    "as a column": lambda x, t: x * tf.concat([x, tf.reshape(t, [-1, 1])], 1)[:, 3:],
}


@pytest.mark.parametrize("body", BODIES)
def test_a_scalar_beside_a_batch(body):
    call = tfspecs.function(S([3]), S([]))(BODIES[body])
    for outer in ((), (3,), (2,), (3, 3), ()):
        assert_same(call(ramp(*outer, 3), 2.0), 2 * ramp(*outer, 3))
    graph = tf.function(lambda x, t: call(x, t), [S([None, None, 3]), S([])])
    assert_same(graph(ramp(2, 4, 3), 3.0), 3 * ramp(2, 4, 3))


DRAWS = {
    "in its shape": lambda t: tf.random.uniform(tf.shape(t)) < t,
    "in a derived shape": lambda t: tf.random.uniform(tf.shape(1 - t)) < t,
    "of its size": lambda t: tf.random.uniform([tf.size(t)]) < t,
    "with it as a parameter": lambda t: tf.random.gamma([], t) < t,
    "in a function": lambda t: tf.function(lambda p: tf.random.uniform(tf.shape(p)) < p)(t),
    "beside an unknown shape": lambda t: (
        tf.numpy_function(np.abs, [1.0], tf.float32) * tf.random.uniform(tf.shape(t)) < t
    ),
    "from logits": lambda t: tf.random.categorical(t[..., None] * [[1, 1]], 1)[:, 0] > 0,
}


@pytest.mark.parametrize("draw", DRAWS)
def test_each_row_has_its_own_draw(draw):
    act = tfspecs.function(S([]), S([]))(lambda x, t: tf.where(DRAWS[draw](t), -x, x))
    assert set(act(tf.ones(128), 0.5).numpy()) == {-1, 1}


@pytest.mark.parametrize("jit_compile", [False, True])
def test_each_scalar_argument_is_judged_by_itself(tmp_path, jit_compile):
    @tfspecs.function(S([2]), S([]), S([]), jit_compile=jit_compile)
    def act(x, epsilon, gain):
        best = tf.reduce_sum(gain * x, 1)
        return tf.where(tf.random.uniform(tf.shape(epsilon)) < epsilon, -best, best)

    tfspecs.export(act, tmp_path)
    for call in (act, tfspecs.load_function(tmp_path), tf.saved_model.load(str(tmp_path))):
        assert set(call(tf.ones([128, 2]), 0.5, 3.0).numpy()) == {-6, 6}


def test_ops_that_take_only_a_scalar():
    @tfspecs.function(S([3]), *[S([], tf.int32)] * 3)
    def act(x, k, branch, on):
        best = tf.math.top_k(tf.switch_case(branch, [lambda: x, lambda: -x]), k).indices
        return tf.one_hot(best[:, 0], 3, on_value=on)

    assert_same(act(ramp(2, 3), 1, 1, 7), np.int32([[7, 0, 0]] * 2))
    pad = tfspecs.function(S([1]), S([]))(lambda x, t: tf.pad(x, [[0, 0], [0, 1]], "constant", t))
    assert_same(pad(ramp(2, 1), 7.0), np.float32([[0, 7], [1, 7]]))


@pytest.mark.parametrize("exports_first", [False, True])
def test_a_variable_from_a_failed_trace_has_its_value(tmp_path, exports_first):
    layer, calls, made = tf.keras.layers.Dense(3, kernel_initializer="ones"), tf.Variable(0), []

    @tfspecs.function(S([2]), S([], tf.int32))
    def first(x, k):
        calls.assign_add(1)
        return layer(x)[:, :k]

    @tfspecs.function(S([]))
    def scale(x, gain=0.5):
        if not made:
            made.append(tf.Variable(tf.ones([], tf.float64)))
        return made[0] * gain * tf.cast(x, tf.float64)

    if exports_first:
        tfspecs.export(first, tmp_path)
        assert_same(tfspecs.load_function(tmp_path)(ramp(2, 2), 1), np.float32([[1], [5]]))
    assert_same(first(ramp(2, 2), 1), np.float32([[1], [5]]))
    assert int(calls) == 1
    assert float(scale(2.0, 0.25)) == 0.5


def test_a_mirrored_variable_from_a_failed_trace_has_its_value():
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        layer = tf.keras.layers.Dense(3, kernel_initializer="ones")
        first = tfspecs.function(S([2]), S([], tf.int32))(lambda x, k: layer(x)[:, :k])
        assert_same(first(ramp(2, 2), 1), np.float32([[1], [5]]))


def test_a_body_that_fails_after_making_a_variable_raises_and_does_not_run():
    calls, made = tf.Variable(0), []

    @tfspecs.function(S([]))
    def broken(x):
        calls.assign_add(1)
        if not made:
            made.append(tf.Variable(3.0))
        raise KeyError("of the body")

    for _ in range(2):
        with pytest.raises(KeyError, match="of the body"):
            broken(1.0)
    assert (int(calls), float(made[0])) == (0, 3)


def test_a_scalar_gives_the_result_of_its_copies():
    layer = tf.keras.layers.Dense(1, kernel_initializer="ones")
    assert_same(
        tfspecs.function(S([1]), S([]))(lambda x, t: layer(x * t))(ramp(3, 1), 1.0), ramp(3, 1)
    )

    @tfspecs.function(S([2]), S([]))
    def loss(x, weight):
        pairs = tf.matmul(x, x, transpose_b=True)
        pairs = tf.numpy_function(np.abs, [pairs], tf.float32)
        return tf.reduce_sum(weight * pairs[:, 0]) / tf.reduce_sum(weight), weight

    assert_same(loss(ramp(3, 2), 2.0), loss(ramp(3, 2), tf.fill([3], 2.0)))


def test_an_unbatched_argument_is_blamed_only_for_its_own_fault():
    with pytest.raises(SpecError, match="t +dtype") as caught:
        tfspecs.function(S([3]), S([]))(lambda x, t: x * t)(ramp(2, 3), np.float64(2))
    assert len(caught.value.report.faults) == 1


def test_any_other_unbatched_argument_is_repeated():
    @tfspecs.function(S([2]), {"goal": S([2])}, ())
    def act(x, task, state=()):
        return tf.concat([x, task["goal"]], 1)

    goal = np.float32([7, 8])
    for outer in ((2,), (2, 3), (0,)):
        x = ramp(*outer, 2)
        both = np.concatenate([x, np.broadcast_to(goal, x.shape)], -1)
        assert_same(act(x, {"goal": goal, "extra": 1}), both)
    assert act(goal, {"goal": tf.ones([4, 2])}).shape == (4, 4)


def test_outer_dims_are_never_broadcast():
    call = tfspecs.function({"a": S([]), "b": S([])}, S([]), S([]))(lambda x, y, z: x["a"] + y + z)
    x = {"a": ramp(2, 2), "b": ramp(2, 2)}
    for _ in range(2):  # After a call with an unbatched argument, the check takes another way.
        for bad in (ramp(2), ramp(1, 2), ramp(2, 1)):
            with pytest.raises(SpecError, match="y +outer") as caught:
                call(x, bad, 1.0)
            assert len(caught.value.report.faults) == 1
        with pytest.raises(SpecError, match="x/b +outer"):
            call({**x, "b": 1.0}, ramp(2, 2), 1.0)
        assert_same(call(x, ramp(2, 2), 1.0), 2 * ramp(2, 2) + 1)
    graph = tf.function(lambda a, y: call({"a": a, "b": a}, y, 1.0), [S([None]), S([None])])
    with pytest.raises(tf.errors.InvalidArgumentError):
        graph(ramp(3), ramp(1))


def test_several_outer_dims_share_the_one_trace():
    weight, seen = tf.Variable(2.0), []

    @tfspecs.function({"x": S([3])})
    def act(step):
        seen.append(step["x"].shape)
        x = step["x"]
        return {"q": weight * x, "mean": tf.reduce_mean(x), "six": tf.ones(6), "some": x[x < 6]}

    for outer in ((2, 3), (1, 1), (2, 1, 2), (0, 2), (6,)):
        result = act({"x": ramp(*outer, 3)})
        assert_same(result["q"], 2 * ramp(*outer, 3))
        assert [result[key].shape.rank for key in ("mean", "six", "some")] == [0, 1, 1]
    with tf.GradientTape() as tape:
        q = act({"x": tf.ones([2, 2, 3])})["q"]
    assert tape.gradient(q, weight) == 12 and len(seen) == 1


def test_sparse_and_ragged_leaves_under_several_outer_dims():
    specs = [tf.SparseTensorSpec([3]), tf.RaggedTensorSpec([None], ragged_rank=0), S([], tf.string)]
    values, one = tfspecs.sample(specs, (2, 3), seed=0), tfspecs.sample(specs, (), seed=1)
    same, repeated = tfspecs.function(specs, specs)(lambda x, y: (x, y))(values, one)
    assert_same(same, values)
    assert_same(tfspecs.unstack(tfspecs.merge_outer(repeated))[5], one)
