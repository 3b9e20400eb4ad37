"""Opening a file of records for its one writer."""

from __future__ import annotations

import contextlib
import errno
import os
import pathlib
import stat
import sys
from typing import IO

from tfspecs._storage.files import try_lock

#: Windows keeps readers from a locked byte, so there the lock is on one that no file has.
_WINDOWS_LOCKED_BYTE = 2**62


def open_locked(path: pathlib.Path, must_be_new: bool, permissions: int = 0o666) -> IO[bytes]:
    """The file as it is, for reading and writing, or a new one if there is none."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_CREAT | (os.O_EXCL if must_be_new else 0), permissions)

    while True:
        with contextlib.ExitStack() as on_error:
            try:
                file = on_error.enter_context(open(path, "r+b", 0, opener=opener))
            except FileExistsError:
                raise FileExistsError(
                    errno.EEXIST,
                    'The file exists: pass mode="a" to add to it, or mode="w" to replace it',
                    str(path),
                ) from None
            if not _lock(file):
                raise BlockingIOError(
                    errno.EAGAIN,
                    "Another writer has this file open: close that one, or give each its own file",
                    str(path),
                )
            with contextlib.suppress(FileNotFoundError):  # Another writer has just replaced it.
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    on_error.pop_all()
                    return file


def _lock(file: IO[bytes]) -> bool:
    if sys.platform == "win32":
        file.seek(_WINDOWS_LOCKED_BYTE)
    try:
        return try_lock(file)
    except OSError:  # This file system has no locks.
        return True


def close_locked(file: IO[bytes]) -> None:
    """A child that has just been forked still has the file, so closing it is not enough."""
    with file, contextlib.suppress(OSError):
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_UN)


def emptied(file: IO[bytes], path: pathlib.Path) -> IO[bytes]:
    """An empty, locked file at `path`. Where it can, a reader that has the old one keeps it."""
    if sys.platform != "win32" and file.seek(0, os.SEEK_END):
        with contextlib.suppress(PermissionError):
            path.unlink()
        if not path.exists():
            with file:
                permissions = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
                new = open_locked(path, True, permissions)
            with contextlib.suppress(OSError):  # The umask may have taken some away.
                os.fchmod(new.fileno(), permissions)
            return new
    file.truncate(0)  # Windows removes no file that is open.
    return file
