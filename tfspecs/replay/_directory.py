"""A store's arrays as memory-mapped files in a directory that one writer holds.

A directory has `capacity + num_envs` rows in each array that a saved store has, and step `n` is in
row `n % (capacity + num_envs)`. Other rows, and frames that no stored step lists, mean nothing. In
place of `state.json` it has:

- `counters.bin`: three int64: `end`, `floor` and `closed`. The stored steps are
  `range(max(end - capacity, floor), end)`. `closed` is 0 while the store is open and after a crash.
  Otherwise it is 1 plus the CRC-32 of `end`, `floor`, `tails.bin`, and the stored rows, oldest
  first, of `previous.bin` and then of `marks.bin`.
- `tails.bin`: `tails` as int64. They count only if `closed` is not 0.
- `greatest_priority.bin`: one float64.
- `leafN_heap_size.bin`: one int64, `size`, where 0 stands for 4,096. The byte at offset `i` is at
  `i % size` in `leafN_bytes.bin`.
- `checksums.bin`: uint32, with a row for each row of the steps and one more, and a column for each
  leaf and one more.
- `lock`: nothing. The open store holds an exclusive `flock` on it.

A step's checksums are CRC-32s that start from its number modulo 2^32. A leaf's is of its row. With
a `frame_axis` it is of its frames' own CRC-32s, as uint32, and with `leafN_bytes.bin` it goes on
over the step's bytes. The last is of `previous` and `marks`, as two int64. The last row starts with
two CRC-32s: of `greatest_priority.bin` and the stored priorities, which counts only if `closed` is
not 0, and of Linux's `boot_id` when the store was opened, or 0.
"""

from __future__ import annotations

import contextlib
import errno
import json
import math
import mmap
import os
import pathlib
import re
import sys
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from tfspecs._storage.files import make_directory, replacing, try_lock, unlock
from tfspecs._storage.rows import CHUNK_BYTES
from tfspecs._types import Array
from tfspecs.replay._memory import Memory
from tfspecs.replay._settings import DIRECTORY_VERSION, SETTINGS_FILE, Settings

_LOCK_FILE = "lock"
_OWN_FILE = re.compile(rf"{_LOCK_FILE}|\w+\.bin|\..*")
#: Room is reserved in pieces of this size. Linux may allocate as much for a write to one byte.
_RESERVED_BYTES = 2**21
#: Windows does not promise zeros where a map extends a file. Only this many must be zeros.
_WRITTEN_ZEROS = 4096


