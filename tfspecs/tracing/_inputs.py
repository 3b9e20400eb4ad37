"""Checking the arguments that have specs, and giving them the one batch axis that a trace takes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Operand, Shape, Size
from tfspecs.checks import SpecError
from tfspecs.checks._interface import SpecChecker, checker_for
from tfspecs.nest import structure
from tfspecs.nest._interface import without_wrappers
from tfspecs.ops._interface import require_same_outer_dims, tile_leaf, with_outer_sizes
from tfspecs.specs._interface import DENSE, add_axis

#: Leaves, by their indexes in flatten order.
Places = tuple[int, ...]


class Checked(NamedTuple):
    """Arguments that fit their specs."""

    leaves: list[Operand]
    outer: Shape
    shared: Places = ()  # The leaves of the arguments that are unbatched beside a batch.


@unconverted
class Inputs:
    """The specs of a function's arguments.

    Attributes:
        checker: for all of them as one nest.
        scalar_arguments: the leaves of each argument that has only scalars.
    """

    def __init__(self, names: Sequence[str], specs: Sequence[Nest]) -> None:
        # With one argument, paths start inside it. With more, they start with its name.
        self._names = None if len(names) == 1 else names
        self.checker = checker_for(self.as_nest(specs))
        self._specs = dict(zip(names, specs))
        self._checkers = {name: checker_for({name: spec}) for name, spec in zip(names, specs)}
        self._places: dict[str, Places] = {}
        if self._names is not None:
            paths = self.checker.structure.paths
            for name in names:
                self._places[name] = tuple(i for i, path in enumerate(paths) if path[0] == name)
        self.scalar_arguments = [
            places for places in self._places.values() if places and self._are_scalars(places)
        ]
        self._has_seen_shared = False

    def _are_scalars(self, places: Places) -> bool:
        leaves = [self.checker.described[index] for index in places]
        return all(leaf.shape == () and leaf.form == DENSE for leaf in leaves)

    def pack(self, leaves: Sequence[object]) -> Nest:
        return without_wrappers(self.checker.structure).pack(leaves)

    def as_nest(self, arguments: Sequence[Nest]) -> Nest:
        return arguments[0] if self._names is None else dict(zip(self._names, arguments))

    def as_arguments(self, nest: Nest) -> list[Nest]:
        return [nest] if self._names is None else [nest[name] for name in self._names]

    def check(self, arguments: Sequence[Nest]) -> Checked:
        """The arguments' leaves without extra keys, or a SpecError."""
        values = self.as_nest(arguments)
        # An error is slow to build, so start with the way that a call has needed before.
        if self._has_seen_shared and (checked := self._check_apart(values)) is not None:
            return checked
        try:
            return _check(self.checker, values)
        except SpecError:
            if self._names is None or (checked := self._check_apart(values)) is None:
                raise
        self._has_seen_shared = True
        return checked

    def _check_apart(self, values: dict[str, Nest]) -> Checked | None:
        """Checks a call with batched and unbatched arguments. For any other call it gives None."""
        leaves: dict[int, Operand] = {}
        shared: list[int] = []
        batched: dict[str, Shape | None] = {}
        refused: list[SpecError] = []
        for name, checker in self._checkers.items():
            try:
                found, outer, _ = checker.validate({name: values[name]}, None, allow_extra=True)
            except SpecError as error:
                refused.append(error)
                batched[name] = None
                continue
            leaves.update(zip(self._places[name], found))
            if outer == ():
                shared += self._places[name]
            elif found:
                batched[name] = outer
        if len(refused) == 1 and refused[0].report.outer_dims == () and any(batched.values()):
            # Checked with the others, it would also be blamed for having no batch.
            raise refused[0]
        if not shared or not batched:
            return None
        outer, *different = set(batched.values())
        if different or outer is None or None in outer:
            together = checker_for({name: self._specs[name] for name in batched})
            try:
                found, outer, _ = _check(together, {name: values[name] for name in batched})
            except SpecError as error:
                if error.report.outer_dims:
                    raise
                return None
            leaves.update(zip(sorted(i for name in batched for i in self._places[name]), found))
        return Checked([leaves[i] for i in range(len(leaves))], outer, tuple(shared))

    def layouts(self, checked: Checked) -> list[Places]:
        """The sets of leaves that a trace may take as scalars for this call, the best first."""
        if checked.outer:
            places = [p for p in self.scalar_arguments if p[0] in checked.shared]
            return [joined(places), ()] if places else [()]
        places = [p for p in self.scalar_arguments if p != next(iter(self._places.values()))]
        leaves_a_batch = 0 < len(joined(places)) < len(checked.leaves)
        return [(), joined(places)] if leaves_a_batch else [()]

    def as_batch(self, checked: Checked, scalars: Places) -> tuple[list[Operand], Sequence[Size]]:
        """The leaves, with one outer dim on all but `scalars`, and the call's outer sizes."""
        leaves, outer, shared = checked
        if len(outer) == 1 and not shared:
            return leaves, ()
        leaves = self.checker.with_typed_scalars(leaves)
        if not outer:
            return [x if i in scalars else add_axis(x) for i, x in enumerate(leaves)], ()
        if len(outer) == 1 and len(shared) == len(scalars):
            return leaves, ()
        places = [index for index in range(len(leaves)) if index not in shared]
        named = self.checker.structure
        if shared:
            names = [name for name, own in self._places.items() if own and own[0] not in shared]
            named = structure({name: self._specs[name] for name in names})
        batch, sizes = require_same_outer_dims(named, [leaves[i] for i in places], len(outer))
        rows = math.prod(sizes)
        for index, leaf in zip(places, batch):
            leaves[index] = leaf if len(outer) == 1 else with_outer_sizes(leaf, len(outer), [rows])
        for index in shared:
            if index not in scalars:
                leaves[index] = repeated(leaves[index], rows)
        return leaves, sizes


def repeated(leaf: Operand, rows: Size) -> Operand:
    """A batch in which each row is `leaf`."""
    return tile_leaf(add_axis(leaf), rows, 1)


def joined(groups: Sequence[Places]) -> Places:
    return tuple(sorted(index for group in groups for index in group))


def _check(checker: SpecChecker, values: Nest) -> Checked:
    leaves, outer, _ = checker.validate(values, None, allow_extra=True)
    if outer is None:  # No leaf shows its rank.
        leaves, outer, _ = checker.validate(values, 1, allow_extra=True)
    return Checked(leaves, outer or ())
