"""`defaults` and `renames` in `conform`, and what `tfspecs diff` says of old data."""

import collections
import json
import shlex

import numpy as np
import pytest

import tfspecs
from tfspecs import ArraySpec, BoundedArraySpec, SpecError, conform
from tfspecs.cli import main
from tfspecs.replay import Store

Point = collections.namedtuple("Point", "x y")
F, V = ArraySpec([], np.float32), ArraySpec([2], np.float32)
GEAR = BoundedArraySpec([], np.int32, 1, 5)

#: The old spec, the new one, the defaults and the renames.
CHANGES = [
    ({"a": F}, {"a": F, "b": V, "c": GEAR}, {"b": 0.5, "c": 2, "a": 9}, None),
    ({"a": F, "b": F}, {"a": F, "b": F}, None, {"a": "b", "b": "a"}),
    ({"a": F}, {"a": F}, None, {"gone": "a"}),
    ({"o": {"x": F, "y": V}}, {"p": Point(F, V)}, None, {"o": "p"}),
    ({"o": {"x": F, "y": V}}, {"p": {"x": F}, "y": V}, None, {"o": "p", "o/y": "y"}),
    ({"o": {"x": F}, "p": {"y": V}}, {"p": {"x": F, "y": V}}, None, {"o": "p"}),
    ({"o": {"x": V}}, {"o": V}, None, {"o/x": "o"}),
    ({"o": V}, {"o": {"x": V, "y": F, "z": ()}}, {"o/y": 3}, {"o": "o/x"}),
    ({"a/b": F}, {"a": {"b": F}}, None, {"a/b": ("a", "b")}),
    ({3: V}, {4: V, 5: F}, {5: 0}, {3: 4}),
    ((F, V), (V, GEAR, F), {1: 4}, {0: 2, "1": "0"}),
    ((F, V), Point(F, V), None, {0: "x", 1: "y"}),
    (Point(F, ()), Point(F, {"a": V, "b": [GEAR]}), {"y": {"a": [1, 2], "b": [3]}}, None),
    ({"a": F}, {"a": F, "p": Point(V, [V])}, {"p": Point(1, [np.array(2.0)])}, None),
    (V, {"a": V, "b": F}, {"b": 1}, {(): "a"}),
    ({"a": V}, V, None, {"a": ()}),
    ({"a": F}, {"a": F, "t": ArraySpec([], object)}, {"t": b"x"}, None),
]


def saved_steps(spec, path):
    steps, store = tfspecs.sample(spec, [3], seed=0), Store(spec, 4)
    store.extend(steps)
    store.save(path)
    return steps


@pytest.mark.parametrize(("old", "new", "defaults", "renames"), CHANGES)
def test_conform_gives_what_a_store_loads(old, new, defaults, renames, tmp_path):
    steps = saved_steps(old, tmp_path / "old.zip")
    (loaded,) = Store.load(tmp_path / "old.zip", new, defaults=defaults, renames=renames).episodes()
    result = conform(steps, new, defaults=defaults, renames=renames)
    tfspecs.check(result, new, 1)
    np.testing.assert_equal(tfspecs.nest.flatten(result), tfspecs.nest.flatten(loaded))


@pytest.mark.parametrize(
    ("defaults", "renames", "error", "text"),
    [
        ({"c": 9}, None, SpecError, r"defaults\['c'\]"),
        ({"c": 1.5}, None, SpecError, r"defaults\['c'\]"),
        ({"c": [1, 2, 3]}, None, SpecError, r"defaults\['c'\]"),
        ({"cc": 1}, None, KeyError, "no path cc"),
        ({"c": 1}, {"a": "b"}, SpecError, "renames gives b two"),
        ({"c": 1}, {"z": "c"}, SpecError, "renames has z"),
        ({}, None, SpecError, "c:? +(missing|not in)"),
        ([], None, TypeError, "defaults must be a dict"),
    ],
)
def test_conform_refuses_what_a_store_refuses(defaults, renames, error, text, tmp_path):
    steps, new = saved_steps({"a": F, "b": F}, tmp_path / "old.zip"), {"a": F, "b": F, "c": GEAR}
    with pytest.raises(error, match=text):
        Store.load(tmp_path / "old.zip", new, defaults=defaults, renames=renames)
    with pytest.raises(error, match=text):
        conform(steps, new, defaults=defaults, renames=renames)


@pytest.mark.parametrize(
    ("given", "rank", "outer"),
    [((2,), None, ()), ((2,), 1, (1,)), ((2, 2), 1, (2,)), ((4, 0, 2), None, (4, 0))],
)
def test_a_default_gets_the_outer_dims_and_memory_of_its_own(given, rank, outer):
    default = np.float32([1, 2])
    result = conform({"a": np.zeros(given)}, {"a": V, "b": V}, rank, defaults={"b": default})
    np.testing.assert_array_equal(result["b"], np.broadcast_to(default, (*outer, 2)), strict=True)
    assert result["b"].flags.writeable and not np.shares_memory(result["b"], default)


