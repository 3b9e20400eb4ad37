"""Why a call stays eager."""

from __future__ import annotations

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
