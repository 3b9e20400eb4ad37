import random

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import PLAIN, WARM, S, needs_agents, outcome, random_nest
from tfspecs import SpecError
from tfspecs import is_batched_nested_tensors as is_batched

SPECS = {"a": S([2]), "b": S([])}


def values(a, b, make=tf.zeros):
    return {"a": make(a), "b": make(b)}


@pytest.mark.parametrize("make", [tf.zeros, lambda shape: np.zeros(shape, np.float32)])
def test_answers(make):
    assert is_batched(values([4, 2], [4], make), SPECS, strict=True) is True
    assert is_batched(values([2], [], make), SPECS, strict=True) is False
    assert is_batched({}, {}) is False
    with pytest.raises(SpecError, match="mix of batched(.|\n)* b +outer"):
        is_batched(values([4, 2], [], make), SPECS)


@pytest.mark.parametrize(
    ("tensors", "answer"),
    [
        (values([4, 3, 2], [4, 3]), False),
        (values([4, 2], [5]), True),
        ({"a": tf.sparse.eye(2), "b": tf.zeros(2)}, True),
    ],
)
def test_strict_raises_where_tf_agents_is_silent(tensors, answer):
    assert is_batched(tensors, SPECS) is answer
    with pytest.raises(SpecError):
        is_batched(tensors, SPECS, strict=True)


def test_strict_compares_unknown_batch_sizes_at_run_time():
    signature = [tfspecs.add_outer_dims(SPECS, [None])]
    function = tf.function(lambda x: is_batched(x, SPECS, strict=True), input_signature=signature)
    assert function(values([4, 2], [4]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="b does not fit"):
        function(values([4, 2], [5]))


def test_errors_name_the_leaf():
    wrong = {"a": tf.zeros([4, 2]), "b": tf.zeros([4], tf.int32)}
    with pytest.raises(TypeError, match="b +dtype") as caught:
        is_batched(wrong, SPECS)
    assert caught.value.report.faults[0].path == ("b",)
    assert is_batched(wrong, SPECS, check_dtypes=False)
    with pytest.raises(SpecError, match="ndims defined(.|\n)*b +shape"):
        is_batched(values([2], []), {"a": S([2]), "b": S(None)})
    with pytest.raises(SpecError, match="c +extra"):
        is_batched({**wrong, "c": 0}, SPECS)


@needs_agents
@pytest.mark.parametrize("seed", range(120))
def test_against_tf_agents(seed):
    from tf_agents.utils import nest_utils

    rng = random.Random(seed)
    specs = random_nest(
        seed, PLAIN, lambda rng: S(rng.choices([1, 2, None], k=rng.randrange(3))), 2
    )
    outer = [2] * rng.randrange(3)

    def leaf(spec):
        shape = outer + [size or 3 for size in spec.shape]
        shape = rng.choice([shape] * 12 + [shape[1:], [*shape, 1], [5, *shape[1:]]])
        return tf.zeros(shape, tf.int32 if rng.random() < 0.03 else tf.float32)

    tensors = {"x": tf.nest.map_structure(leaf, specs), **({"extra": 0} if seed % 5 == 0 else {})}
    arguments = (tensors, {"x": specs}, rng.randrange(3), seed % 2 == 0, seed % 3 > 0)
    expected = outcome(nest_utils.is_batched_nested_tensors, *arguments)
    for _ in range(WARM):
        assert outcome(is_batched, *arguments) == expected