def test_the_default_with_the_longer_path_is_used():
    entries = [("p/x", 1), ("p", {"x": 0, "y": 0})]
    for defaults in (dict(entries), dict(entries[::-1])):
        assert conform({}, {"p": {"x": F, "y": F}}, defaults=defaults) == {"p": {"x": 1, "y": 0}}


def test_defaults_alone_and_renamed_python_data():
    assert conform({}, {"a": V}, 1, defaults={"a": 1})["a"].tolist() == [[1, 1]]
    values = {"old": [[1, 2]], "debug": "x"}
    assert conform(values, {"a": V}, renames={"old": "a"})["a"].tolist() == [[1, 2]]
    assert values == {"old": [[1, 2]], "debug": "x"}


@pytest.mark.parametrize(
    ("values", "specs", "defaults"),
    [
        ({"o": 1.0}, {"o": {"x": F}}, {"o/x": 0}),
        ({"o": (1.0,)}, {"o": Point(F, F)}, {"o": Point(0, 0)}),
        ({"o": (1.0, 2.0, 3.0)}, {"o": (F, F)}, {"o/1": 0}),
        ({"o": (1.0,)}, {"o": (F, F, F)}, {"o/2": 0}),
        ({"o": "text"}, {"o": F}, {"o": 0}),
    ],
)
def test_a_default_hides_no_fault(values, specs, defaults):
    with pytest.raises(SpecError) as caught:
        conform(values, specs, defaults=defaults)
    assert caught.value.report.faults[0].path[0] == "o"


@pytest.fixture
def diff(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(old, new, options=""):
        tfspecs.save(old, "a.json")
        tfspecs.save(new, "b.json")
        status = main(["diff", "a.json", "b.json", *shlex.split(options)])
        return status, "".join(capsys.readouterr())

    return call


def test_diff_takes_a_part_of_one_file(diff):
    part, whole = {"x": V}, {"obs": {"x": V}, "reward": F}
    assert diff(whole, part, "--select-a obs") == (0, "the specs are the same\n")
    assert diff(part, whole, "--select-b obs")[0] == 0
    assert diff(whole, part, "--select x --select-a obs/x")[0] == 0
    status, text = diff(whole, part, "--select obs")
    assert status == 2 and "b.json: there is no path obs" in text and "--select-a" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [(V, {"x": V}), ({"x": V}, V), ({"a b": V}, {"it's": V}), ({"a/b": V}, {"c": {"d": [V]}})],
)
def test_the_rename_that_diff_proposes_works(old, new, diff):
    (hint,) = [line for line in diff(old, new)[1].splitlines() if "add --rename" in line]
    assert "old data fits" in diff(old, new, hint.partition(", add ")[2])[1]


def test_diff_refuses_two_new_paths_for_one(diff):
    assert diff({"a": F}, {"b": F, "c": F}, "--rename a b --rename a c")[0] == 2


def test_the_arguments_that_diff_prints_load_the_old_data(diff, tmp_path):
    old = {"v": V, "a/b": F}
    added = {
        "b": GEAR,
        "on": ArraySpec([2], bool),
        "low": BoundedArraySpec([2], "f4", -9, [-1, -2]),
    }
    new = {"vel": V, "a/b": F, "a": added, "name": ArraySpec([], object)}
    status, text = diff(old, new, "--rename v vel")
    lead, arguments = text.splitlines()[-1].split(", with ")
    assert (status, lead) == (1, "old data fits the new spec")
    steps, arguments = saved_steps(old, tmp_path / "old.zip"), eval(f"dict({arguments})")
    assert len(Store.load(tmp_path / "old.zip", new, **arguments)) == 3
    assert conform(steps, new, **arguments)["a"]["b"].tolist() == [1, 1, 1]
    assert "if it was renamed, add --rename v vel" in diff(old, {"vel": V, "a/b": F})[1]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (GEAR, BoundedArraySpec([], np.int32, 0, 6, "name"), None),
        (GEAR, ArraySpec([], np.int32), None),
        (ArraySpec([], np.uint8), BoundedArraySpec([], np.uint8, 0, 255), None),
        ([F], (F,), None),
        (ArraySpec([], np.int32), GEAR, "outside the new bounds"),
        (GEAR, BoundedArraySpec([], np.int32, 2, 9), "outside the new bounds"),
        (F, V, "stored as float32 [], and the spec has float32 [2]"),
        (F, ArraySpec([], np.float64), "stored as float32"),
        (F, (), "lacks it"),
        (tfspecs.to_one_hot(GEAR), tfspecs.to_one_hot(BoundedArraySpec([], "i4", 0, 4)), "one-hot"),
    ],
)
def test_diff_says_whether_old_data_fits(old, new, why, diff):
    status, text = diff({"a": old}, {"a": new, "b": GEAR}, "--json")
    verdict = json.loads(text)["old_data"]
    assert status == 1 and verdict["fits"] == (why is None)
    assert verdict["defaults"] == [{"path": ["b"], "spec": "int32 []", "example": 1}]
    assert [why in obstacle["why"] for obstacle in verdict["obstacles"]] == [True] * bool(why)
