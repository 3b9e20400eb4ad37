"""A store's arrays as memory-mapped files in a directory that one writer holds."""

from __future__ import annotations

import json
import math
import mmap
import os
import pathlib
import re
import sys
from typing import IO, Any

import numpy as np

from tfspecs._storage.files import replacing
from tfspecs._types import Array
from tfspecs.replay._memory import Memory
from tfspecs.replay._settings import SETTINGS_FILE, Settings

_LOCK_FILE = "lock"
_OWN_FILE = re.compile(rf"{_LOCK_FILE}|\w+\.bin|\..*")


class Directory(Memory):
    """Locks the directory until `close`, or until the process ends in any way.

    Attributes:
        saved: the settings of the store that the directory holds, or None if it is new.
    """

    is_persistent = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = pathlib.Path(path).absolute()
        if self.path.is_file():
            raise NotADirectoryError(
                f"{self.path} is a file: give a directory, or open a saved store with Store.load"
            )
        self.path.mkdir(parents=True, exist_ok=True)
        self._maps: dict[str, mmap.mmap] = {}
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
            return Settings.from_json(json.loads(file.read_bytes()))
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise ValueError(f"{file} is cut or damaged: it is not JSON ({error})") from None
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None

    def finish_creating(self, settings: Settings) -> None:
        """The settings are written last, so a directory that has them has all its files."""
        with replacing(self.path / SETTINGS_FILE) as stream:
            stream.write(json.dumps(settings.to_json(), indent=1).encode())
        self.saved = settings

    def array(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], *, may_grow: bool = False
    ) -> Array:
        file, row_size = self.path / f"{name}.bin", math.prod(shape[1:]) * dtype.itemsize
        size = shape[0] * row_size
        if self.saved is None:
            with file.open("wb") as stream:
                stream.truncate(size)
        if not file.is_file():
            raise ValueError(f"{file} is missing, so the store in that directory is damaged")
        found = file.stat().st_size
        if found != size and not (may_grow and found > size and found % row_size == 0):
            raise ValueError(
                f"{file} is cut or damaged: it has {found} bytes, where {size} are due"
            )
        return self._mapped(name, shape[1:], dtype) if size else np.zeros(shape, dtype)

    def grown(self, name: str, array: Array, rows: int) -> Array:
        file, size = self.path / f"{name}.bin", rows * array[0].nbytes
        os.truncate(file, max(size, file.stat().st_size))
        return self._mapped(name, array.shape[1:], array.dtype)

    def _mapped(self, name: str, row_shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        with (self.path / f"{name}.bin").open("r+b") as stream:
            pages = self._maps[name] = mmap.mmap(stream.fileno(), 0)
        if hasattr(mmap, "MADV_RANDOM"):
            pages.madvise(mmap.MADV_RANDOM)  # Reading ahead of a sampled step would be wasted.
        return np.frombuffer(pages, np.uint8).view(dtype).reshape(-1, *row_shape)

    def close(self) -> None:
        try:
            for pages in self._maps.values():
                pages.flush()
        finally:
            self._maps.clear()
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(self._lock, fcntl.LOCK_UN)  # A child just forked still shares it.
            self._lock.close()

    def disown(self) -> None:
        self._lock.close()


def _locked(file: pathlib.Path) -> IO[bytes]:
    """The open file. A POSIX record lock is not used, since any thread's close would drop it."""
    stream = file.open("ab")
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        stream.close()
        raise BlockingIOError(
            f"{file.parent} is in use by another Store, and a directory takes one writer at a"
            " time: close that store or end its process, or give another directory"
        ) from None
    return stream
