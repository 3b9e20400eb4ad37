"""One rule for casts, over every pair of dtypes, through every function that casts."""

import cmath
import enum
import fractions
import itertools

import numpy as np
import pytest
import tensorflow as tf

import tfspecs as t
from tests.support import S, dense
from tfspecs import SpecError

INTEGERS = [tf.as_dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
DTYPES = [tf.bool, *INTEGERS, *FLOATS, tf.complex64, tf.complex128]
EPSILON = {tf.float16: 2**-10, tf.bfloat16: 2**-7, tf.float32: 2**-23, tf.float64: 0}


def extremes(dtype):
    if dtype.is_bool:
        return [False, True]
    if dtype.is_complex:
        reals = extremes(dtype.real_dtype)
        return [*reals, *(complex(1, part) for part in reals)]
    if dtype.is_floating:
        return [0, 1, -1, 2.25, 2.0**15, float(dtype.max), float(dtype.min), np.inf, np.nan]
    edges = [2**bits + step for bits in (7, 8, 11, 24, 31, 53, 63) for step in (-1, 0, 1)]
    numbers = [0, 1, 2, dtype.max, dtype.min, *edges, *(-edge for edge in edges)]
    return [int(number) for number in numbers if dtype.min <= number <= dtype.max]


def is_kept(number, result, source, target):
    """Whether `result` stands for `number`, by Python's exact arithmetic."""
    if isinstance(number, complex) or isinstance(result, complex):
        parts = [(number.real, result.real), (number.imag, result.imag)]
        return all(is_kept(a, b, source.real_dtype, target.real_dtype) for a, b in parts)
    if not cmath.isfinite(number) or not cmath.isfinite(result):
        return number == result or (number != number and result != result)
    error = abs(fractions.Fraction(number) - fractions.Fraction(result))
    if not source.is_floating:
        return error == 0
    return error <= (EPSILON[target] * abs(number) if target.is_floating else 0.5)


def exact(array):
    array = np.asarray(array).reshape(())
    is_small_float = array.dtype.kind not in "biuc"
    return (array.astype(np.float64) if is_small_float else array).item()


def could_be_kept(number, source, target):
    if not target.is_complex:
        number, imaginary = number.real, number.imag
        if imaginary != 0:
            return False
    if target.is_integer or target.is_bool:
        low, high = (0, 1) if target.is_bool else (int(target.min), int(target.max))
        return cmath.isfinite(number) and low <= round(number) <= high
    with np.errstate(all="ignore"):
        result = exact(np.array(number + 0.0).astype(target.as_numpy_dtype))
    return is_kept(number, result, source, target)


#: Each function, and the pairs of dtypes that it must take if the values survive.
CALLS = {
    "conform": (
        lambda x, spec: t.conform(x, spec),
        lambda a, b: (a.is_integer and b.is_integer) or (a in INTEGERS + FLOATS and b in FLOATS),
    ),
    "stack": (
        lambda x, spec: t.stack([x], specs=spec),
        lambda a, b: (a.is_integer and b.is_integer) or (a in INTEGERS + FLOATS and b in FLOATS),
    ),
    "ravel": (
        lambda x, spec: t.ravel(x, t.spec_of(x), spec.dtype),
        lambda a, b: a.is_bool or b.is_complex or (a in INTEGERS + FLOATS and b in FLOATS),
    ),
    "unravel": (lambda x, spec: t.unravel(x, spec), lambda a, b: True),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("convert", [np.asarray, tf.constant])
def test_a_cast_keeps_the_value_or_is_refused(name, convert):
    call, must_take = CALLS[name]
    for source, target in itertools.product(DTYPES, DTYPES):
        spec = S([1], target)
        for number in extremes(source):
            array = np.array([number], source.as_numpy_dtype)
            number, case = exact(array), (source.name, target.name, number)
            try:
                result = call(convert(array), spec)
            except (SpecError, TypeError) as error:
                assert not must_take(source, target) or isinstance(error, SpecError), case
                assert not (must_take(source, target) and could_be_kept(number, source, target)), (
                    case
                )
            else:
                assert result.dtype == target.as_numpy_dtype, case
                assert is_kept(number, exact(result), source, target), case


def traced_unravel(spec):
    return tf.function(lambda x: t.unravel(x, spec), autograph=False)


@pytest.mark.parametrize("source", [tf.int64, tf.uint64, tf.int32, tf.float64, tf.complex128])
def test_a_graph_follows_the_same_rule(source):
    for target in (tf.bool, tf.uint8, tf.int64, tf.uint64, tf.float16, tf.float64, tf.complex64):
        traced = traced_unravel(S([1], target))
        for number in extremes(source):
            array = np.array([number], source.as_numpy_dtype)
            if could_be_kept(exact(array), source, target):
                assert is_kept(exact(array), exact(traced(array)), source, target)
            else:
                with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit"):
                    traced(array)


def test_the_ends_of_unravel():
    with pytest.raises(SpecError, match="float32 cannot hold"):
        t.unravel(np.float64([1e60]), S([]))
    assert t.unravel(np.uint64([2**63 - 1]), S([], tf.int64)) == 2**63 - 1


def test_stack_fits_the_specs_that_it_is_given():
    class Move(enum.IntEnum):
        LEFT = 1

    specs = {"r": S([]), "a": S([], tf.int32)}
    assert t.check(t.stack([{"r": 1.0, "a": 1}, {"r": 2, "a": Move.LEFT}], specs=specs), specs, 1)
    for wrong in ({"r": 1e60}, {"a": 2**40}, {"a": 0.5}, {"r": np.float64(1e60)}):
        with pytest.raises(SpecError, match=f"{next(iter(wrong))} +dtype"):
            t.stack([{"r": 1.0, "a": 1, **wrong}], specs=specs)
    with pytest.raises(SpecError, match="shape"):
        t.stack([np.zeros(3, np.float32)], specs=S([2]))


def test_python_numbers_are_combined_exactly():
    assert t.stack([2**64 - 1, 1]).tolist() == [2**64 - 1, 1]
    assert t.conform([2**64 - 1, 1], S([2], tf.uint64)).tolist() == [2**64 - 1, 1]
    assert t.conform([True, 2, 0.5], S([3])).tolist() == [1, 2, 0.5]
    assert t.check(2**63, t.spec_of(2**63))
    for numbers in ([2**53 + 1, 0.5], [2**63 + 1, -1], [2**70 + 1, 1]):
        with pytest.raises(ValueError, match="no dtype holds"):
            t.stack(numbers)
        with pytest.raises(ValueError, match="no dtype holds"):
            t.where(True, *numbers)
        with pytest.raises(SpecError, match="expected float64"):
            t.conform(numbers, S([2], tf.float64))
    for number in (1e60, 1e60j, 2**24 + 1):
        assert not t.contains(number, S([], tf.complex64))


def test_sizes_and_indices_are_not_cast_silently():
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
        tf.function(lambda i: t.gather(tf.ones(3), i))(tf.constant([2**64 - 1], tf.uint64))
    for call in (lambda n: t.zeros(S([]), [n]), lambda n: t.split(tf.ones(3), [n, 1])):
        with pytest.raises(TypeError, match="must be integers"):
            tf.function(call)(tf.constant(2.5))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("wrap", [lambda x: x.astype(">f4"), np.matrix])
def test_what_is_passed_on_is_a_plain_native_array(wrap):
    for _ in range(2):
        for call in (t.conform, t.project, t.unravel):
            result = call(wrap(np.float32([[0, 1, 2]])), S([3]))
            assert (type(result), result.dtype, dense(result)) == (np.ndarray, "f4", [[0, 1, 2]])
