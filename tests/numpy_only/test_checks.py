"""The checks on arrays and array specs, which must work without TensorFlow."""

import collections
import itertools
import json
import pickle
import re

import numpy as np
import pytest

import tfspecs
from tfspecs import ArraySpec, BoundedArraySpec, Fault, Report, SpecError, explain

Point = collections.namedtuple("Point", "x y")
SPECS = {"pos": ArraySpec([2], np.float32), "move": BoundedArraySpec([], np.int32, 0, 3)}
NUMBERS = [
    "bool",
    "uint8",
    "int32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
]
CODE = re.compile(r"\b(?:tf|np|x)\.[\w.]+\([^()]*\)|\bx\[[^\]]*\]")


def z(*shape):
    return np.zeros(shape, np.float32)


def floats(*shape):
    return ArraySpec(shape, np.float32)


def kinds(report):
    return [(fault.path, fault.kind) for fault in report.faults]


def test_check_returns_the_values_themselves():
    values = {"pos": z(4, 2), "move": np.int32([0, 1, 2, 9]), "debug": "x"}
    for _ in range(2):  # The second call uses the remembered verdict.
        assert tfspecs.check(values, SPECS, 1, allow_extra_fields=True) is values
    with pytest.raises(SpecError, match="9 at index") as caught:
        tfspecs.check(values, SPECS, 1, allow_extra_fields=True, bounds=True)
    assert kinds(caught.value.report) == [(("move",), "bounds")]


@pytest.mark.parametrize(
    ("value", "spec", "kind", "words"),
    [
        ([1.0], floats(1), "container", "np.asarray(x, dtype=np.float32)"),
        ({"x": z(), "y": z()}, Point(floats(), floats()), "container", "Point(**x)"),
        ({}, {"a": floats()}, "missing", "add float32 []"),
        ({"a": z()}, {}, "extra", "prune_extra_keys"),
        (np.zeros(1), floats(1), "dtype", "NumPy defaults to float64"),
        (np.zeros(1, "M8[s]"), floats(1), "dtype", "no spec can have this dtype"),
        (np.array([None]), floats(1), "dtype", "object array"),
        (np.array(["a"]), floats(1), "dtype", "text and numbers"),
        (None, floats(), "dtype", "() stands for"),
        (300, ArraySpec([], np.uint8), "dtype", "Python scalar"),
        (ArraySpec([], np.int16), floats(), "dtype", "x.astype(np.float32)"),
        (z(3, 2), floats(2, 3), "shape", "np.transpose(x, [1, 0])"),
        (z(1, 2), floats(2), "outer", "x[0]"),
        (np.True_, BoundedArraySpec([], bool, False, False), "bounds", "tfspecs.project"),
        (np.float32("nan"), BoundedArraySpec([], np.float32, 0, 1), "bounds", "NaN"),
    ],
)
def test_each_kind_of_fault(value, spec, kind, words):
    report = explain(value, spec, 0)
    (fault,) = report.faults
    assert isinstance(report, Report)
    assert isinstance(fault, Fault)
    assert fault.kind == kind
    assert words in fault.hint
    assert not re.search(r"\btf\.|TensorFlow", str(report))
    assert json.loads(json.dumps(report.to_dict()))["faults"][0]["kind"] == kind
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_renamed_key_is_found_among_several():
    report = explain({"position": z(), "zzz": z()}, {"pos": floats(), "qq": floats()})
    assert "did you mean 'pos'" in str(report)


@pytest.mark.filterwarnings("ignore:Casting complex")
def test_the_code_in_hints_repairs_arrays_with_numpy_alone():
    cases = [(np.ones(2, a), ArraySpec([2], b), 0) for a, b in itertools.permutations(NUMBERS, 2)]
    shapes = [shape for rank in range(4) for shape in itertools.product([1, 2, 3], repeat=rank)]
    cases += [(z(*a), floats(*b), n) for a, b, n in itertools.product(shapes, shapes[:13], (0, 1))]
    followed = set()
    for value, spec, rank in cases:
        for fault in explain(value, spec, rank).faults:
            assert not re.search(r"\btf\.|TensorFlow", fault.hint)
            own_rank = 0 if "lacks the batch axis, and" in fault.hint else rank
            for code in CODE.findall(fault.hint):
                assert explain(eval(code, {"np": np, "x": value}), spec, own_rank).ok, fault.hint
                followed.add(code.partition("(")[0])
    assert followed >= {"x.astype", "np.transpose", "np.squeeze", "x[None]"}


