import collections
import json
import pickle

import numpy as np
import pytest
import tensorflow as tf

from tests.support import ROOT, WARM, B, Point, S
from tfspecs import SpecError, check, contains, explain, project

# Small inputs rebuilt from the public bug reports that each case's `source` names. Some shapes
# are inferred, and `faults` and `fix` are model-labelled.
CASES = json.loads((ROOT / "tests" / "data" / "mismatches.json").read_text())


def build(node, make_leaf):
    if "leaf" in node:
        return make_leaf(node["leaf"])
    if "namedtuple" in node:
        fields = build({"dict": node["fields"]}, make_leaf)
        return collections.namedtuple(node["namedtuple"], fields)(**fields)
    ((kind, body),) = node.items()
    if kind == "dict":
        return {key: build(child, make_leaf) for key, child in body.items()}
    return {"list": list, "tuple": tuple}[kind](build(child, make_leaf) for child in body)


def case_spec(leaf):
    if "min" in leaf:
        return B(leaf["shape"], leaf["dtype"], leaf["min"], leaf["max"])
    return S(leaf["shape"], leaf["dtype"])


def assert_within_budget(report):
    assert len(str(report)) <= 150 + 350 * len(report.faults)


@pytest.mark.parametrize("convert", [np.asarray, tf.constant])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["source"])
def test_reported_mismatches(case, convert):
    values = build(
        case["value"], lambda x: convert(np.full(x["shape"], x.get("fill", 0), x["dtype"]))
    )
    report = explain(values, build(case["spec"], case_spec), case["outer_rank"])
    assert collections.Counter((fault.path, fault.kind) for fault in report.faults) == (
        collections.Counter((tuple(fault["path"]), fault["kind"]) for fault in case["faults"])
    )
    assert all(fault.hint in str(report) for fault in report.faults)
    assert_within_budget(report)


def z(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("value", "spec", "outer_rank", "kind", "words"),
    [
        (np.zeros(2), S([2]), 0, "dtype", ["NumPy defaults to float64", "np.float32"]),
        (np.arange(2), S([2], tf.int32), 0, "dtype", ["NumPy defaults to int64"]),
        (tf.zeros(2), S([2], tf.int32), 0, "dtype", ["whole numbers"]),
        (0.5, S([], tf.int32), 0, "dtype", ["Python float 0.5"]),
        (300, S([], tf.uint8), 0, "dtype", ["Python int 300"]),
        (None, S([]), 0, "dtype", ["found None"]),
        (0.5, S([3]), 0, "shape", ["Python scalar"]),
        ([1.0, 2.0], S([2]), 0, "container", ["np.asarray(x, dtype=np.float32)"]),
        (z(3), S([3]), 1, "outer", ["lacks the batch axis"]),
        (z(1, 1, 3), S([3]), 1, "outer", ["doubled"]),
        (z(8, 3), S([3]), 2, "outer", ["time axis"]),
        (z(1), S([1]), 1, "outer", ["lacks the batch axis", "inner axis"]),
        (z(1), S([]), 0, "outer", ["spare axis of size 1", "declare the spec"]),
        (z(), S([1]), 0, "shape", ["lacks an axis of size 1", "declare the spec"]),
        (z(8, 3, 2), S([2, 3]), 1, "shape", ["np.transpose(x, [0, 2, 1])"]),
        (tf.zeros([8, 3, 2]), S([2, 3]), 1, "shape", ["tf.transpose(x, [0, 2, 1])"]),
        (z(3, 8), S([3]), 1, "shape", ["transposed"]),
        (z(3, 8, 8), S([8, 8, 3]), 1, "shape", ["lacks the batch axis", "transposed", "[3, 8, 8]"]),
        (z(8), S([1]), None, "shape", ["lacks an axis of size 1", "shape []"]),
        (np.int32([-1]), S([1], tf.uint8), 0, "dtype", ["if its values fit"]),
        ([(z(),)], ((S([]),),), 0, "container", ["pass tuple(x)"]),
        (tf.ragged.constant([[[1.0]]]), tf.RaggedTensorSpec([None, 1], ragged_rank=0), 1,
         "container", ["ragged rank"]),
        (z(6), S([2, 3]), 0, "shape", ["reshape to [2, 3]"]),
        ([z()], (S([]),), 0, "container", ["pass tuple(x)"]),
        ({"x": z(), "y": z()}, Point(S([]), S([])), 0, "container", ["Point(**x)"]),
        (Point(z(), z()), {"x": S([]), "y": S([])}, 0, "container", ["_asdict"]),
        ((), {"a": S([])}, 0, "container", ["empty"]),
        ({"a": z()}, (), 0, "container", ["pass ()"]),
        (tf.sparse.eye(2), S([2, 2]), 0, "container", ["tf.sparse.to_dense"]),
        ([z(4), z(4), z(5)], [S([])] * 3, 1, "outer", ["batch size is 5, where 0 has 4"]),
        (np.float32([[0, 0], [0, 7]]), B([2], tf.float32, 0, [1, 2]), 1, "bounds",
         ["7.0 at index [1, 1]", "[0.0, 2.0]"]),
        (np.float32([np.nan]), B([1], tf.float32, -np.inf, np.inf), 0, "bounds", ["NaN"]),
    ],
)  # fmt: skip
def test_hints(value, spec, outer_rank, kind, words):
    report = explain(value, spec, outer_rank)
    assert [fault.kind for fault in report.faults] == [kind]
    for word in words:
        assert word in str(report)


