"""Applying `defaults` and `renames` to a nest of values, for `conform`."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfspecs._types import Nest, Path
from tfspecs.checks._migration import Renames, leaf_clash, moves_of, plain, renamed_paths
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._structure import flatten_with_structure

_OWNER = "the values"
_NOTHING = object()


class _Part(NamedTuple):
    """A leaf or a container of the values, and its plain path among them."""

    node: Nest
    source: Path


def _prefixes(paths: Sequence[Path]) -> set[Path]:
    """The paths of the containers that lead to `paths`."""
    return {path[:depth] for path in paths for depth in range(len(path))}


class MigratedValues:
    """Values with each renamed part at its new path, and a default at each leaf that they lack.

    Attributes:
        nest: those values. A container that has changed is a plain dict, list or tuple.
        filled: the paths that hold a default, which has no outer dims yet.
    """

    def __init__(
        self, values: Nest, specs: Nest, defaults: Mapping[Path, object], renames: Renames
    ) -> None:
        self._defaults = defaults
        self._moves: dict[Path, Path] = {}
        if renames:
            paths = list(dict.fromkeys(map(plain, flatten_with_structure(values)[0].paths)))
            self._moves = moves_of(paths, specs, renames, _OWNER)
            renamed_paths(paths, self._moves, _OWNER)
        self._above_sources = _prefixes(list(self._moves))
        self._above_targets = _prefixes([*self._moves.values(), *defaults])
        self._arrivals: dict[Path, list[_Part]] = collections.defaultdict(list)
        self._find_arrivals(_Part(values, ()))
        self.filled: set[Path] = set()
        nest = self._assembled([] if () in self._moves else [_Part(values, ())], specs, ())
        self.nest = {} if nest is _NOTHING else nest

    def _find_arrivals(self, part: _Part) -> None:
        if part.source in self._moves:
            self._arrivals[self._moves[part.source]].append(part)
        if part.source in self._above_sources:
            for child in _children(part):
                self._find_arrivals(child)

    def _assembled(self, parts: list[_Part], spec: Nest, path: Path) -> Nest:
        """What belongs at `path`: `parts`, which are there already, and all that moves there."""
        place, kind = plain(path), kind_of(spec)
        parts = parts + self._arrivals.get(place, [])
        whole = [part for part in parts if part.source not in self._above_sources]
        if kind is None:
            if len(whole) > 1:
                raise leaf_clash(place, whole[0].source, whole[1].source, _OWNER)
            if not whole and place in self._defaults:
                self.filled.add(path)
                return self._defaults[place]
            return whole[0].node if whole else _NOTHING
        if len(parts) == len(whole) == 1 and place not in self._above_targets:
            return whole[0].node
        keys, specs, _ = kind.split(spec)
        is_by_position = isinstance(keys, range)
        given: dict[Path, list[_Part]] = {}
        for part in parts:
            own = kind_of(part.node)
            staying = [child for child in _children(part) if child.source not in self._moves]
            if own is None or (
                any(child.source not in self._above_sources for child in staying)
                and isinstance(own.split(part.node)[0], range) != is_by_position
            ):
                return part.node  # No repair is possible, and the report says why.
            for child in staying:
                given.setdefault(child.source[-1:], []).append(child)
        entries = {}
        for key, inner in zip(keys, specs):
            entry = self._assembled(given.pop(plain([key]), []), inner, (*path, key))
            if entry is not _NOTHING or not flatten_with_structure(inner)[1]:
                entries[key] = inner if entry is _NOTHING else entry
            elif is_by_position:
                given.clear()  # The items after a gap must not take its place.
                break
        entries.update((key, extra[0].node) for (key,), extra in given.items())
        if not parts and not entries:
            return _NOTHING
        if is_by_position:
            return (tuple if isinstance(spec, tuple) else list)(entries.values())
        return entries


def _children(part: _Part) -> list[_Part]:
    kind = kind_of(part.node)
    keys, children, _ = kind.split(part.node) if kind else ((), (), None)
    return [_Part(child, part.source + plain([key])) for key, child in zip(keys, children)]