class Directory(Memory):
    """Locks the directory until `close`, or until the process ends in any way.

    Attributes:
        saved: the settings of the store that the directory holds, or None if it is new.
        has_checksums: False for a new directory, and for one of version 1.
    """

    is_persistent = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = pathlib.Path(path).absolute()
        if self.path.is_file():
            raise NotADirectoryError(
                f"{self.path} is a file: give a directory, or open a saved store with Store.load"
            )
        make_directory(self.path)
        self._maps: dict[str, mmap.mmap] = {}
        self._row_bytes: dict[str, int] = {}
        self._reserved: dict[str, int] = {}  # For each file, how many of its first bytes.
        self.has_checksums = False
        self._require_own()
        self._lock = _locked(self.path / _LOCK_FILE)
        try:
            self.saved = self._read_settings()
        except BaseException:
            self._lock.close()
            raise

    def _require_own(self) -> None:
        """A directory without settings may hold only what an unfinished start left there."""
        names = {file.name for file in self.path.iterdir()} - {"lost+found"}
        if SETTINGS_FILE in names:
            return
        others = [name for name in names if not _OWN_FILE.fullmatch(name)]
        if others or (_LOCK_FILE not in names and any(name[0] != "." for name in names)):
            raise ValueError(
                f"{self.path} is not empty, and holds no replay store: give a new directory"
            )
        counters = self.path / "counters.bin"
        if counters.exists() and any(counters.read_bytes()[:8]):
            raise ValueError(f"{self.path} holds steps, but its {SETTINGS_FILE} is missing")

    def _read_settings(self) -> Settings | None:
        file = self.path / SETTINGS_FILE
        if not file.exists():
            return None
        try:
            data = json.loads(file.read_bytes())
            settings = Settings.from_json(data)
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise ValueError(f"{file} is cut or damaged: it is not JSON ({error})") from None
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
        self.has_checksums = data["version"] == DIRECTORY_VERSION
        return settings

    def write_settings(self, settings: Settings) -> None:
        """The settings are written last, so a directory that has them has all its files."""
        if settings != self.saved or not self.has_checksums:
            self.sync()
            data = settings.to_json(DIRECTORY_VERSION)
            with replacing(self.path / SETTINGS_FILE) as stream:
                stream.write(json.dumps(data, indent=1).encode())
            self.saved, self.has_checksums = settings, True

    def _file(self, name: str) -> pathlib.Path:
        return self.path / f"{name}.bin"

    def array(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], *, may_grow: bool = False
    ) -> Array:
        file, row_size = self._file(name), math.prod(shape[1:]) * dtype.itemsize
        size, self._row_bytes[name] = shape[0] * row_size, row_size
        if self.saved is None or (name == "checksums" and not self.has_checksums):
            with self._opened(name, "wb") as stream:
                stream.write(bytes(min(size, _WRITTEN_ZEROS)))
            found = size
        elif not file.is_file():
            raise ValueError(f"{file} is missing, so the store in that directory is damaged")
        else:
            found = file.stat().st_size
        if found != size and not (may_grow and found > size and found % row_size == 0):
            raise ValueError(
                f"{file} is cut or damaged: it has {found} bytes, where {size} are due"
            )
        return self._mapped(name, found, shape[1:], dtype) if size else np.zeros(shape, dtype)

    def grown(self, name: str, array: Array, rows: int) -> Array:
        size = max(rows * array[0].nbytes, self._file(name).stat().st_size)
        larger = self._mapped(name, size, array.shape[1:], array.dtype)
        self.sync(name)  # After a power cut, other files must not point beyond the end of this one.
        return larger

    def _mapped(
        self, name: str, size: int, row_shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> Array:
        """Maps the file, which is extended to this size if it is shorter."""
        with self._opened(name) as stream:
            # Windows does not resize a file that is mapped. A larger map extends it there.
            if sys.platform != "win32" and os.fstat(stream.fileno()).st_size < size:
                stream.truncate(size)
            pages = self._maps[name] = mmap.mmap(stream.fileno(), size)
        _advise(pages, "MADV_RANDOM")  # Reading ahead of a sampled step would be wasted.
        return np.frombuffer(pages, np.uint8).view(dtype).reshape(-1, *row_shape)

    @contextlib.contextmanager
    def _opened(self, name: str, mode: str = "r+b") -> Iterator[IO[bytes]]:
        try:
            with self._file(name).open(mode, buffering=0) as stream:
                yield stream
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._file(name))) from None

    @contextlib.contextmanager
    def reading_in_order(self) -> Iterator[None]:
        for pages in self._maps.values():
            _advise(pages, "MADV_SEQUENTIAL")
        yield
        for pages in self._maps.values():
            _advise(pages, "MADV_RANDOM")

    def reserve(self, name: str, rows: int | None = None, *, first: int = 0) -> int:
        """Takes room on the disk for a file's rows from `first` up to `rows`, or raises an OSError.

        Gives a number of rows, at least `rows`, up to which there is room.
        """
        if name not in self._maps:  # Its rows are empty.
            return sys.maxsize
        row_bytes, size = self._row_bytes[name], len(self._maps[name])
        needed, done = size if rows is None else rows * row_bytes, self._reserved.get(name, 0)
        if needed <= done:
            return done // row_bytes
        start = max(first * row_bytes // _RESERVED_BYTES * _RESERVED_BYTES, done)
        stop = min(needed + -needed % _RESERVED_BYTES, size)
        if sys.platform != "win32":  # A file has all its room there from the start.
            with self._opened(name) as stream:
                _allocate(stream.fileno(), start, stop)
        if start == done:
            self._reserved[name] = stop
        return stop // row_bytes

    def sync(self, *names: str) -> None:
        """Waits until these files, or all, are on the disk."""
        for name in names or list(self._maps):
            self._maps[name].flush()
            with contextlib.suppress(FileNotFoundError), self._opened(name) as stream:
                os.fsync(stream.fileno())

    def close(self) -> None:
        """A file is unmapped with the last reference to its array."""
        self._maps.clear()
        with self._lock:
            unlock(self._lock)

    def disown(self) -> None:
        """In a forked child, lets go of what the parent goes on using."""
        self._lock.close()


def _advise(pages: mmap.mmap, advice: str) -> None:
    if hasattr(mmap, advice):
        pages.madvise(getattr(mmap, advice))


def _allocate(descriptor: int, start: int, stop: int) -> None:
    """Gives these bytes of a file their room on the disk, and leaves their values as they are."""
    if hasattr(os, "posix_fallocate"):
        try:
            # XFS wants free room for all of a call's bytes, also for those that have theirs.
            for offset in range(start, stop, _RESERVED_BYTES):
                os.posix_fallocate(descriptor, offset, min(_RESERVED_BYTES, stop - offset))
            return
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise
    while start < stop:  # macOS, and some file systems.
        data = os.pread(descriptor, min(CHUNK_BYTES, stop - start), start)
        if not data:
            raise OSError(errno.EIO, "the file was cut while the store was open")
        may_have_hole = bytes(min(512, len(data))) in data
        start += os.pwrite(descriptor, data, start) if may_have_hole else len(data)


def _locked(file: pathlib.Path) -> IO[bytes]:
    with contextlib.ExitStack() as on_error:
        stream = on_error.enter_context(file.open("ab"))
        if not try_lock(stream):
            raise BlockingIOError(
                f"{file.parent} is in use by another Store, and a directory takes one writer at a"
                " time: close that store or end its process, or give another directory"
            )
        on_error.pop_all()
    return stream
