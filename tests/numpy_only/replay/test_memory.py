"""How much memory a store takes, by the resident size of the process."""

import pathlib
import sys
import tracemalloc

import numpy as np
import pytest

from tfspecs import ArraySpec
from tfspecs.replay import Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")
FRAME_BYTES, MIB = 84 * 84, 2**20
STACK = ArraySpec([84, 84, 4], np.uint8)


def resident_bytes():
    lines = pathlib.Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmRSS"))


def episode(random, length):
    """Stacks that begin with copies of the first frame, as Gymnasium's do."""
    frames = random.integers(0, 256, (length, 84, 84), np.uint8)
    frames = frames[np.maximum(np.arange(-3, length), 0)]
    return np.lib.stride_tricks.sliding_window_view(frames, 4, 0)


@pytest.mark.parametrize("num_envs", [1, 2])
def test_a_stack_takes_at_most_1_1_frames_a_step(num_envs, tmp_path):
    random, capacity = np.random.default_rng(0), 1300
    store = Store(STACK, capacity, num_envs=num_envs, frame_stacks={(): -1}, directory=tmp_path)
    for _ in range(10 // num_envs):
        episodes = [episode(random, 500) for _ in range(num_envs)]
        for t, stacks in enumerate(zip(*episodes)):
            store.add_batch(
                np.stack([s.transpose(2, 0, 1) for s in stacks]).transpose(0, 2, 3, 1), t == 499
            )
    np.testing.assert_array_equal(store.episodes()[-1], episodes[-1])
    store.close()
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 1.1 * capacity * FRAME_BYTES


def test_memory_is_taken_as_the_store_fills():
    stacks, before = episode(np.random.default_rng(0), 100), resident_bytes()
    spec = {"stack": STACK, "plain": STACK}
    store = Store(spec, 10**6, alpha=0.6, frame_stacks={"stack": -1})
    store.extend({"stack": stacks, "plain": stacks})
    store.sample(2, 2)
    assert resident_bytes() - before < 64 * MIB


def test_saving_makes_no_second_copy(tmp_path):
    spec = {"stack": STACK, "plain": ArraySpec([84, 84], np.uint8)}
    spec["open"] = ArraySpec([None, 84], np.uint8)
    store, stacks = (
        Store(spec, 1500, frame_stacks={"stack": -1}),
        episode(np.random.default_rng(0), 1600),
    )
    store.extend({"stack": stacks, "plain": stacks[..., 0], "open": stacks[..., 0]})
    tracemalloc.start()
    try:
        store.save(tmp_path / "saved")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * MIB
    assert 3 <= (tmp_path / "saved").stat().st_size / (1500 * FRAME_BYTES) < 3.05
    batch = Store.load(tmp_path / "saved").sample(20)
    np.testing.assert_array_equal(batch.data["stack"], stacks[100 + batch.keys])
