"""Why a call stays eager."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple


class Place(NamedTuple):
    """A line of the program."""

    file: str
    line: int


class Refusal(BaseException):
    """It ends a trace, so libraries must not take it for an `Exception` of theirs."""

    def __init__(self, reason: str, place: Place | None = None) -> None:
        super().__init__(reason, place)
        self.reason, self.place = reason, place

    def __str__(self) -> str:
        return f"{self.place.file}:{self.place.line}: {self.reason}" if self.place else self.reason


@contextlib.contextmanager
def refusing_errors() -> Iterator[None]:
    """Looking at a program's objects can fail in any way, and the program must not notice."""
    try:
        yield
    except Exception as error:
        raise Refusal(f"checking it fails with {describe(error)}") from None


def describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
