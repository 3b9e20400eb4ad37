"""Replacing a directory whole or not at all."""

from __future__ import annotations

import contextlib
import ctypes
import os
import pathlib
import shutil
import sys
from collections.abc import Iterator

from tfspecs._storage.files import draft_in, make_directory, sync_directory

#: Linux's AT_FDCWD and RENAME_EXCHANGE, and macOS's RENAME_SWAP.
_WORKING_DIRECTORY, _EXCHANGE = -100, 2


@contextlib.contextmanager
def replacing_directory(path: pathlib.Path) -> Iterator[pathlib.Path]:
    """An empty directory that takes the place of `path` if the block ends without an error."""
    target = pathlib.Path(os.path.realpath(path))
    make_directory(target.parent)
    with draft_in(target.parent) as draft:
        draft.mkdir()
        yield draft
        for entry in [*draft.rglob("*"), draft]:
            if entry.is_dir():
                sync_directory(entry)
            else:
                with entry.open("r+b") as stream:
                    os.fsync(stream.fileno())
        if not target.exists():
            draft.rename(target)
        else:
            shutil.copymode(target, draft)
            if not _exchange(draft, target):
                _exchange_in_steps(draft, target)
        sync_directory(target.parent)


def _exchange(first: pathlib.Path, second: pathlib.Path) -> bool:
    """Swaps two directories in one step. False if the system or the file system cannot."""
    if sys.platform == "win32":
        return False
    library, one, other = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    if hasattr(library, "renameat2"):
        here = _WORKING_DIRECTORY
        return library.renameat2(here, one, here, other, _EXCHANGE) == 0
    return hasattr(library, "renamex_np") and library.renamex_np(one, other, _EXCHANGE) == 0


def _exchange_in_steps(draft: pathlib.Path, target: pathlib.Path) -> None:
    """If the process is killed between the renames, the earlier directory is at `*.old`."""
    aside = draft.with_suffix(".old")
    try:
        target.rename(aside)
        draft.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)
    aside.rename(draft)
