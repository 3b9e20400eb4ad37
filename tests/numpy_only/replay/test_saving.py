"""Saved files and directories: damage, changes of the spec, and data of earlier versions."""

import dataclasses
import json
import pathlib
import pickle
import shutil
import zipfile

import numpy as np
import pytest

from tests.numpy_only.replay.support import (
    ID,
    PLAIN,
    RICH,
    assert_whole_steps,
    step_of,
    steps_of,
    store_of,
    windows_in,
)
from tfspecs import ArraySpec, BoundedArraySpec, SpecError
from tfspecs.replay import Store

VERSION_1 = pathlib.Path(__file__).parents[2] / "data" / "replay" / "version1"
OPTIONS = {"num_envs": 2, "alpha": 0.5, "seed": 0}


def example(directory=None):
    """The store in tests/data. It has wrapped around, and has two unfinished episodes."""
    store = store_of(RICH, 7, directory=directory, **OPTIONS)
    for number in range(1, 6):
        store.add_batch(steps_of(RICH, [number, 20 + number]), [number in (2, 4), False])
    store.update_priorities([4, 5], [16, 0.25])
    return store


def assert_is_example(store):
    assert [episode["id"].tolist() for episode in store.episodes()] == [[3, 4]]
    store.continue_episodes()
    store.add_batch(steps_of(RICH, [6, 26]))
    batch = store.sample(200, 2)
    assert_whole_steps(RICH, batch)
    found = zip(batch.keys.tolist(), map(tuple, batch.data["id"].tolist()), batch.weights.tolist())
    assert set(found) == {
        (5, (23, 24), 1),
        (7, (24, 25), 0.5),
        (8, (5, 6), 0.5),
        (9, (25, 26), 0.5),
    }


def test_a_file_of_version_1_opens():
    assert_is_example(Store.load(VERSION_1 / "saved.zip"))
    keys = Store.load(VERSION_1 / "saved.zip").sample(20).keys
    assert keys.tolist() == example().sample(20).keys.tolist()


def test_a_pickle_of_version_1_opens():
    store = pickle.loads((VERSION_1 / "store.pickle").read_bytes())
    assert store.spec == RICH
    assert_is_example(store)


@pytest.mark.parametrize("name", ["version1/directory", "version2/directory"])
def test_a_stored_directory_opens_and_has_checksums_from_then_on(name, tmp_path):
    directory = shutil.copytree(VERSION_1.parent / name, tmp_path / "copy")
    store_of(RICH, 7, directory=directory, **OPTIONS).close()
    with store_of(RICH, 7, directory=directory, **OPTIONS) as store:
        assert_is_example(store)
    assert json.loads((directory / "store.json").read_bytes())["version"] == 2
    (directory / "leaf1_rows.bin").write_bytes(bytes(9 * 8))
    with pytest.raises(ValueError, match=r"leaf1_rows\.bin"):
        store_of(RICH, 7, directory=directory, **OPTIONS)


def reopened(store, way, folder, spec):
    """The store as another run would get it. It was made with the directory `folder / "steps"`."""
    if way == "directory":
        store.close()
        return Store(spec, store.capacity, directory=folder / "steps")
    if way == "pickle":
        return pickle.loads(pickle.dumps(store))
    store.save(folder / "saved")
    return Store.load(folder / "saved", spec, directory=folder / "new" if way == "into" else None)


@pytest.mark.parametrize("way", ["file", "into", "directory", "pickle"])
@pytest.mark.parametrize("goes_on", [False, True])
def test_a_resumed_store_starts_new_episodes_unless_it_is_told_to_go_on(way, goes_on, tmp_path):
    store = Store(ID, 5, directory=tmp_path / "steps")
    store.add(1)
    store = reopened(store, way, tmp_path, ID)
    if way != "into":  # Saving it again forgets nothing.
        store = reopened(store, way, tmp_path, ID)
    if goes_on:
        store.continue_episodes()
    store.add(2)
    assert windows_in(store, 2, pad=True) == {(1, 2 if goes_on else 1), (2, 2)}
    if not goes_on:
        with pytest.raises(ValueError, match="before adding"):
            store.continue_episodes()


@pytest.mark.parametrize("way", ["file", "into", "directory"])
@pytest.mark.parametrize("shape", [[2], [None]], ids=str)
@pytest.mark.parametrize("wrap", [lambda x: {"a": x}, lambda x: Own(x)], ids=["dict", "own"])
def test_a_spec_that_is_narrower_than_the_data_is_refused(way, shape, wrap, tmp_path):
    def spec(maximum):
        return wrap(BoundedArraySpec(shape, np.int32, 1, maximum))

    store = Store(spec(9), 5, directory=tmp_path / "steps")
    for value in ([1, 2], [3, 7], [1, 1][: shape[0] or 1]):
        store.add(wrap(np.int32(value)))
    with pytest.raises(SpecError, match=r"(?s)cannot open.*\[1, 6\].*have 7: widen"):
        reopened(store, way, tmp_path, spec(6))
    assert len(reopened(store, way, tmp_path, spec(7))) == 3


