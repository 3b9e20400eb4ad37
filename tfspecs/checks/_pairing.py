"""Pairs a value's leaves with a spec's by key, and finds where the containers differ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from tfspecs._types import Key, Nest, Path
from tfspecs.checks._container_hints import (
    RenameSearch,
    container_hint,
    extra_hint,
    in_words,
    is_empty_tuple,
    length_hint,
    missing_hint,
)
from tfspecs.checks._report import Fault
from tfspecs.nest._kinds import Kind, kind_of
from tfspecs.nest._walk import in_flatten_order


class Pair(NamedTuple):
    """A leaf of the value, and the spec at the same path."""

    path: Path
    value: Any
    spec: Any


def pair_up(value: Nest, spec: Nest, allow_extra: bool, path: Path = ()) -> Iterator[Pair | Fault]:
    """The pairs of leaves and the faults of containers, in the spec's flatten order."""
    return _pair_up(value, spec, allow_extra, path, RenameSearch())


def _pair_up(
    value: object, spec: object, allow_extra: bool, path: Path, search: RenameSearch
) -> Iterator[Pair | Fault]:
    spec_kind, kind = kind_of(spec), kind_of(value)
    if spec_kind is None and kind is None:
        yield Pair(path, value, spec)
        return
    if allow_extra and is_empty_tuple(spec):
        return
    if spec_kind is None or kind is None or not _are_comparable(kind, spec_kind):
        yield Fault(path, "container", in_words(spec), in_words(value), container_hint(value, spec))
        return
    by_key = kind.is_mapping or spec_kind.is_mapping
    wanted, given = _entries(spec, spec_kind, by_key), _entries(value, kind, by_key)
    missing = [key for key in wanted if key not in given]
    extra = [key for key in given if key not in wanted]
    renamed = search.renamed(missing, extra) if by_key and missing and extra else {}
    for key, inner in wanted.items():
        if key in given:
            yield from _pair_up(given[key], inner, allow_extra, (*path, key), search)
        else:
            hint = missing_hint(key, inner, renamed) if by_key else length_hint(given, wanted)
            yield Fault((*path, key), "missing", in_words(inner), "nothing", hint)
    if by_key and spec_kind.has_members:
        yield from _unshared(spec, wanted, path, "missing")
    if by_key and allow_extra:
        return
    origins = {new: old for old, new in renamed.items()}
    can_prune = kind.is_mapping and spec_kind.is_mapping
    for key in extra:
        hint = extra_hint(key, origins, can_prune) if by_key else length_hint(given, wanted)
        yield Fault((*path, key), "extra", "nothing", in_words(given[key]), hint)
    if by_key and kind.has_members:
        yield from _unshared(value, given, path, "extra")


def _are_comparable(kind: Kind, spec_kind: Kind) -> bool:
    """A LazyStack is compared with a mapping by its shared keys, and with a list by member."""
    if kind.has_members or spec_kind.has_members:
        return all(k.has_members or k.is_mapping or k.tag in "LT" for k in (kind, spec_kind))
    return kind.family == spec_kind.family


def _entries(node: Nest, kind: Kind, by_key: bool) -> dict[Key, Nest]:
    if by_key and kind.has_members:
        return {key: kind.resolve(child) for key, child in kind.entries(node, False)}
    return dict(zip(*in_flatten_order(kind, *kind.split(node)[:2])))


def _unshared(
    stack: Nest, shared: dict[Key, Nest], path: Path, kind: Literal["missing", "extra"]
) -> Iterator[Fault]:
    """A fault for each key that only some members of a LazyStack have."""
    hint = "only some members have this key: give a LazyStack or a list, one nest a member"
    for index, member in enumerate(stack):
        inner = kind_of(member)
        for key, entry in inner.entries(member, False) if inner else ():
            if key not in shared:
                sides = (
                    (in_words(entry), "nothing")
                    if kind == "missing"
                    else ("nothing", in_words(entry))
                )
                yield Fault((*path, index, key), kind, *sides, hint)
