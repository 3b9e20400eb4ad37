"""Errors that say where in a file, or in the specs, the problem is."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tfspecs._tensorflow import pass_through
from tfspecs._types import Path
from tfspecs.formats._limits import MAX_FILE_DEPTH, TOO_DEEP
from tfspecs.nest._paths import show_path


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
