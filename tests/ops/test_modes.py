"""Each batch operation in each mode, against a NumPy reference."""

from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

import tfspecs as t
from tests.support import Point, S, assert_same, dense

each = tf.nest.map_structure
ROWS = np.array([True, False, False, True])


def rows(value):
    return tf.shape(value["a"])[0] if tf.is_tensor(value["a"]) else len(value["a"])


def even_rows(value):
    return tf.range(rows(value)) % 3 == 0 if tf.is_tensor(value["a"]) else ROWS


def replaced(x, indices, new, axis=0):
    x = x.copy()
    x[(slice(None),) * axis + (indices,)] = new
    return x


def padded(x, size, axis):
    shape = list(x.shape)
    shape[axis] = size - shape[axis]
    return np.concatenate([x, np.full(shape, b"" if x.dtype == object else 0, x.dtype)], axis)


class Case(NamedTuple):
    run: object  # Of two nests with outer dims [4, 2].
    reference: object  # Of one leaf from each, as arrays.


CASES = {
    "batch": Case(lambda x, y: t.batch(x), lambda x, y: x[None]),
    "unbatch": Case(lambda x, y: t.unbatch(t.gather(x, [2])), lambda x, y: x[2]),
    "stack": Case(lambda x, y: t.stack([x, y]), lambda x, y: np.stack([x, y])),
    "stack_1": Case(lambda x, y: t.stack([x, y], 1), lambda x, y: np.stack([x, y], 1)),
    "unstack_1": Case(lambda x, y: t.unstack(x, 1)[1], lambda x, y: x[:, 1]),
    "concat": Case(lambda x, y: t.concat([x, y]), lambda x, y: np.concatenate([x, y])),
    "concat_1": Case(lambda x, y: t.concat([x, y], 1), lambda x, y: np.concatenate([x, y], 1)),
    "split": Case(lambda x, y: t.split(x, 2)[1], lambda x, y: x[2:]),
    "split_sizes": Case(lambda x, y: t.split(x, [1, -1, 0])[1], lambda x, y: x[1:]),
    "gather": Case(lambda x, y: t.gather(x, [[3, 0], [-1, 1]]), lambda x, y: x[[[3, 0], [3, 1]],]),
    "gather_one": Case(lambda x, y: t.gather(x, 1), lambda x, y: x[1]),
    "gather_none": Case(lambda x, y: t.gather(x, []), lambda x, y: x[:0]),
    "gather_1": Case(lambda x, y: t.gather(x, [1, 1, 0], 1), lambda x, y: x[:, [1, 1, 0]]),
    "scatter": Case(
        lambda x, y: t.scatter(x, [3, 0, 3], t.gather(y, [0, 1, 2])),
        lambda x, y: replaced(x, [0, 3], y[[1, 2]]),
    ),
    "scatter_1": Case(
        lambda x, y: t.scatter(x, [1], t.gather(y, [0], 1), 1),
        lambda x, y: replaced(x, [1], y[:, :1], 1),
    ),
    "where": Case(
        lambda x, y: t.where(even_rows(x), x, y), lambda x, y: replaced(y, ROWS, x[ROWS])
    ),
    "tile": Case(lambda x, y: t.tile(x, 3), lambda x, y: np.repeat(x, 3, 0)),
    "pad": Case(lambda x, y: t.pad(x, 6)[0], lambda x, y: padded(x, 6, 0)),
    "pad_1": Case(lambda x, y: t.pad(x, 3, 1)[0], lambda x, y: padded(x, 3, 1)),
    "merge_outer": Case(lambda x, y: t.merge_outer(x), lambda x, y: x.reshape(8, *x.shape[2:])),
    "split_outer": Case(
        lambda x, y: t.split_outer(t.merge_outer(x), [2, rows(x)]),
        lambda x, y: x.reshape(2, 4, *x.shape[2:]),
    ),
}


def arrays(start, text=True):
    numbers = np.arange(start, start + 24).reshape(4, 2, 3)
    nest = {"p": Point(numbers[..., 0].astype(np.int32), ()), "a": (numbers % 5).astype(np.float32)}
    return {**nest, "text": numbers.astype("S").astype(object)} if text else nest


def signature(nests):
    def unknown_batch(leaf):
        return t.add_outer_dims(t.spec_of(leaf, 1), [None])

    return each(unknown_batch, list(nests))


def traced(run, nests, tmp_path, **options):
    return tf.function(run, input_signature=signature(nests), **options)(*nests)


