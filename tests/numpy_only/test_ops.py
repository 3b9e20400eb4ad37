"""Every batch operation on arrays, and `function`'s import, with no TensorFlow."""

import collections
import subprocess
import sys

import numpy as np
import pytest

import tfspecs as t
from tfspecs import ArraySpec, SpecError, ops

Step = collections.namedtuple("Step", "obs reward")
NUMBERS = {"a": ArraySpec([2], np.float32), "b": ArraySpec([], np.int32)}
SPECS = Step({**NUMBERS, "none": ()}, ArraySpec([], bool))
MASK = np.array([True, False, False, True])


def steps(seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.random((4, 3, 2), np.float32), rng.integers(0, 9, (4, 3), np.int32)
    return Step({"a": a, "b": b, "none": ()}, rng.random((4, 3)) < 0.5)


def assert_same(actual, expected):
    assert t.structure(actual) == t.structure(expected)
    for left, right in zip(t.nest.flatten(actual), t.nest.flatten(expected)):
        assert isinstance(left, (np.ndarray, np.generic))
        np.testing.assert_array_equal(left, right, strict=True)


def replaced(x, indices, new):
    x = x.copy()
    x[indices] = new
    return x


#: For each operation, a call on two nests, and the same work on two arrays.
CASES = {
    "batch": (lambda x, y: t.batch(x), lambda x, y: x[None]),
    "unbatch": (lambda x, y: t.unbatch(t.gather(x, [1])), lambda x, y: x[1]),
    "stack": (lambda x, y: t.stack([x, y]), lambda x, y: np.stack([x, y])),
    "stack, axis": (lambda x, y: t.stack([x, y], 1), lambda x, y: np.stack([x, y], 1)),
    "stack, specs": (lambda x, y: t.stack([x, y], specs=SPECS), lambda x, y: np.stack([x, y])),
    "unstack": (lambda x, y: t.unstack(x, 1)[2], lambda x, y: x[:, 2]),
    "concat": (lambda x, y: t.concat([x, y], 1), lambda x, y: np.concatenate([x, y], 1)),
    "split": (lambda x, y: t.split(x, 2)[1], lambda x, y: x[2:]),
    "split, sizes": (lambda x, y: t.split(x, [1, -1], 1)[1], lambda x, y: x[:, 1:]),
    "gather": (lambda x, y: t.gather(x, [[-1, 0]]), lambda x, y: x[np.array([[-1, 0]])]),
    "scatter": (
        lambda x, y: t.scatter(x, [3, 0, 3, 1], y),
        lambda x, y: replaced(x, [0, 3, 1], y[1:]),
    ),
    "where": (lambda x, y: t.where(MASK, x, y), lambda x, y: replaced(y, MASK, x[MASK])),
    "where, scalar": (lambda x, y: t.where(False, x, y), lambda x, y: y),
    "tile": (lambda x, y: t.tile(x, np.uint8(2)), lambda x, y: np.repeat(x, 2, 0)),
    "pad": (
        lambda x, y: t.pad(x, 6, 1)[0],
        lambda x, y: np.concatenate([x, np.zeros_like(x)], 1),
    ),
    "merge_outer": (lambda x, y: t.merge_outer(x), lambda x, y: np.concatenate(x)),
    "split_outer": (lambda x, y: t.split_outer(x, [2, -1]), lambda x, y: np.stack([x[:2], x[2:]])),
    "ravel": (lambda x, y: t.unravel(t.ravel(x, SPECS), SPECS), lambda x, y: x),
}


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_that_of_numpy(name):
    on_nests, on_arrays = CASES[name]
    x, y = steps(0), steps(1)
    assert_same(on_nests(x, y), t.nest.map_structure(on_arrays, x, y))
    assert_same(x, steps(0))


def test_every_operation_is_tested_here():
    tested = {name.split(",")[0] for name in CASES}
    tested |= {"to_one_hot", "from_one_hot"}  # In test_masks.py.
    assert set(ops.__all__) - tested == {"function", "outer_rank", "outer_shape", "unravel"}


def test_outer_dims_and_the_mask_of_pad():
    assert t.outer_rank(steps(), SPECS) == 2
    assert_same(t.outer_shape(steps(), SPECS), np.int32([4, 3]))
    assert_same(t.pad(steps(), 4, 1)[1], np.array([[True, True, True, False]] * 4))


def test_python_scalars_and_text():
    assert_same(t.stack([1, 0.5]), np.array([1, 0.5]))
    assert_same(t.stack([1, np.float32(2)]), np.float32([1, 2]))
    assert_same(t.stack([1, np.int64(2)], specs=ArraySpec([], np.uint8)), np.uint8([1, 2]))
    assert t.batch(b"a\0").tolist() == [b"a\0"]
    assert t.pad(np.array(["a"], object), 2)[0].tolist() == ["a", ""]


@pytest.mark.parametrize(
    ("dtypes", "given", "expected"),
    [
        (["uint8", "int8"], None, "int16"),
        (["int64", "float16", "float32"], None, "float32"),
        (["float64", "complex64"], None, "complex128"),
        (["bool"], None, "bool"),
        ([], None, "float32"),
        (["int32"], np.float64, "float64"),
        (["int32"], "int64", "int64"),
        (["int32"], float, "float32"),
    ],
)
def test_the_dtype_of_a_vector(dtypes, given, expected):
    values, specs = [np.ones(2, d) for d in dtypes], [ArraySpec([2], d) for d in dtypes]
    assert_same(t.ravel(values, specs, given), np.ones(2 * len(dtypes), expected))


UNEVEN = {"a": np.ones((2, 2), np.float32), "b": np.ones(3, np.int32)}
ONES = {"a": np.ones(2)}
BYTE = {"a": ArraySpec([], np.uint8)}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: t.unstack(UNEVEN), SpecError, "b +outer"),
        (lambda: t.outer_shape(UNEVEN, NUMBERS), SpecError, "b +outer"),
        (lambda: t.ravel(UNEVEN, NUMBERS), SpecError, "b +outer"),
        (lambda: t.unbatch(ONES), SpecError, "a +outer"),
        (lambda: t.batch({"a": None}), TypeError, "a: expected a tensor"),
        (lambda: t.stack([ONES, {"a": np.ones(3)}]), SpecError, "a +shape"),
        (lambda: t.stack([{"a": np.int64(300)}], specs=BYTE), SpecError, "uint8 cannot hold"),
        (lambda: t.stack([{"a": 0.5}], specs=BYTE), SpecError, "a +dtype"),
        (lambda: t.concat([ONES, {"a": np.ones(2, int)}]), SpecError, "a +dtype"),
        (lambda: t.where([True] * 3, ONES, ONES), SpecError, "a +outer"),
        (lambda: t.where([1, 0], ONES, ONES), TypeError, "condition must be booleans"),
        (lambda: t.gather(ONES, [2]), IndexError, "index 2"),
        (lambda: t.gather(ONES, slice(1)), TypeError, "pass range"),
        (lambda: t.scatter(ONES, [0], ONES), SpecError, "a +outer"),
        (lambda: t.split(np.ones(301), np.uint8(2)), ValueError, "301 rows into 2"),
        (lambda: t.split_outer(ONES, [3]), ValueError, "2 rows"),
        (lambda: t.tile(ONES, -1), ValueError, "times must not be negative"),
        (lambda: t.pad(ONES, 1), ValueError, "fewer rows"),
        (lambda: t.ravel(ONES, {"a": ArraySpec([], float)}, int), TypeError, "a: int64 cannot"),
        (lambda: t.ravel({"a": "x"}, {"a": ArraySpec([], object)}), ValueError, "a: only a dense"),
        (lambda: t.unravel(np.float32([300]), BYTE), SpecError, "a does not fit in uint8"),
    ],
)
def test_errors_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_function_can_be_imported():
    assert t.function is ops.function and "Args:" in t.function.__doc__
    assert "tensorflow" not in sys.modules


@pytest.mark.without_tensorflow
def test_function_says_that_it_needs_tensorflow():
    with pytest.raises(ImportError, match=r"tfspecs\.function needs TensorFlow"):
        t.function(NUMBERS)


@pytest.mark.without_tensorflow
def test_a_star_import_gives_every_operation():
    program = "from tfspecs import *; from tfspecs.ops import *; print(function.__name__, batch(1))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "function [1]\n"


@pytest.mark.parametrize("numbers", [[2**70, 2**71], [2**127 + 1, -(2**70) - 1]])
def test_integers_of_more_than_64_bits_stay_integers(numbers):
    stacked = t.stack(numbers)
    assert stacked.dtype == object and stacked.tolist() == numbers
    chosen = np.asarray(t.where(False, *numbers))
    assert chosen.dtype == object and chosen.item() == numbers[1]
