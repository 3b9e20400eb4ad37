"""Replacing a file whole or not at all, also when the process is killed or the power fails.

New contents go into a draft, which is then renamed. Beside each draft is an empty claim file, which
its writer holds open and locked. A draft whose claim nobody holds was left by a killed writer.
"""

from __future__ import annotations

import contextlib
import errno
import os
import pathlib
import re
import shutil
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from typing import IO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_HOST = f"{0 if sys.platform == 'win32' else zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
_CLAIM = re.compile(r"\.tfspecs-([0-9a-f]{8})-[0-9a-f]{16}\.claim")
#: Some network file systems do not show one host's locks to another. So another host's draft is
#: removed only when it has not changed for this long.
_OTHER_HOST_SECONDS = 600
#: Windows does not replace a file while a reader or a virus scanner has it open.
_WINDOWS_RETRY_SECONDS = 5


@contextlib.contextmanager
def replacing(path: pathlib.Path, drafts: pathlib.Path | None = None) -> Iterator[IO[bytes]]:
    """A stream whose contents become the file at `path` if the block ends without an error.

    A link is followed, the file's permissions are kept, and missing directories are made.

    Args:
        path: the file. This process must not have it open when the block ends.
        drafts: the directory for the draft, on the same disk, if it is not the file's own.
    """
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory: give the name of a file")
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/null.
        with path.open("wb") as stream:
            yield stream
        return
    file = pathlib.Path(os.path.realpath(path))
    try:
        if file.exists() and not os.access(file, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with draft_in(drafts or file.parent) as draft:
            with draft.open("xb") as stream:
                _copy_permissions(file, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            make_directory(file.parent)
            rename(draft, file)
    except OSError as error:
        if error.errno and (error.filename is None or ".tfspecs-" in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


@contextlib.contextmanager
def draft_in(directory: pathlib.Path) -> Iterator[pathlib.Path]:
    """A new name for a file or a directory. Whatever has that name after the block is removed.

    The drafts that killed writers left in `directory` are removed first.
    """
    make_directory(directory)
    remove_dead_drafts(directory)
    while True:
        claim = directory / f".tfspecs-{_HOST}-{os.urandom(8).hex()}.claim"
        try:
            with claim.open("xb") as stream:
                try:
                    is_held = try_lock(stream)
                except OSError:  # This file system has no locks, so nobody removes its drafts.
                    is_held = True
                if is_held and claim.exists():  # Or another writer has just taken it for dead.
                    yield claim.with_suffix(".tmp")
                    return
        finally:
            with contextlib.suppress(OSError):
                _remove_draft(claim)


def remove_dead_drafts(directory: pathlib.Path) -> None:
    try:
        names = os.listdir(directory)
    except OSError:
        return
    for match in filter(None, map(_CLAIM.fullmatch, names)):
        claim = directory / match[0]
        with contextlib.suppress(OSError):
            if match[1] != _HOST and _idle_seconds(claim) < _OTHER_HOST_SECONDS:
                continue
            if sys.platform == "win32":
                claim.unlink()  # This fails while its writer has it open.
                _remove_draft(claim)
                continue
            with claim.open("r+b") as stream:
                if try_lock(stream):
                    _remove_draft(claim)


def _idle_seconds(claim: pathlib.Path) -> float:
    draft = claim.with_suffix(".tmp")
    return time.time() - (draft if draft.exists() else claim).stat().st_mtime


def _remove_draft(claim: pathlib.Path) -> None:
    draft = claim.with_suffix(".tmp")
    if draft.is_dir() and not draft.is_symlink():
        shutil.rmtree(draft)
    else:
        draft.unlink(missing_ok=True)
    claim.unlink(missing_ok=True)


def _copy_permissions(file: pathlib.Path, draft: pathlib.Path) -> None:
    if sys.platform == "win32" or not file.exists():
        return
    info = file.stat()
    for owner, group in [(-1, info.st_gid), (info.st_uid, -1)]:
        with contextlib.suppress(OSError):  # Few users may give a file away.
            os.chown(draft, owner, group)
    with contextlib.suppress(OSError):  # Some file systems have no permissions.
        os.chmod(draft, stat.S_IMODE(info.st_mode))


def try_lock(stream: IO[bytes]) -> bool:
    """Locks an open file until it is closed, unless someone else has. It does not wait.

    A POSIX record lock is not used, since any thread's close of the same file would drop it.
    """
    try:
        if sys.platform == "win32":
            msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def unlock(stream: IO[bytes]) -> None:
    """Closing is not enough: a forked child shares the lock, and Windows may release it late.

    The stream is at the position at which it was locked.
    """
    if sys.platform == "win32":
        msvcrt.locking(stream.fileno(), msvcrt.LK_UNLCK, 1)
    else:
        fcntl.flock(stream, fcntl.LOCK_UN)


def rename(source: pathlib.Path, target: pathlib.Path) -> None:
    """`os.replace`, after which the new name survives a power cut. Both must be closed."""
    deadline = time.monotonic() + _WINDOWS_RETRY_SECONDS
    while True:
        try:
            os.replace(source, target)
            break
        except PermissionError:
            if sys.platform != "win32" or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    sync_directory(target.parent)


def make_directory(directory: pathlib.Path) -> None:
    """Makes it and its parents where they are missing, so that they survive a power cut."""
    missing = [folder for folder in (directory, *directory.parents) if not folder.exists()]
    directory.mkdir(parents=True, exist_ok=True)
    for folder in missing:
        sync_directory(folder.parent)


def sync_directory(directory: pathlib.Path) -> None:
    """Writes its list of names to the disk, where the system can."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
    except PermissionError:  # Windows opens no directory, and elsewhere one may be unreadable.
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF):
            raise
    finally:
        os.close(descriptor)