def saved(run, nests, tmp_path):
    module = tf.Module()
    module.run = tf.function(run, input_signature=signature(nests))
    tf.saved_model.save(module, str(tmp_path))
    return tf.saved_model.load(str(tmp_path)).run(*nests)


def in_dataset(run, nests, tmp_path):
    dataset = tf.data.Dataset.from_tensor_slices(nests).batch(9)
    return next(iter(dataset.map(run)))


MODES = {
    "numpy": lambda run, nests, tmp_path: run(*nests),
    "eager": lambda run, nests, tmp_path: run(*each(tf.constant, nests)),
    "function": traced,
    "xla": lambda *arguments: traced(*arguments, jit_compile=True),
    "data": in_dataset,
    "saved": saved,
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CASES)
def test_dense(name, mode, tmp_path):
    run, reference = CASES[name]
    nests = (arrays(0, mode != "xla"), dict(reversed(arrays(31, mode != "xla").items())))
    result = MODES[mode](run, nests, tmp_path)
    assert_same(result, each(reference, *nests))
    assert all(tf.is_tensor(leaf) == (mode != "numpy") for leaf in tf.nest.flatten(result))


@pytest.mark.parametrize("mode", MODES)
def test_with_specs(mode, tmp_path):
    x = arrays(0, text=False)
    specs = t.spec_of(x, 2)

    def run(x):
        flat = t.ravel(x, specs)
        assert t.outer_rank(x, specs) == 2 and flat.shape[1:] == (2, 4)
        return flat, t.unravel(flat, specs), t.outer_shape(x, specs), t.pad(x, 3, 1)[1]

    flat = np.concatenate([x["a"], x["p"].x[..., None]], -1)
    expected = (flat, x, np.array([4, 2]), np.array([[True, True, False]] * 4))
    assert_same(MODES[mode](run, (x,), tmp_path), expected)


def as_ragged(array):
    """Each innermost row without its trailing zeros."""
    return tf.RaggedTensor.from_tensor(array, padding=0, ragged_rank=array.ndim - 1)


@pytest.mark.parametrize("mode", ["function", "saved", "eager"])
@pytest.mark.parametrize("name", CASES)
def test_sparse_and_ragged(name, mode, tmp_path):
    run, reference = CASES[name]
    sources = [arrays(start)["a"] for start in (0, 31)]
    nests = tuple(
        {
            "a": tf.constant(a),
            "sparse": tf.sparse.from_dense(a),
            "ragged": t.split_outer(as_ragged(a.reshape(8, 3)), [4, 2]),
        }
        for a in sources
    )
    result = run(*nests) if mode == "eager" else MODES[mode](run, nests, tmp_path)
    expected = reference(*sources)
    assert dense(result["sparse"]) == expected.tolist()
    assert dense(result["ragged"]) == dense(as_ragged(expected))


@pytest.mark.parametrize("name", CASES)
def test_static_shapes_are_kept(name):
    run, reference = CASES[name]
    a = arrays(0)["a"]
    expected = list(reference(a, a).shape)
    specs = {"a": S(a.shape), "sparse": tf.SparseTensorSpec(a.shape)}
    if name != "split_outer":
        known = tf.function(run).get_concrete_function(specs, specs).structured_outputs
        assert known["a"].shape.as_list() == known["sparse"].shape.as_list() == expected
    unknown = tf.function(run).get_concrete_function(*signature([{"a": a}] * 2)).structured_outputs
    assert unknown["a"].shape.as_list()[-1] == 3 and unknown["a"].shape.is_compatible_with(expected)


@pytest.mark.parametrize("name", CASES)
def test_gradients(name):
    run, reference = CASES[name]
    a = tf.constant(arrays(0)["a"] + 1)
    for convert, values in (
        (tf.identity, tf.identity),
        (tf.sparse.from_dense, lambda leaf: leaf.values),
        (tf.RaggedTensor.from_tensor, tf.identity),
    ):
        with tf.GradientTape() as tape:
            tape.watch(a)
            total = tf.reduce_sum(
                values(run({"a": a, "x": convert(a)}, {"a": a, "x": convert(0 * a + 1)})["x"])
            )
        gradient = tape.gradient(total, a, unconnected_gradients="zero")
        uses = reference(np.arange(1, 25).reshape(4, 2, 3), np.zeros((4, 2, 3), int))
        assert (
            dense(tf.reshape(gradient, [-1]))
            == np.bincount(uses.ravel(), minlength=25)[1:].tolist()
        )
