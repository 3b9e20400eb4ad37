"""The replay store's example, its benchmark, and the manual's description of its files."""

import importlib.util
import json
import math
import re
import zipfile
import zlib

import keras
import numpy as np
import pytest

from tests.support import python_output
from tfspecs import ArraySpec
from tfspecs.replay import Store

HAS_KERAS_3 = int(keras.__version__.partition(".")[0]) >= 3
HAS_PEERS = all(map(importlib.util.find_spec, ["cpprb", "stable_baselines3"]))


@pytest.mark.skipif(not HAS_KERAS_3, reason="needs Keras 3")
def test_a_short_run_of_the_keras_example():
    output = python_output("tools/examples/keras_dqn.py", "--steps", 400, timeout=400)
    assert re.search(r"step +400 +updates +50 ", output)
    assert "after training: " in output.splitlines()[-1]


@pytest.mark.skipif(not HAS_PEERS, reason="needs cpprb and Stable-Baselines3")
def test_the_benchmark_beside_the_peers_runs():
    output = python_output("-m", "tools.benchmark", "replay", "--rounds", 1, "--only", "pairs")
    assert output.count("| cpprb |") == 3


def test_the_benchmark_of_growth_runs():
    output = python_output("-m", "tools.benchmark.replay_growth", 3000, "--rounds", 1)
    assert "| prioritized, short episodes | add, then sample and update |" in output


def test_the_reference_has_every_public_method_of_the_store():
    # The reference shows each method that has a docstring.
    names = [name for name in dir(Store) if not name.startswith("_")]
    assert "save" in names and [name for name in names if not getattr(Store, name).__doc__] == []


def decode(leaf, data, sizes):
    sizes = iter(sizes)
    shape = [next(sizes) if size is None else size for size in leaf["shape"]]
    if leaf["dtype"] != "string":
        return np.frombuffer(data, leaf["dtype"]).reshape(shape)
    strings, start = [], 8 * math.prod(shape)
    for code in np.frombuffer(data[:start], "<i8").tolist():
        part, start = data[start : start + code // 2], start + code // 2
        strings.append(part.decode("utf-8", "surrogatepass") if code % 2 else part)
    return np.array(strings, object).reshape(shape)


def read_as_the_manual_says(path):
    """The steps by number, the tails and the greatest priority, with no code of tfspecs."""
    root = path if path.is_dir() else zipfile.Path(path)

    def array(name, dtype, shape=()):
        return np.frombuffer((root / f"{name}.bin").read_bytes(), dtype).reshape(-1, *shape)

    settings = json.loads((root / "store.json").read_bytes())
    assert (settings["format"], settings["version"]) == (
        "tfspecs.replay",
        2 if path.is_dir() else 1,
    )
    if path.is_dir():
        end, floor, closed = array("counters", "<i8")
        numbers = np.arange(max(end - settings["capacity"], floor), end)
        rows = numbers % (settings["capacity"] + settings["num_envs"])
        tails, greatest = array("tails", "<i8").tolist(), array("greatest_priority", "<f8")[0]
    else:
        state = json.loads((root / "state.json").read_bytes())
        rows = np.arange(state["count"])
        numbers, tails, greatest = state["first"] + rows, state["tails"], state["greatest_priority"]
    rings = {"previous": "<i8", "marks": "<i4", "priorities": "<f8"}
    columns = {name: array(name, dtype)[rows] for name, dtype in rings.items()}
    if path.is_dir():
        summed = [end, floor, array("tails", "<i8"), columns["previous"], columns["marks"]]
        assert closed == 1 + zlib.crc32(b"".join(part.tobytes() for part in summed))
    for index, leaf in enumerate(settings["leaves"]):
        name, shape, axis = f"leaf{index}", leaf["shape"], leaf["frame_axis"]
        if axis is not None:
            frames = array(f"{name}_frames", leaf["dtype"], shape[:axis] + shape[axis + 1 :])
            places = array(f"{name}_rows", "<i8", [shape[axis]])[rows]
            values = [np.stack(frames[each], axis) for each in places]
        elif leaf["dtype"] == "string" or None in shape:
            heap = array(f"{name}_bytes", "u1")
            size = (array(f"{name}_heap_size", "<i8")[0] or 4096) if path.is_dir() else len(heap)
            values = [
                decode(leaf, heap[np.arange(start, end) % size].tobytes(), sizes)
                for start, end, *sizes in array(f"{name}_rows", "<i8", [2 + shape.count(None)])[
                    rows
                ]
            ]
        else:
            values = array(f"{name}_rows", leaf["dtype"], shape)[rows]
        columns["/".join(map(str, leaf["path"]))] = values
        if path.is_dir():
            checksums = array("checksums", "<u4", [len(settings["leaves"]) + 1])[rows, index]
            raw = array(f"{name}_rows", "u1").reshape(len(array("marks", "<i4")), -1)[rows]
            for number, row, value, checksum in zip(numbers.tolist(), raw, values, checksums):
                data = row.tobytes()
                if axis is not None:
                    own = [zlib.crc32(frame.tobytes()) for frame in np.moveaxis(value, axis, 0)]
                    data = np.uint32(own).tobytes()
                elif leaf["dtype"] == "string" or None in shape:
                    data += heap[np.arange(*row.view("<i8")[:2]) % size].tobytes()
                assert checksum == zlib.crc32(data, number)
    steps = [{name: own[i].tolist() for name, own in columns.items()} for i in range(len(rows))]
    return dict(zip(numbers.tolist(), steps)), tails, greatest


@pytest.mark.parametrize("name", ["directory", "saved"])
def test_the_manual_is_enough_to_read_the_files(name, tmp_path):
    spec = {
        "flag": ArraySpec([], bool),
        "fixed": ArraySpec([2, 3], np.float16),
        "stack": ArraySpec([2, 3, 2], np.int32),
        "ragged": ArraySpec([None, 2, None], np.float32),
        "words": ArraySpec([None], str),
    }
    options = {"num_envs": 2, "alpha": 0.5, "frame_stacks": {"stack": -2}}
    random, expected, tails = np.random.default_rng(0), {}, [-1, -1]
    frames = random.integers(0, 1000, (2, 300, 2), np.int32)
    with Store(spec, 37, directory=tmp_path / "directory", **options) as store:
        for number in range(200):
            env, is_last = number % 2, number % 9 == 0
            step = {
                "flag": np.array(number % 3 == 0),
                "fixed": random.random((2, 3)).astype(np.float16),
                "stack": frames[:, number // 2 : number // 2 + 3] + env,
                "ragged": random.random((number % 5, 2, number % 17), np.float32),
                "words": np.array(["é\ud800" * (number % 4), b"\xff\0"][: number % 3], object),
            }
            store.extend({key: leaf[None] for key, leaf in step.items()}, env=env, last=is_last)
            expected[number] = {key: leaf.tolist() for key, leaf in step.items()}
            expected[number].update(previous=tails[env], marks=2 * env + is_last, priorities=1.0)
            tails[env] = -1 if is_last else number
        store.update_priorities([190], [9.0])
        expected[190]["priorities"] = 3.0
        store.save(tmp_path / "saved")
    newest = {number: expected[number] for number in range(200 - 37, 200)}
    assert read_as_the_manual_says(tmp_path / name) == (newest, tails, 3.0)
