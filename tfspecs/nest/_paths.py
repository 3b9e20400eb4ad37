"""Paths: how they print, and which real name a wrong one is nearest to."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any

Path = tuple[Any, ...]


def join(path: Path, separator: str = "/") -> str:
    """The path as a name: `observation/vel`."""
    return separator.join(map(str, path))


def show(path: Path) -> str:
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


def nearest(name: Any, candidates: Iterable[Any], cutoff: float = 0.0) -> list[Any]:
    """The candidate most like `name` in a list, or no item if none reaches `cutoff`."""
    wanted = str(name).lower()[:100]
    matcher = difflib.SequenceMatcher(b=wanted)
    best: list[Any] = []
    for candidate in candidates:
        text = str(candidate).lower()[:100]
        matcher.set_seq1(text)
        # An abbreviation counts as close however much shorter it is.
        floor = 0.6 if text and wanted and (text in wanted or wanted in text) else 0.0
        if max(floor, matcher.quick_ratio()) >= cutoff:
            score = max(floor, matcher.ratio())
            if score > cutoff or (score == cutoff and not best):
                best, cutoff = [candidate], score
    return best
