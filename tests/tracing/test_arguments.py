"""Python arguments, failed traces, and the check of several arguments."""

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


def test_a_scalar_tensor_needs_no_new_trace():
    seen = []

    class Policy:
        @tfspecs.function(S([2]))
        def act(self, x, epsilon):
            seen.append(epsilon)
            return x * epsilon if epsilon > 0 else x

    policy, x = Policy(), ramp(2, 2)
    for epsilon in (tf.constant(4.0), tf.constant(0.5), tf.Variable(5.0)):
        assert_same(policy.act(x, epsilon=epsilon), x * float(epsilon))
    assert len(seen) == 1
    with pytest.raises(TypeError, match=r"act\(\).*epsilon"):
        policy.act(x)


def test_a_float_is_not_rounded():
    horizon = tfspecs.function(S([]))(lambda reward, gamma: reward / (1 - gamma))
    assert [horizon(1.0, 0.9999), horizon(1.0, np.float64(0.99999999))] == [10_000, 1e8]
    wide = tfspecs.function(S([], tf.float64))(lambda x, scale=1.0: x * scale)
    assert wide(1.0, 0.1).numpy() == 0.1
    python = tfspecs.function(S([]))(lambda x, scale: x * math.sqrt(scale))
    assert [python(1.0, scale) for scale in (4.0, 9.0, 4.0)] == [2, 3, 2]
    with pytest.raises(Exception, match="sqrt|real number"):
        python(1.0, tf.constant(4.0))


def with_fallback(x, gamma):
    try:
        return x * float(gamma)
    except TypeError:
        return x


DECAYING = {
    "a caught error": (with_fallback, 13),
    "ops": (lambda x, gamma: x / (1 - gamma), 5),
    "a branch": (lambda x, gamma: x / (1 - (0.9999 if gamma > 0.9 else 0.5)), 6),
    "two branches": (lambda x, gamma: x * len([n for n in (0.5, 0.999, 0.5) if gamma > n]), 8),
    "branches of different outer dims": (lambda x, gamma: x if gamma > 0.999 else x[0], 14),
    "Python needs the value": (lambda x, gamma: x * math.log(gamma), 13),
}


@pytest.mark.parametrize("name", DECAYING)
def test_a_float_that_keeps_changing_stops_causing_traces_where_it_can(tmp_path, name):
    (body, traces), seen = DECAYING[name], []

    @tfspecs.function(S([]))
    def act(x, gamma):
        seen.append(gamma)
        return body(x, gamma)

    x, gammas = tf.constant([1.0, 3.0]), [1 - 0.3**n for n in range(1, 13)]
    for gamma in gammas:
        np.testing.assert_allclose(act(x, gamma), body(x, gamma), rtol=2e-7)
    assert len(seen) == traces and seen[:4] == gammas[:4]
    tfspecs.export(act, tmp_path)
    assert_same(tfspecs.load_function(tmp_path)(x, gammas[-1]), act(x, gammas[-1]))


def test_a_gradient_and_an_update_pass_through_the_branches_on_a_float():
    weight, calls = tf.Variable(2.0), tf.Variable(0)

    @tfspecs.function(S([]))
    def act(x, scale):
        calls.assign_add(1)
        return weight * x * max(scale, 6)

    for scale in range(8):
        with tf.GradientTape() as tape:
            result = act(tf.ones([2, 3]), float(scale))
        assert result.shape == (2, 3) and tape.gradient(result, weight) == 6 * max(scale, 6)
    assert calls == 8


def test_a_float_that_keeps_changing_is_not_divided_by_zero():
    act = tfspecs.function(S([]))(lambda x, gamma: x * (1 / (1 - gamma)))
    assert [act(1.0, 1 - 0.5**n) for n in range(6)] == [2**n for n in range(6)]
    with pytest.raises(tf.errors.InvalidArgumentError, match="division by zero"):
        act(1.0, 1.0)


@pytest.mark.parametrize("use", [abs, math.sqrt])
def test_a_seeded_body_draws_new_numbers_for_each_value_of_a_float(use):
    def draws():
        tf.random.set_seed(0)
        act = tfspecs.function(S([]))(lambda x, epsilon: tf.random.uniform([]) + x * use(epsilon))
        return [float(act(0.0, 1 / n)) for n in range(1, 8)]

    try:
        first = draws()
        assert len(set(first)) == 7 and draws() == first
    finally:
        tf.random.set_seed(None)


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
    assert len(add._checked.traces()) <= 3


def test_a_numpy_float_passes_where_a_python_float_does():
    half = np.interp(5, [0, 10], [1.0, 0.0])
    scale = tfspecs.function(S([2]), S([]))(lambda x, t: x * t)
    assert_same([scale(ramp(2), half), scale(ramp(3, 2), half)], [ramp(2) / 2, ramp(3, 2) / 2])
    assert tfspecs.function({"t": S([])})(lambda x: x["t"])({"t": half, "extra": half}) == 0.5
    with pytest.raises(SpecError, match="t +dtype"):
        scale(ramp(2), np.float64(1e300))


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


def test_an_unbatched_argument_is_blamed_only_for_its_own_fault():
    with pytest.raises(SpecError, match="t +dtype") as caught:
        tfspecs.function(S([3]), S([]))(lambda x, t: x * t)(ramp(2, 3), np.array(2.0))
    assert len(caught.value.report.faults) == 1


def test_outer_dims_are_never_broadcast():
    call = tfspecs.function({"a": S([]), "b": S([])}, S([]), S([]))(lambda x, y, z: x["a"] + y + z)
    x = {"a": ramp(2, 2), "b": ramp(2, 2)}
    for _ in range(2):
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
    same, unbatched = tfspecs.function(specs, specs)(lambda x, y: (x, y))(values, one)
    assert_same(same, values)
    assert_same(unbatched, one)
