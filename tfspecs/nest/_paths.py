"""Paths: how they print, and which real name a wrong one is nearest to."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TypeVar

from tfspecs._types import Path

_T = TypeVar("_T")

_INDEX = re.compile("0|-?[1-9][0-9]{0,18}")
#: Comparing two names closely is slow, so only this many candidates get that far.
_SHORTLIST = 50


def index_named(name: object) -> int | None:
    """The integer that `str` writes as `name`, if there is one."""
    return int(name) if isinstance(name, str) and _INDEX.fullmatch(name) else None


def join_path(path: Path, separator: str = "/") -> str:
    """The path as a name: `observation/vel`."""
    return separator.join(map(str, path))


def show_path(path: Path) -> str:
    """The path for a message: short, on one line and never empty."""
    if not path:
        return "(root)"
    parts = (part if part and part.isprintable() else repr(part) for part in map(str, path))
    return shorten("/".join(parts), 80)


def shorten(text: str, limit: int) -> str:
    """`text`, with its middle cut out if it is longer than `limit`."""
    if len(text) <= limit:
        return text
    head = (limit - 3) // 2
    return f"{text[:head]}...{text[len(text) - (limit - 3 - head) :]}"


def listing(names: Iterable[str], most: int = 4) -> str:
    """`a, b, c and 7 more`."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(shorten(name, 40) for name in names[:most]) + rest


def nearest(name: object, candidates: Iterable[_T], cutoff: float = 0.0) -> list[_T]:
    """A list of the one candidate most like `name`. It is empty if none reaches `cutoff`."""
    import difflib  # Imported late, since only error messages need it.

    wanted = _comparable(name)
    matcher = difflib.SequenceMatcher(b=wanted)
    best: list[_T] = []
    for candidate in _shortlist(wanted, list(candidates)):
        text = _comparable(candidate)
        matcher.set_seq1(text)
        floor = _abbreviation_score(wanted, text)
        if max(floor, matcher.quick_ratio()) >= cutoff:
            score = max(floor, matcher.ratio())
            if score > cutoff or (score == cutoff and not best):
                best, cutoff = [candidate], score
    return best


def _comparable(name: object) -> str:
    return str(name).lower()[:100]


def _abbreviation_score(first: str, second: str) -> float:
    """An abbreviation counts as close however much shorter it is."""
    return 0.6 if first and second and (first in second or second in first) else 0.0


def _shortlist(wanted: str, candidates: list[_T]) -> list[_T]:
    """The candidates that share the most pairs of adjacent letters with `wanted`."""
    if len(candidates) <= _SHORTLIST:
        return candidates
    import heapq

    pairs = set(zip(f" {wanted}", f"{wanted} "))

    def likeness(candidate: object) -> float:
        text = _comparable(candidate)
        shared = len(pairs.intersection(zip(f" {text}", f"{text} ")))
        return max(_abbreviation_score(wanted, text), 2 * shared / (len(wanted) + len(text) + 2))

    return heapq.nlargest(_SHORTLIST, candidates, key=likeness)
