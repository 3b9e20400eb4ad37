import copy
import dataclasses
import pickle

import numpy as np
import pytest

import tfspecs
from tfspecs import ArraySpec, BoundedArraySpec, LazyStack, sample, zeros

SPECS = {
    "image": BoundedArraySpec([2, 3], np.uint8, 0, [1, 2, 255], "pixels"),
    "speed": BoundedArraySpec([], np.float32, -1, np.inf),
    "done": ArraySpec([], bool),
    "phase": ArraySpec([2], np.complex64),
    "bytes": ArraySpec([2], object),
    "word": ArraySpec([], "U4"),
}


def test_shapes_and_dtypes_are_normalised():
    assert ArraySpec(np.array([2, 3]), ">f4") == ArraySpec((2, 3), np.float32)
    assert ArraySpec(3, float) == ArraySpec([3], np.float64)
    assert ArraySpec(None, int).shape is None


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([-1], int), ValueError, "None is any size"),
        (([1.5], int), TypeError, "a shape is"),
        (("", int), TypeError, "a shape is"),
        (({2, 3}, int), TypeError, "a shape is"),
        (([], None), TypeError, "not a dtype"),
        (([], "flaot32"), TypeError, "not a dtype"),
        (([], "datetime64[s]"), TypeError, "not a dtype"),
        (([], [("a", int)]), TypeError, "not a dtype"),
        (([], int, 5), TypeError, "name"),
    ],
)
def test_a_bad_spec_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        ArraySpec(*arguments)


