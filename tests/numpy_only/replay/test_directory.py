"""A store in a directory, on a full disk and after a power cut."""

import contextlib
import errno
import itertools
import os
import shutil
import sys

import numpy as np
import pytest

from tests.numpy_only.replay.support import (
    PLAIN,
    RICH,
    assert_whole_steps,
    step_of,
    steps_of,
    store_of,
    windows_in,
)
from tfspecs import ArraySpec
from tfspecs.replay import Store, _disk_steps

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses posix_fallocate")
LARGE = {
    "fixed": (ArraySpec([2**16], np.uint8), None),
    "frames": (ArraySpec([1, 2**16], np.uint8), {(): 0}),
    "open": (ArraySpec([None], np.uint8), None),
}


def large_step(spec, number):
    return np.full([size or 2**16 for size in spec.shape], number, np.uint8)


@pytest.mark.parametrize("name", LARGE)
def test_a_full_disk_is_an_error_that_changes_nothing(name, tmp_path, monkeypatch):
    (spec, frames), allocate = LARGE[name], os.posix_fallocate

    def allocate_little(descriptor, start, size):
        if start + size > 2**22:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        allocate(descriptor, start, size)

    monkeypatch.setattr(os, "posix_fallocate", allocate_little)
    with Store(spec, 200, frame_stacks=frames, directory=tmp_path) as store:
        with pytest.raises(OSError, match="No space left.*leaf0"):
            for count in itertools.count():
                store.add(large_step(spec, count), True)
        with pytest.raises(OSError, match="No space left"):
            store.extend(np.stack([large_step(spec, 255)] * 200))
    assert 30 < count <= 64
    with Store(spec, 200, frame_stacks=frames, directory=tmp_path) as store:
        assert [episode.max() for episode in store.episodes()] == list(range(count))
        monkeypatch.undo()
        store.add(large_step(spec, count))
        assert len(store) == count + 1


@pytest.mark.parametrize("has_fallocate", [True, False])
def test_room_is_taken_as_the_store_fills(has_fallocate, tmp_path, monkeypatch):
    if not has_fallocate:
        monkeypatch.delattr(os, "posix_fallocate")
    spec = LARGE["fixed"][0]
    for number in (1, 2):
        with Store(spec, 1000, directory=tmp_path) as store:
            store.add(large_step(spec, number), True)
            assert [episode.min() for episode in store.episodes()] == [1, 2][:number]
        assert 2**21 <= (tmp_path / "leaf0_rows.bin").stat().st_blocks * 512 < 2**22


@pytest.mark.parametrize("spec", [PLAIN, RICH], ids=["plain", "rich"])
@pytest.mark.filterwarnings("ignore:.*power cut")
def test_after_a_power_cut_only_whole_steps_are_kept(spec, tmp_path, monkeypatch):
    """Each file in turn has missed the last writes."""

    def opened(name):
        return store_of(spec, 10, alpha=1.0, directory=tmp_path / name)

    with opened("live") as store:
        store.extend(steps_of(spec, range(1, 12)), last=False)
        shutil.copytree(tmp_path / "live", tmp_path / "earlier")
        for number in (12, 13):
            store.add(step_of(spec, number))
        store.update_priorities([5], 3.0)
        shutil.copytree(tmp_path / "live", tmp_path / "later")
    monkeypatch.setattr(_disk_steps, "_boot", lambda: 1)
    for file in (tmp_path / "earlier").iterdir():
        shutil.copy(file, shutil.copytree(tmp_path / "later", tmp_path / file.name))
        with pytest.warns() if file.name == "leaf1_rows.bin" else contextlib.nullcontext():
            store = opened(file.name)
        with store:
            assert_whole_steps(spec, store.sample(200))
            assert {(n, n + 1) for n in range(4, 11)} <= windows_in(store, 2, draws=200)
            store.add(step_of(spec, 14))
        opened(file.name).close()


def test_a_changed_value_is_refused_also_after_a_crash_of_the_process(tmp_path):
    with Store(PLAIN, 5, directory=tmp_path / "live") as store:
        store.add(step_of(PLAIN, 1))
        crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    (crashed / "leaf1_rows.bin").write_bytes(bytes(6 * 8))
    with pytest.raises(ValueError, match=r"leaf1_rows\.bin"):
        Store(PLAIN, 5, directory=crashed)


def test_a_closed_store_keeps_no_file_mapped(tmp_path):
    with store_of(RICH, 5, directory=tmp_path) as store:
        store.extend(steps_of(RICH, [1, 2]))
        kept = store.episodes(), store.sample(1)
    with open("/proc/self/maps") as maps:
        assert kept and str(tmp_path) not in maps.read()