def test_a_renamed_key_names_the_nearest():
    values = {"obs": {"position": z(), "debug": z()}}
    report = explain(values, {"obs": {"pos": S([])}}, allow_extra_fields=True)
    assert [(fault.path, fault.kind) for fault in report.faults] == [(("obs", "pos"), "missing")]
    assert "the value has 'position'; was it renamed?" in str(report)


def test_the_outer_rank_is_what_most_leaves_have():
    report = explain({"a": z(3), "b": z(4, 3), "c": z(4)}, {"a": S([3]), "b": S([3]), "c": S([])})
    assert report.outer_dims == (4,) and [fault.path for fault in report.faults] == [("a",)]


def test_what_fits():
    values = [1, 0.5, 1, True, "a", np.array(["a"]), tf.Variable([1.0]), z(2, 5), z(1, 2, 3)]
    specs = [S([], tf.int64), S([], tf.float64), S([]), S([], tf.bool), S([], tf.string)]
    specs += [S([1], tf.string), S([1]), S([None, 5]), S(None)]
    assert check(values, specs, 0) is values
    assert explain(0.1, B([], tf.float32, 0.1, 0.1)).ok


def test_ragged_rows_are_measured():
    uneven, spec = tf.ragged.constant([[1], [2, 3]]), tf.RaggedTensorSpec([None], tf.int32, 0)
    assert explain(uneven, spec, 1).ok
    assert explain(uneven, tf.RaggedTensorSpec([2], tf.int32, 0), 1).faults[0].kind == "shape"


@pytest.mark.parametrize("value", [lambda i: np.zeros(2), lambda i: z(i + 3), lambda i: [i]])
def test_many_faults_make_a_screenful(value):
    keys = [f"key{index}" for index in range(1000)]
    values = {key: value(index) for index, key in enumerate(keys)}
    report = explain({**values, "zz": 1}, dict.fromkeys(keys, S([2])), 0)
    assert len(report.faults) == 1001
    assert len(str(report).splitlines()) <= 32 and len(str(report)) < 3000
    assert "zz" in str(report)


def test_long_names_stay_within_the_budget():
    key, shape = "k" * 5000, [1] * 30
    for values in ({key: {key: np.zeros([*shape, 2])}}, {key: {key + "x": 1}}, {key: [0] * 999}):
        assert_within_budget(explain(values, {key: {key: S([3, *shape])}}, 1))


def test_a_report_is_plain_data_and_an_error_pickles():
    with pytest.raises(SpecError) as caught:
        check({"a": [np.zeros(1)]}, {"a": [S([1])]})
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error) == str(error.report) and isinstance(error, ValueError)
    data = json.loads(json.dumps(error.report.to_dict()))
    assert (data["ok"], data["faults"][0]["path"], data["faults"][0]["found"]) == (
        False,
        ["a", 0],
        "float64",
    )


def test_swapped_arguments_are_refused():
    with pytest.raises(TypeError, match="a: expected a spec.*values come before specs"):
        check({"a": S([1])}, {"a": z(1)})


def test_a_warm_check_sees_every_change():
    values, specs = {"a": z(4, 2), "b": tf.zeros(4)}, {"a": B([2], tf.float32, 0, 1), "b": S([])}
    for _ in range(WARM):
        check(values, specs, 1)
    for change in ({"a": np.zeros((4, 2))}, {"b": tf.zeros(5)}, {"c": 0}, {"a": z(4, 3)}):
        with pytest.raises(SpecError):
            check({**values, **change}, specs, 1)
    with pytest.raises(SpecError, match="outer"):
        check(values, specs, 0)
    with pytest.raises(SpecError, match="bounds"):
        check({**values, "a": z(4, 2) + 2}, specs, 1, bounds=True)
    specs["b"] = S([], tf.int32)
    with pytest.raises(SpecError, match="dtype"):
        check(values, specs, 1)


def test_contains_and_project():
    specs = {"f": B([3], tf.float32, [1, -1, -np.inf], 2), "i": B([], tf.uint16, 2, 3), "u": S([])}
    specs["b"] = B([], tf.bool, True, True)
    values = {"f": np.float32([np.nan, 9, -9]), "i": np.uint16(0), "u": z(), "b": np.False_}
    tensors = tf.nest.map_structure(tf.constant, values)
    traced = tf.function(lambda x: (contains(x, specs), project(x, specs)))
    assert contains(values, specs) is False and contains({}, specs) is False
    assert not traced(tensors)[0]
    for result in (project(values, specs), project(tensors, specs), traced(tensors)[1]):
        assert np.asarray(result["f"]).tolist() == [1, 2, -9] and result["i"] == 2
        assert contains(result, specs) is True
    assert traced(project(tensors, specs))[0]
    assert isinstance(project(values, specs)["f"], np.ndarray)