def test_a_spec_given_as_a_value_has_no_elements():
    wide = BoundedArraySpec([None], np.int32, -9, 9)
    assert tfspecs.check(wide, SPECS["move"], 1, bounds=True) is wide
    assert tfspecs.contains(wide, SPECS["move"]) is True
    assert tfspecs.conform(SPECS, SPECS) == SPECS
    for value, rank, kind in [(ArraySpec([2], float), 0, "dtype"), (floats(2), 1, "outer")]:
        with pytest.raises(SpecError) as caught:
            tfspecs.conform(value, floats(2), rank)
        assert kinds(caught.value.report) == [((), kind)]
    with pytest.raises(SpecError, match="its item 0 cannot become"):
        tfspecs.conform([floats(), floats()], floats(2))
    with pytest.raises(TypeError, match="move: a spec has no elements"):
        tfspecs.project(SPECS, SPECS)


def test_unknown_outer_sizes_take_the_most_common_one():
    values = [floats(size, None) for size in (3, 4, 4)]
    report = explain(values, [floats()] * 3)
    assert (report.outer_dims, kinds(report)) == ((4, None), [((0,), "outer")])


def test_contains():
    assert tfspecs.contains({"pos": z(2), "move": 3}, SPECS) is True
    assert tfspecs.contains({"pos": z(2), "move": 4}, SPECS) is False
    assert tfspecs.contains({"pos": z(2)}, SPECS) is False


def test_project():
    specs = [BoundedArraySpec([3], np.float32, 1, 2), BoundedArraySpec([], bool, True, True)]
    numbers, flag = tfspecs.project([np.float32([-5, np.nan, 7]), np.False_], specs)
    assert (numbers.tolist(), numbers.dtype, flag) == ([1, 1, 2], np.float32, True)
    with pytest.raises(SpecError, match="dtype"):
        tfspecs.project([np.zeros(3), True], specs)


def test_conform():
    result = tfspecs.conform({"move": 2, "pos": [0.5, 1], "debug": "x"}, SPECS, 1)
    assert {key: (type(leaf), leaf.dtype, leaf.tolist()) for key, leaf in result.items()} == {
        "pos": (np.ndarray, np.float32, [[0.5, 1]]),
        "move": (np.ndarray, np.int32, [2]),
    }


@pytest.mark.parametrize(
    ("value", "dtype", "words"),
    [
        (np.int64([1, 300]), np.uint8, "300 at index"),
        (np.float64([1, 1e300]), np.float32, "cannot hold"),
        (np.float32([1, 2]), np.int32, "drops fractions"),
        ([[1], [2, 3]], np.int32, "rows differ"),
        ([1, "a"], np.int32, "its item 1"),
    ],
)
def test_conform_refuses_to_change_a_value(value, dtype, words):
    with pytest.raises(SpecError, match=words):
        tfspecs.conform(value, ArraySpec([2], dtype))


def test_is_batched_nested_tensors():
    is_batched, specs = tfspecs.is_batched_nested_tensors, [floats(2), floats()]
    assert is_batched([z(4, 2), z(5)], specs) is True
    assert is_batched([z(2), z()], specs, strict=True) is False
    with pytest.raises(SpecError, match="batch size is 5"):
        is_batched([z(4, 2), z(5)], specs, strict=True)
    with pytest.raises(SpecError, match="mix of batched"):
        is_batched([z(4, 2), z()], specs)
    with pytest.raises(TypeError, match="dtypes do not match"):
        is_batched([z(2), np.zeros(())], specs)
    with pytest.raises(ValueError, match="matching structures"):
        is_batched([z(2)], specs)
    with pytest.raises(SpecError, match=r"give it a rank: a shape such as \[None\]"):
        is_batched(z(2), ArraySpec(None, np.float32))


def test_bad_specs_are_named():
    with pytest.raises(TypeError, match="a: expected a spec, found ndarray"):
        tfspecs.check({"a": floats()}, {"a": z()})
    with pytest.raises(TypeError, match="a: no spec can have the dtype datetime64"):
        tfspecs.is_batched_nested_tensors({"a": z()}, {"a": np.zeros((), "M8[s]")})
