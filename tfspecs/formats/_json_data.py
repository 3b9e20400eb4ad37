"""Parsing JSON text, and checking the types and fields of what was parsed."""

from __future__ import annotations

import collections
import json
from collections.abc import Sequence
from typing import TypeVar

from tfspecs.formats._errors import PlacedError
from tfspecs.nest._paths import listing

_T = TypeVar("_T")


def parse(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=from_pairs)
    except json.JSONDecodeError as error:
        raise PlacedError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None


class _Repeating(dict[_T, object]):
    """An object with a repeated key. `expect` reports it later, when its path is known."""

    key: _T


def from_pairs(pairs: Sequence[tuple[_T, object]]) -> dict[_T, object]:
    """A dict of the pairs, which `expect` refuses if they repeat a key."""
    entries = dict(pairs)
    if len(entries) != len(pairs):
        entries = _Repeating(entries)
        entries.key = collections.Counter(key for key, _ in pairs).most_common(1)[0][0]
    return entries


def expect(data: object, cls: type[_T], what: str) -> _T:
    """`data`, which must be exactly of this class. The error says that `what` was expected."""
    if isinstance(data, _Repeating):
        raise ValueError(f"the key {data.key!r:.60} is repeated")
    if type(data) is not cls:
        raise ValueError(f"expected {what}, found {json.dumps(data):.60}")
    return data


def expect_fields(
    data: object, required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> dict[str, object]:
    """`data`, which must be an object with every required field and no unknown one."""
    fields = expect(data, dict, f"an object with {listing(required)}")
    for problem, names in (
        ("is missing", [name for name in required if name not in fields]),
        ("is not a known field", [name for name in fields if name not in required + optional]),
    ):
        if names:
            raise ValueError(f"{names[0]!r:.60} {problem}")
    return fields


def only_entry(data: object, known: list[str]) -> tuple[str, object]:
    """The key and the value of an object that must have one entry, with a key in `known`."""
    entries = expect(data, dict, "a spec")
    if len(entries) != 1 or next(iter(entries)) not in known:
        raise ValueError(f"expected one of {', '.join(known)}; found {listing(entries) or '{}'}")
    return next(iter(entries.items()))
