"""Leaves with a None dim, given as rows of different lengths."""

import json
import pickle
import zipfile

import numpy as np
import pytest

from tfspecs import ArraySpec, SpecError
from tfspecs.replay import Store

SPEC = {"id": ArraySpec([], np.int64), "seen": [{"units": ArraySpec([None, 2], np.float32)}]}
ROWS = [np.float32([[1, 2], [3, 4]]), np.zeros((0, 2), np.float32), np.float32([[5, 6]])]


def steps(rows, count=3):
    return {"id": np.arange(count), "seen": [{"units": rows}]}


def object_array(rows):
    array = np.empty(len(rows), object)
    array[:] = rows
    return array


@pytest.mark.parametrize("method", ["add_batch", "extend"])
@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        tuple(ROWS),
        object_array(ROWS),
        [row.tolist() for row in ROWS],
        [list(row) for row in ROWS],
        [row.astype(np.int8) for row in ROWS],
    ],
    ids=["list", "tuple", "objects", "numbers", "vectors", "cast"],
)
def test_each_row_keeps_its_length(method, rows):
    store = Store(SPEC, 9, num_envs=3, seed=0)
    getattr(store, method)(steps(rows))
    batch = store.sample(30)
    units, lengths = batch.data["seen"][0]["units"], batch.lengths["seen"][0]["units"]
    assert units.dtype == np.float32 and set(batch.data["id"]) == {0, 1, 2}
    for index, row, length in zip(batch.data["id"], units, lengths):
        assert row[:length].tolist() == ROWS[index].tolist() and not row[length:].any()


@pytest.mark.parametrize(
    "rows, message",
    [
        (ROWS[:2], "units"),
        ([*ROWS[:2], np.zeros((1, 3), np.float32)], r"units\W+2.*\[1, 3\]"),
        ([*ROWS[:2], np.zeros(2, np.float32)], r"units\W+2"),
        ([*ROWS[:2], [[1.0, 2.0, 3.0]]], r"units\W+2"),
        ([*ROWS[:2], [[[1.0], [2.0]]]], r"units\W+2"),
        ([*ROWS[:2], np.zeros((1, 2))], "units.*float64"),
        ([*ROWS[:2], [["a", "b"]]], "units"),
        ([*ROWS[:2], None], "units"),
        ([*ROWS[:2], {"a": 1.0}], "units"),
    ],
)
@pytest.mark.parametrize("method", ["add_batch", "extend"])
def test_a_row_that_does_not_fit_is_named_and_nothing_is_added(method, rows, message):
    store = Store(SPEC, 9, num_envs=3)
    with pytest.raises(SpecError, match=f"(?s){message}"):
        getattr(store, method)(steps(rows))
    assert len(store) == 0


def test_uneven_rows_inside_a_step_need_a_ragged_spec():
    store = Store({"grid": ArraySpec([None, None], np.int8)}, 9)
    with pytest.raises(SpecError, match=r"(?s)grid.*RaggedTensorSpec"):
        store.add({"grid": [[1, 2], [3]]})
    with pytest.raises(SpecError, match="grid"):
        store.add({"grid": [[1, 200]]})
    store.add({"grid": [[1, 2], [3, 4]]})
    assert store.sample(1).data["grid"].tolist() == [[[1, 2], [3, 4]]]


def test_rows_of_strings_and_extra_keys():
    store = Store({"words": ArraySpec([None], str)}, 9, drop_extra_keys=True)
    store.extend({"words": [["a", "b\0"], np.array(["c"])], "other": [[1], []]})
    store.extend({"words": []})
    assert store.sample(1, 2).data["words"].tolist() == [[["a", "b\0"], ["c", ""]]]


@pytest.mark.parametrize("empty", [np.array([]), np.float32([])])
def test_the_array_of_an_empty_list_has_no_rows(empty):
    store = Store(SPEC, 9)
    store.add({"id": 0, "seen": [{"units": empty}]})
    store.extend(steps([ROWS[0], empty], 2))
    assert store.sample(1, 3).lengths["seen"][0]["units"].tolist() == [[0, 2, 0]]
    with pytest.raises(SpecError, match="units"):
        store.extend(steps(empty))
    with pytest.raises(SpecError, match="pair"):
        Store({"pair": ArraySpec([2, None], np.float32)}, 9).add({"pair": empty})


def test_a_default_may_have_no_rows(tmp_path):
    store = Store({"id": SPEC["id"]}, 9)
    store.add({"id": 1})
    store.save(tmp_path / "old")
    loaded = Store.load(tmp_path / "old", SPEC, defaults={"seen": [{"units": []}]})
    assert loaded.sample(1).data["seen"][0]["units"].shape == (1, 0, 2)
    with pytest.raises(SpecError, match="defaults"):
        Store.load(tmp_path / "old", SPEC, defaults={"seen": [{"units": [[1.0]]}]})


def test_a_saved_ragged_leaf_is_loaded_and_pickled_without_tensorflow(tmp_path):
    store = Store(SPEC, 9)
    store.extend(steps(ROWS))
    store.save(tmp_path / "dense")
    with zipfile.ZipFile(tmp_path / "dense") as old, zipfile.ZipFile(tmp_path / "new", "w") as new:
        settings = json.loads(old.read("store.json"))
        settings["leaves"][1].update(ragged_rank=0, row_splits_dtype="int64")
        for name in old.namelist():
            new.writestr(name, json.dumps(settings) if name == "store.json" else old.read(name))
    copy = pickle.loads(pickle.dumps(Store.load(tmp_path / "new")))
    assert copy.sample(1, 3).lengths["seen"][0]["units"].tolist() == [[2, 0, 1]]
