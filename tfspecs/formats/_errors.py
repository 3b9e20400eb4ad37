"""The limits on a spec file, and errors that say where in it the problem is."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tfspecs._tensorflow import pass_through
from tfspecs._types import Path
from tfspecs.nest._paths import show_path

MAX_BYTES = 64 * 2**20
MAX_FILE_DEPTH = 100
TOO_LARGE = f"the file is too large: the size limit is {MAX_BYTES // 2**20} MiB"
TOO_DEEP = f"the specs are too deep: a file's depth limit is {MAX_FILE_DEPTH} levels"


@pass_through
class PlacedError(ValueError):
    """Its message starts with a place in the file or in the nest."""


@contextlib.contextmanager
def errors_at(path: Path) -> Iterator[None]:
    """Puts `path` in front of errors that have no place yet, and enforces the depth limit."""
    try:
        if len(path) > MAX_FILE_DEPTH:
            raise ValueError(TOO_DEEP)
        yield
    except PlacedError:
        raise
    except (TypeError, ValueError, ArithmeticError, NotImplementedError) as error:
        raise PlacedError(f"at {show_path(path)}: {error}") from None
