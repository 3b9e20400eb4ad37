"""What the body sees for the shapes of a call, and what becomes of its results."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import S, assert_same
from tfspecs import SpecError

WEIGHT = tf.Variable([1.0, 2.0, 3.0])


def gradient(x, goal, t):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(WEIGHT * x) + t * tf.reduce_sum(WEIGHT**2)
    return tape.gradient(loss, WEIGHT)


#: Each body, and whether its result has a row for each row of `x`.
BODIES = {
    "gradient": (gradient, False),
    "totals": (lambda x, goal, t: tf.reduce_sum(x) + tf.reduce_sum(goal) + tf.reduce_sum(t), False),
    "weights": (lambda x, goal, t: tf.reduce_sum(x * goal / tf.reduce_sum(goal), -1), True),
    "temperature": (lambda x, goal, t: tf.nn.softmax(x / t), True),
    "condition": (lambda x, goal, t: x + goal if t > 0.5 else x - goal, True),
    "product": (lambda x, goal, t: tf.linalg.matvec(x, goal), True),
    "gather": (lambda x, goal, t: tf.gather(x, tf.cast(3 * t, tf.int32), axis=1), True),
    "loop": (lambda x, goal, t: tf.map_fn(lambda row: row * goal * t, x), True),
    "twice the rows": (lambda x, goal, t: tf.concat([x, x * t], 0), False),
    "the others": (lambda x, goal, t: goal * t, False),
}


@pytest.mark.parametrize("name", BODIES)
def test_it_gives_the_numbers_of_the_undecorated_body(tmp_path, name):
    body, has_rows = BODIES[name]
    specs, random = (S([3]), S([None]), S([])), np.random.default_rng(list(BODIES).index(name))
    plain = tfspecs.function(*specs)(body)
    shared = tfspecs.function(*specs, shared=["goal", "t"])(body)
    tfspecs.export(shared, tmp_path)
    loaded, in_graph = tfspecs.load_function(tmp_path), tf.function(lambda *args: shared(*args))
    outers = [(), (1,), (3,), (1, 1), (3, 1), *(random.integers(1, 4, n) for n in (1, 2, 2, 3))]
    for index in random.permutation(len(outers)):
        outer = tuple(outers[index])
        x, goal, t = (np.float32(random.random(shape)) for shape in ((*outer, 3), (3,), ()))
        expected = body(*map(tf.constant, (x.reshape(-1, 3), goal, t))).numpy()
        expected = expected.reshape(outer + expected.shape[1:]) if has_rows else expected
        for call in [shared, loaded, in_graph] + [plain] * bool(outer):
            found = call(x, goal, t)
            assert found.shape == expected.shape
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_each_set_of_unbatched_arguments_is_traced_once_and_exported(tmp_path):
    seen = []

    @tfspecs.function(S([2]), {"goal": S([2])}, S([]), ())
    def act(x, task, t, state=()):
        seen.append([value.shape.as_list() for value in (x, task["goal"], t)])
        return tf.reduce_sum(x * task["goal"], -1) * t + tf.reduce_sum(t)

    calls = [
        (tf.fill([*a, 2], 2.0), {"goal": tf.fill([*b, 2], 3.0)}, tf.fill(c, 5.0))
        for outer in ([4], [2, 3])
        for a, b, c in itertools.product([outer, []], repeat=3)
    ]
    results = [act(*call) for call in calls]
    assert seen == [
        [[*a, 2], [*b, 2], c] for a, b, c in list(itertools.product([[None], []], repeat=3))[:-1]
    ]
    tfspecs.export(act, tmp_path)
    loaded = tfspecs.load_function(tmp_path)
    assert_same([loaded(*call) for call in calls], results)


def test_a_shared_argument_never_has_outer_dims():
    scale = tfspecs.function(S([2]), S([]), shared="t")(lambda x, t: x * t)
    with pytest.raises(SpecError, match="t +outer"):
        scale(tf.ones([2, 2]), tf.ones(2))
    alone = tfspecs.function(S([None]), shared=["x"])(lambda x: x)
    assert alone(tf.ones(1)).shape == (1,)
    with pytest.raises(SpecError, match="outer"):
        alone(tf.ones([1, 1]))
    with pytest.raises(ValueError, match="shared names 'k', but .* are: x"):
        tfspecs.function(S([]), shared=["k"])(lambda x, k=1: x)(1.0)
    with pytest.raises(TypeError, match="names of arguments"):
        tfspecs.function(S([]), shared=[0])


def test_outer_rank(tmp_path):
    @tfspecs.function(S([]), S([]), outer_rank=2)
    def totals(rewards, scale):
        assert rewards.shape.rank == 2
        return tf.cumsum(rewards * scale, 1), tf.reduce_sum(rewards, 1), tf.ones([1, 1])

    tfspecs.export(totals, tmp_path)
    for call in (totals, tfspecs.load_function(tmp_path)):
        for outer in ((2, 3), (3,), (1,), (2, 1, 3), ()):
            x = np.ones(outer, np.float32)
            running = 2 * np.cumsum(x, -1).reshape(outer)
            assert_same(call(x, 2.0), (running, x.sum(-1), np.ones((1, 1), np.float32)))
    item = tfspecs.function(S([2]), outer_rank=0)(lambda x: x[0])
    assert item(tf.ones(2)).shape == ()
    with pytest.raises(SpecError, match="outer"):
        item(tf.ones([3, 2]))
    with pytest.raises(ValueError, match="outer_rank must not be negative"):
        tfspecs.function(S([]), outer_rank=-1)


def test_rows_that_the_data_selects_are_not_the_batch_even_if_they_are_as_many():
    @tfspecs.function(S([3]))
    def act(x):
        some = tf.boolean_mask(x, x[:, 0] > 0)
        back = tf.scatter_nd(tf.where(x[:, 0] > 0), some, tf.shape(x, tf.int64))
        words = tf.strings.split(tf.strings.as_string(x[:, 0]), ".").to_tensor()
        return tf.nn.elu(some), tf.cumsum(some), tf.argmax(some, 1), back, words

    for outer, rows in [((), 1), ((2, 3), 6)]:
        shapes = [result.shape for result in act(tf.ones([*outer, 3]))]
        assert shapes == [(rows, 3), (rows, 3), (rows,), (*outer, 3), (*outer, 2)]


@pytest.mark.parametrize("in_graph", [False, True])
def test_a_shape_does_not_depend_on_earlier_calls(in_graph):
    for outers in itertools.permutations([(), (4, 5)]):
        act = tfspecs.function(S([2]))(lambda x: (tf.squeeze(x[..., :1]), tf.squeeze(x)))
        call = tf.function(act) if in_graph else act
        for outer in outers:
            assert [part.shape for part in call(tf.ones([*outer, 2]))] == [outer, (*outer, 2)]


@pytest.mark.parametrize(
    ("body", "outer", "hint"),
    [
        (
            lambda x, t: tf.math.top_k(x, tf.cast(t, tf.int32)),
            [],
            r"x, t as a batch of one.*shared=\['t'\]",
        ),
        (lambda x, t: x * t[:, None], [3], r"got t without outer dims, beside a batch of \[3\]"),
        (lambda x, t: x[:, :, 0], [3, 4], r"\[3, 4\] of x were merged into 1.*outer_rank=2"),
        (lambda x, t: tf.reshape(x, [3, 4, 4]), [3, 4], "outer_rank=2"),
    ],
)
def test_an_error_of_the_body_has_a_hint(body, outer, hint):
    for _ in range(2):
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=hint):
            tfspecs.function(S([2]), S([]))(body)(tf.ones([*outer, 2]), 1.0)