@pytest.mark.parametrize("form", [lambda n: n, lambda n: [n, n], lambda n: np.array([n, n])])
@pytest.mark.parametrize(
    ("dtype", "low", "high", "message"),
    [
        (np.int32, 2, 1, "above the maximum"),
        (np.uint8, -1, 1, "cannot hold the minimum -1"),
        (np.uint8, 0, 256, "cannot hold the maximum 256"),
        (np.int64, 0, 2.0**63, "cannot hold"),
        (np.int64, 0, 2**70, "cannot hold"),
        (np.int32, 0.5, 1, "cannot hold"),
        (np.float16, 0, 1e6, "cannot hold"),
        (bool, 0, 2, "cannot hold"),
        (np.float64, np.nan, 1, "NaN"),
        (np.int32, 0, np.nan, "NaN"),
        (np.float32, None, 1, "must be numbers"),
        (np.float32, "0", 1, "must be numbers"),
        (np.float32, 1j, 1, "must be numbers"),
        (object, 0, 1, "no order"),
    ],
)
def test_bad_bounds_are_refused(form, dtype, low, high, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BoundedArraySpec([2], dtype, form(low), form(high))


@pytest.mark.parametrize("shape", [[], [3], [None]])
def test_bounds_must_broadcast_to_the_shape(shape):
    with pytest.raises(ValueError, match="does not broadcast"):
        BoundedArraySpec(shape, int, [0, 0], 1)


def test_bounds_are_exact_and_infinity_is_the_dtypes_limit():
    spec = BoundedArraySpec([2], np.int64, np.array([-np.inf, 1]), [2**60 + 1, np.inf])
    assert spec.minimum.tolist() == [-(2**63), 1]
    assert spec.maximum.tolist() == [2**60 + 1, 2**63 - 1]


def test_large_bounds():
    high = np.arange(10**6, dtype=np.float64).reshape(1000, 1000)
    spec = BoundedArraySpec(high.shape, np.int32, -high, high)
    assert np.array_equal(tfspecs.with_dtype(spec, np.float32).maximum, high)
    assert tfspecs.contains(sample(spec, seed=0), spec)


def test_a_spec_cannot_change():
    low = np.zeros(2)
    spec = BoundedArraySpec([2], float, low, 1)
    low += 1
    assert not spec.minimum.any()
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.shape = ()
    for same in (spec, copy.deepcopy(spec), pickle.loads(pickle.dumps(spec))):
        with pytest.raises(ValueError, match="read-only"):
            same.minimum[0] = 1


@pytest.mark.parametrize("spec", SPECS.values(), ids=list(SPECS))
def test_copies_are_equal(spec):
    for same in (copy.copy(spec), copy.deepcopy(spec), pickle.loads(pickle.dumps(spec))):
        assert same == spec and hash(same) == hash(spec) and repr(same) == repr(spec)
    assert dataclasses.replace(spec, name="other") == spec


def test_equality():
    different = [ArraySpec(shape, int) for shape in ([2], [None], None)]
    different += [BoundedArraySpec([2], int, 0, high) for high in (1, [1, 2])]
    different += [BoundedArraySpec(None, int, [0] * size, 1) for size in (2, 3)]
    different += [ArraySpec([2], float), None]
    for i, first in enumerate(different):
        assert [j for j, second in enumerate(different) if first == second] == [i]
    assert len({BoundedArraySpec([2], int, 0, 1), BoundedArraySpec([2], int, [0, 0], 1)}) == 1


def test_checks_take_array_specs():
    spec = {"a": BoundedArraySpec([None, 2], np.int32, 0, [1, 5])}
    assert tfspecs.contains({"a": np.int32([[1, 5]] * 3)}, spec)
    assert not tfspecs.contains({"a": np.int32([[2, 5]])}, spec)
    with pytest.raises(tfspecs.SpecError, match="a"):
        tfspecs.check({"a": np.zeros((1, 2))}, spec)


def test_algebra():
    wide = tfspecs.add_outer_dims(SPECS, [None, 4])
    assert wide["image"].shape == (None, 4, 2, 3)
    assert repr(tfspecs.remove_outer_dims(wide, 2)) == repr(SPECS)
    assert tfspecs.remove_outer_dims(SPECS["image"], 2) == BoundedArraySpec([], np.uint8, 0, 255)
    assert tfspecs.with_dtype(SPECS["speed"], "uint8") == BoundedArraySpec([], np.uint8, 0, 255)
    assert tfspecs.with_dtype(SPECS["speed"], object) == ArraySpec([], object)
    assert tfspecs.nbytes(tfspecs.exclude(SPECS, "bytes", "word")) == 6 + 4 + 1 + 16
    with pytest.raises(TypeError, match="a: expected a spec, found ndarray"):
        tfspecs.add_outer_dims({"a": np.zeros(1)}, [1])
    with pytest.raises(ValueError, match="number of outer dims"):
        tfspecs.add_outer_dims(SPECS, None)


def test_spec_of():
    specs = tfspecs.spec_of([np.zeros(2), 1, 1.0, "a", np.array(["b"])], array_specs=True)
    assert [spec.dtype for spec in specs] == [np.float64, np.int32, np.float32, object, object]
    assert [spec.shape for spec in specs] == [(2,), (), (), (), (1,)]
    with pytest.raises(TypeError, match="a: NoneType has no spec"):
        tfspecs.spec_of({"a": None})


def test_lazy_stack():
    stack = LazyStack({"s": BoundedArraySpec([], int, 0, n), "v": np.int8(n)} for n in (1, 2))
    assert stack["s"] == BoundedArraySpec([2], int, 0, [1, 2]) and stack["v"].tolist() == [1, 2]


@pytest.mark.parametrize("outer", [(), (0,), (2, 50)])
def test_zeros_and_samples_fit(outer):
    for values in (zeros(SPECS, outer), sample(SPECS, outer)):
        assert tfspecs.contains(values, SPECS)
        for key, spec in SPECS.items():
            array = values[key]
            assert type(array) is np.ndarray and array.flags.writeable
            assert (array.shape, array.dtype) == (outer + spec.shape, spec.dtype)


def test_a_seed_gives_the_values_that_tensorflow_gives():
    specs = [BoundedArraySpec([3], np.int32, -5, 1000), ArraySpec([], float), SPECS["bytes"]]
    assert [array.tolist() for array in sample(specs, seed=7)] == [
        [634, 955, 364],
        -0.6565292256441713,
        [b"6", b"10"],
    ]


@pytest.mark.skipif("'tensorflow' in sys.modules")
def test_without_a_seed_samples_follow_numpys_seed():
    spec, results = ArraySpec([3], np.int64), []
    for _ in range(2):
        np.random.seed(0)
        results.append([sample(spec).tolist(), sample(spec).tolist()])
    assert results[0] == results[1] and results[0][0] != results[0][1]


def test_errors_of_sample():
    with pytest.raises(ValueError, match="a: cannot make a value"):
        sample({"a": ArraySpec([None], int)})
    with pytest.raises(TypeError, match="seed"):
        sample(SPECS, seed=0.5)
    with pytest.raises(ValueError, match="outer dims"):
        sample(SPECS, [-1])


def test_dm_envs_specs_give_arrays():
    dm = pytest.importorskip("dm_env.specs")
    specs = [dm.DiscreteArray(3), dm.StringArray([2]), dm.BoundedArray([2], float, 0, [1, 2])]
    for values in (zeros(specs), sample(specs, seed=0)):
        for spec, value in zip(specs, values):
            assert spec.validate(value) is value


@pytest.mark.without_tensorflow
def test_every_result_is_an_array_spec_where_tensorflow_is_missing():
    dm = pytest.importorskip("dm_env.specs")
    assert tfspecs.spec_of(np.zeros(2)) == ArraySpec([2], float)
    assert tfspecs.add_outer_dims(dm.DiscreteArray(3), 2) == BoundedArraySpec([2], np.int32, 0, 2)
    assert zeros(tfspecs.add_outer_dims(dm.StringArray([]), 1)).tolist() == [""]


@pytest.mark.without_tensorflow
def test_importing_every_name():
    names = {}
    exec("from tfspecs.specs import *", names)
    assert names["sample"] is sample
    with pytest.raises(ImportError, match="BoundedTensorSpec.*needs TensorFlow"):
        names["BoundedTensorSpec"]([], np.int32, 0, 1)


@pytest.mark.parametrize("cls", [list, dict, ArraySpec])
def test_a_class_that_is_no_dtype_does_not_stand_for_strings(cls):
    with pytest.raises(TypeError, match="not a dtype"):
        ArraySpec([], cls)
    with pytest.raises(TypeError, match="not a dtype"):
        tfspecs.with_dtype(SPECS, cls)


def test_python_classes_as_dtypes():
    assert ArraySpec([], object).dtype == ArraySpec([], np.object_).dtype == np.dtype(object)
    assert ArraySpec([], float).dtype == np.float64
    assert tfspecs.with_dtype(SPECS["done"], float).dtype == np.float32
    assert tfspecs.ravel(np.True_, SPECS["done"], float).dtype == np.float32