def test_a_directory_remembers_wider_bounds_and_takes_any_value_under_unchanged_ones(tmp_path):
    def opened(maximum):
        return Store(BoundedArraySpec([], np.int64, 0, maximum), 5, directory=tmp_path)

    opened(1).close()
    with opened(5) as store:
        store.add(6)
    opened(5).close()
    with pytest.raises(SpecError, match="have 6"):
        opened(1)


def test_a_cut_or_changed_file_is_refused_by_name(tmp_path):
    file, again = tmp_path / "saved.zip", tmp_path / "again.zip"
    example().save(file)
    whole, random = file.read_bytes(), np.random.default_rng(0)
    index_start = whole.index(b"PK\1\2")
    places = [*random.integers(0, index_start, 60), *random.integers(index_start, len(whole), 100)]
    for place in places[::8]:
        file.write_bytes(whole[:place])
        with pytest.raises(ValueError, match=r"saved\.zip"):
            Store.load(file)
    for place in places:
        changed = bytearray(whole)
        changed[place] ^= 1 << random.integers(8)
        file.write_bytes(changed)
        try:
            store = Store.load(file)
        except ValueError as error:
            assert "saved.zip" in str(error)
        else:  # The byte was one that means nothing, such as a date.
            store.save(again)
            assert again.read_bytes() == whole


def rewritten(source, target, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_a_file_that_was_compressed_opens(tmp_path):
    file = rewritten(VERSION_1 / "saved.zip", tmp_path / "small", compression=zipfile.ZIP_DEFLATED)
    assert_is_example(Store.load(file))


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("store.json", {"version": 3}, "version 3.*upgrade"),
        ("store.json", {"leaves": [{"path": [[]], "dtype": "", "shape": []}]}, "damaged"),
        ("store.json", {"version": "1"}, "damaged"),
        ("store.json", {"spec_json": 5}, "damaged"),
        ("state.json", {"count": -1}, "damaged"),
        ("state.json", {"tails": [99, 99]}, "damaged"),
        ("state.json", {"greatest_priority": 0.5}, "damaged"),
    ],
)
def test_a_file_with_wrong_settings_is_refused(member, change, message, tmp_path):
    def changed(name, data):
        return json.dumps({**json.loads(data), **change}) if name == member else data

    with pytest.raises(ValueError, match=f"edited.*{message}"):
        Store.load(rewritten(VERSION_1 / "saved.zip", tmp_path / "edited", changed))


def test_a_cut_or_missing_file_in_a_directory_is_refused_by_name(tmp_path):
    example(tmp_path).close()
    for file in sorted(set(tmp_path.iterdir()) - {tmp_path / "lock"}):
        whole = file.read_bytes()
        for damage in (lambda f: f.write_bytes(f.read_bytes()[:-3]), pathlib.Path.unlink):
            damage(file)
            with pytest.raises(ValueError, match=file.name):
                store_of(RICH, 7, directory=tmp_path, **OPTIONS)
        file.write_bytes(whole)
    with store_of(RICH, 7, directory=tmp_path, **OPTIONS) as store:
        assert_is_example(store)


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("counters", range(24)),
        ("tails", range(16)),
        ("previous", range(24, 40)),
        ("marks", range(12, 20)),
        ("priorities", range(32, 40)),
        ("greatest_priority", range(8)),
        ("leaf0_rows", range(32, 40)),
        ("leaf1_rows", range(32, 40)),
        ("leaf2_frames", range(80, 88)),
        ("leaf3_bytes", range(1400, 1408)),
        ("leaf4_bytes", range(12, 16)),
        ("checksums", range(4 * 24, 5 * 24)),
        ("leaf2_rows", [3 * 24 + 7, 3 * 24 + 3]),
        ("leaf3_rows", range(4 * 16, 5 * 16)),
        ("leaf4_rows", range(4 * 24, 5 * 24)),
        ("leaf4_heap_size", range(8)),
    ],
)
def test_a_changed_byte_in_a_directory_is_refused_by_name(name, places, tmp_path):
    example(tmp_path).close()
    file = tmp_path / f"{name}.bin"
    whole = file.read_bytes()
    for place in places:
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 0x81]) + whole[place + 1 :])
        with pytest.raises(ValueError, match=f"{tmp_path.name}.*{file.name}"):
            store_of(RICH, 7, directory=tmp_path, **OPTIONS)


