"""Replacing a file whole or not at all."""

import os
import pathlib
import stat
import subprocess
import sys

import pytest

from tfspecs._storage.files import draft_in, replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses links, modes and pipes")
KILLED = """
import os, pathlib, sys
from tfspecs._storage.files import draft_in, replacing

folder = pathlib.Path(sys.argv[1])
with replacing(folder / "old") as stream, draft_in(folder) as directory:
    stream.write(bytes(10**5))
    (directory / "inner").mkdir(parents=True)
    os._exit(0)
"""


def write(path, data=b"new"):
    with replacing(path) as stream:
        stream.write(data)


def kill_a_writer(folder):
    root = pathlib.Path(__file__).parents[3]
    subprocess.run([sys.executable, "-c", KILLED, folder], cwd=root, check=True)


def test_the_next_save_removes_a_killed_writers_drafts_and_no_live_ones(tmp_path):
    write(tmp_path / "old", b"old")
    (tmp_path / ".own.tmp").touch()
    with replacing(tmp_path / "slow") as stream, draft_in(tmp_path) as draft:
        draft.mkdir()
        kill_a_writer(tmp_path)
        assert len(os.listdir(tmp_path)) == 10
        write(tmp_path / "other")
        assert len(os.listdir(tmp_path)) == 7 and draft.exists()
        stream.write(b"slow")
    contents = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert contents == {"old": b"old", "other": b"new", "slow": b"slow", ".own.tmp": b""}


def test_another_hosts_draft_is_removed_only_when_it_is_idle(tmp_path):
    draft = tmp_path / f".tfspecs-{'0' * 8}-{'0' * 16}.tmp"
    draft.touch()
    draft.with_suffix(".claim").touch()
    write(tmp_path / "file")
    os.utime(draft, (0, 0))
    write(tmp_path / "file")
    assert os.listdir(tmp_path) == ["file"]


def test_an_error_keeps_the_old_file_and_names_it(tmp_path):
    write(tmp_path / "file", b"old")
    with pytest.raises(OSError, match="full.*file'"), replacing(tmp_path / "file"):
        raise OSError(28, "full")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_the_file_and_each_new_name_are_synced(tmp_path, monkeypatch):
    file, synced = tmp_path / "a" / "b" / "file", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, file.exists())))
    write(file)
    numbers = [path.stat().st_ino for path in (tmp_path / "a", tmp_path, file, file.parent)]
    assert synced == list(zip(numbers, [False, False, False, True]))


def test_links_permissions_and_pipes_stay_what_they_are(tmp_path):
    file, link, pipe = tmp_path / "file", tmp_path / "link", tmp_path / "pipe"
    file.touch(0o600)
    link.symlink_to(file)
    with replacing(link) as stream:
        assert stat.S_IMODE(os.fstat(stream.fileno()).st_mode) == 0o600
        stream.write(b"new")
    assert link.is_symlink() and file.read_bytes() == b"new"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new" and pipe.is_fifo()