def test_a_directory_is_opened_only_as_the_store_that_it_holds(tmp_path):
    example(tmp_path / "steps").close()
    with pytest.raises(ValueError, match="capacity=7, not 8"):
        store_of(RICH, 8, directory=tmp_path / "steps", **OPTIONS)
    with pytest.raises(ValueError, match=r"stack.*frame_stacks"):
        Store(RICH, 7, directory=tmp_path / "steps", **OPTIONS)
    with pytest.raises(SpecError, match=r"(?s)steps.*id: stored as int64"):
        store_of({**RICH, "id": ArraySpec([], "int8")}, 7, directory=tmp_path / "steps", **OPTIONS)
    with pytest.raises(FileExistsError, match="already holds steps"):
        Store.load(VERSION_1 / "saved.zip", directory=tmp_path / "steps")
    with pytest.raises(ValueError, match="not empty"):
        Store(ID, 7, directory=tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["steps"]
    with store_of(RICH, 7, directory=tmp_path / "steps", **OPTIONS) as store:
        assert_is_example(store)


def test_defaults_and_renames():
    gained = {"n": ArraySpec([2], np.float32), "s": RICH["text"], "t": RICH["tokens"]}
    spec = {"moved": {"stack": RICH["stack"]}, **RICH, "new": gained, "flag": ArraySpec([], bool)}
    del spec["stack"]
    defaults = {"new/n": 0.5, ("new", "s"): b"none\0", "new/t": np.int16([7]), "flag": True}
    store = Store.load(
        VERSION_1 / "saved.zip", spec, defaults=defaults, renames={"stack": "moved/stack"}
    )
    data = store.episodes()[0]
    np.testing.assert_array_equal(data["moved"]["stack"], steps_of(RICH, [3, 4])["stack"])
    assert {key: leaf.tolist() for key, leaf in data["new"].items()} == {
        "n": [[0.5, 0.5]] * 2,
        "s": [b"none\0"] * 2,
        "t": [[7]] * 2,
    }
    assert data["flag"].tolist() == [True, True]


@pytest.mark.parametrize(
    ("default", "spec", "expected"),
    [
        (0, ArraySpec([2], np.uint8), [0, 0]),
        (0, ArraySpec([2], np.float64), [0, 0]),
        (0.1, ArraySpec([1], np.float64), [0.1]),
        (2**40, ArraySpec([1], np.int64), [2**40]),
        (False, ArraySpec([1, 1], bool), [[False]]),
        ("a\0", ArraySpec([2], "string"), ["a\0", "a\0"]),
        ("", ArraySpec([None], "string"), []),
        (0, ArraySpec([None], np.int8), []),
        ([1, 2], ArraySpec([2], np.float32), [1, 2]),
    ],
)
def test_a_default_fills_its_leaf(default, spec, expected):
    store = Store.load(VERSION_1 / "saved.zip", {**RICH, "new": spec}, defaults={"new": default})
    assert store.sample(1).data["new"].tolist() == [expected]


def test_renames_swap_leaves_and_move_containers(tmp_path):
    store = Store({"a": ID, "b": ID, "old": [ID]}, 2)
    store.add({"a": 1, "b": 2, "old": [3]})
    store.save(tmp_path / "saved")
    spec, renames = {"a": ID, "b": ID, "new": (ID,)}, {"a": "b", "b": "a", "old": "new"}
    data = Store.load(tmp_path / "saved", spec, renames=renames).sample(1).data
    assert data == {"a": 2, "b": 1, "new": (3,)}


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ({**RICH, "new": ID}, {}, "new: not in the stored steps.*defaults"),
        (PLAIN, {}, "tokens: stored, and not in the spec"),
        ({**RICH, "pair": ArraySpec([3], np.float32)}, {}, r"pair: stored as float32"),
        ({**RICH, "new": ID}, {"defaults": {"new": 0.5}}, "new"),
        ({**RICH, "new": ID}, {"defaults": {"nwe": 0}}, "nwe"),
        ({**RICH, "new": ID}, {"renames": {"di": "new"}}, "renames has di"),
        (RICH, {"renames": {"pair": "id"}}, "two stored leaves"),
        (None, {"defaults": {"new": 0}}, "pass the new spec"),
    ],
)
def test_any_other_difference_is_refused_by_its_path(spec, options, message):
    with pytest.raises((TypeError, ValueError, LookupError), match=message):
        Store.load(VERSION_1 / "saved.zip", spec, **options)


@dataclasses.dataclass
class Own:
    x: object

    def __tf_flatten__(self):
        return None, (self.x,)

    @classmethod
    def __tf_unflatten__(cls, _, children):
        return cls(*children)


def test_a_container_of_the_users_class_needs_the_spec(tmp_path):
    store = Store(Own(ID), 2)
    store.add(Own(4))
    store.save(tmp_path / "saved")
    with pytest.raises(ValueError, match="pass the spec"):
        Store.load(tmp_path / "saved")
    assert Store.load(tmp_path / "saved", Own(ID)).sample(1).data == Own(4)


def test_an_empty_store_is_saved_and_a_closed_one_keeps_the_old_file(tmp_path):
    store = store_of(RICH, 3)
    store.save(tmp_path / "saved")
    store.close()
    with pytest.raises(ValueError, match="closed"):
        store.save(tmp_path / "saved")
    assert [file.name for file in tmp_path.iterdir()] == ["saved"]
    loaded = Store.load(tmp_path / "saved")
    loaded.add(step_of(RICH, 1))
    assert windows_in(loaded, draws=5) == {(1,)}
