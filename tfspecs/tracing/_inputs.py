"""Checking the arguments that have specs, and giving them the outer dims that the body wants."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Operand, Shape, Size
from tfspecs.checks import SpecError
from tfspecs.checks._checker import SpecChecker, checker_for
from tfspecs.checks._float64 import with_python_floats
from tfspecs.nest import structure
from tfspecs.nest._structure import without_wrappers
from tfspecs.ops._operands import require_same_outer_dims
from tfspecs.ops._reshape import with_outer_sizes
from tfspecs.ops._tile_and_pad import tile_leaf
from tfspecs.specs._describe import DENSE, Leaf
from tfspecs.specs._outer_axes import add_axis

#: Leaves, by their indexes in flatten order.
Places = tuple[int, ...]


class Checked(NamedTuple):
    """Arguments that fit their specs."""

    leaves: list[Operand]
    outer: Shape
    unbatched: Places  # The leaves that the body gets without outer dims.


class Argument(NamedTuple):
    """An argument that has a spec."""

    name: str
    spec: Nest
    checker: SpecChecker
    places: Places
    is_shared: bool
    is_scalar: bool  # Whether all its leaves are.
    takes_floats: bool  # Whether a Python float fits some leaf.


@unconverted
class Inputs:
    """The specs of a function's arguments.

    Attributes:
        checker: for all of them as one nest.
        rank: the number of outer dims that the body wants.
        shared: the leaves that never have outer dims.
    """

    def __init__(
        self, names: Sequence[str], specs: Sequence[Nest], shared: Collection[str], rank: int
    ) -> None:
        # With one argument, paths start inside it. With more, they start with its name.
        self._names = None if len(names) == 1 else names
        self.checker, self.rank = checker_for(self.as_nest(specs)), rank
        self.arguments = [
            self._argument(name, spec, name in shared or not rank)
            for name, spec in zip(names, specs)
        ]
        self.shared = places_of([argument for argument in self.arguments if argument.is_shared])

    def _argument(self, name: str, spec: Nest, is_shared: bool) -> Argument:
        paths = self.checker.structure.paths
        places = tuple(i for i, path in enumerate(paths) if not self._names or path[0] == name)
        checker = checker_for({name: spec} if self._names else spec)
        scalars = [leaf for leaf in checker.described if leaf.shape == () and leaf.form == DENSE]
        is_scalar, takes_floats = len(scalars) == len(places), any(map(_takes_floats, scalars))
        return Argument(name, spec, checker, places, is_shared, is_scalar, takes_floats)

    def pack(self, leaves: Sequence[object]) -> Nest:
        return without_wrappers(self.checker.structure).pack(leaves)

    def as_nest(self, arguments: Sequence[Nest]) -> Nest:
        return arguments[0] if self._names is None else dict(zip(self._names, arguments))

    def as_arguments(self, nest: Nest) -> list[Nest]:
        return [nest] if self._names is None else [nest[name] for name in self._names]

    def split(self, unbatched: Places) -> tuple[list[Argument], list[Argument]]:
        """Of the arguments that have leaves and are not shared: those in `unbatched`, and not."""
        free = [a for a in self.arguments if a.places and not a.is_shared]
        return (
            [argument for argument in free if argument.places[0] in unbatched],
            [argument for argument in free if argument.places[0] not in unbatched],
        )

    def check(self, values: Sequence[Nest]) -> Checked:
        """The arguments' leaves without extra keys, or a SpecError."""
        if self._names is None:
            argument, value = self.arguments[0], values[0]
            value = with_python_floats(value) if argument.takes_floats else value
            return Checked(*_check(argument.checker, value, argument.is_shared), self.shared)
        given: dict[str, Nest] = {}
        leaves: dict[int, Operand] = {}
        outers: dict[str, Shape | None] = {}  # Of the arguments that are batched or refused.
        unbatched: list[int] = []
        errors: list[SpecError] = []
        for (name, _, checker, places, is_shared, _, takes_floats), value in zip(
            self.arguments, values
        ):
            given[name] = value = with_python_floats(value) if takes_floats else value
            try:
                found, outer, _ = checker.validate({name: value}, () if is_shared else None, True)
            except SpecError as error:
                if is_shared:
                    raise
                errors.append(error)
                outers[name] = None
                continue
            leaves.update(zip(places, found))
            if outer == ():
                unbatched += places
            elif found:
                outers[name] = outer
        if errors and errors[0].report.outer_dims == () and any(outers.values()):
            raise errors[0]  # Checked with the others, it would also be blamed for its outer dims.
        outer, *different = set(outers.values()) or [()]
        if different or outer is None or None in outer:
            together = [argument for argument in self.arguments if argument.name in outers]
            checker = checker_for({argument.name: argument.spec for argument in together})
            found, outer = _check(checker, {name: given[name] for name in outers}, False)
            leaves.update(zip(places_of(together), found))
        in_order = [leaves[index] for index in range(len(leaves))]
        return Checked(in_order, outer, tuple(sorted(unbatched)) if outer else self.shared)

    def for_body(self, checked: Checked) -> tuple[list[Operand], list[Size]]:
        """The leaves with `rank` outer dims, and the sizes of the dims merged into the first."""
        leaves, outer, unbatched = checked
        missing = self.rank - len(outer)
        if missing > 0:
            leaves = self.checker.with_typed_scalars(leaves)
            for _ in range(missing):
                leaves = [x if i in unbatched else add_axis(x) for i, x in enumerate(leaves)]
        if missing >= 0:
            return leaves, []
        leaves, (batch, sizes) = list(leaves), self._batch(checked, 1 - missing)
        for index, leaf in batch.items():
            leaves[index] = with_outer_sizes(leaf, len(sizes), [math.prod(sizes)])
        return leaves, sizes

    def with_copies(self, checked: Checked, kept: Places) -> Checked:
        """For a saved graph that takes only `kept` unbatched: a copy of the others for each row."""
        if not checked.outer or checked.unbatched == kept:
            return checked._replace(unbatched=kept)
        leaves = self.checker.with_typed_scalars(checked.leaves)
        sizes = self._batch(checked, len(checked.outer))[1]
        for index in {*checked.unbatched} - {*kept}:
            rows = tile_leaf(add_axis(leaves[index]), math.prod(sizes), 1)
            leaves[index] = with_outer_sizes(rows, 1, sizes) if len(sizes) > 1 else rows
        return Checked(leaves, checked.outer, kept)

    def _batch(self, checked: Checked, rank: int) -> tuple[dict[int, Operand], list[Size]]:
        """The batched leaves by their indexes, and the sizes of their first `rank` dims."""
        places = [i for i in range(len(checked.leaves)) if i not in checked.unbatched]
        named = self.checker.structure
        if checked.unbatched:
            named = structure({a.name: a.spec for a in self.split(checked.unbatched)[1]})
        batch, sizes = require_same_outer_dims(named, [checked.leaves[i] for i in places], rank)
        return dict(zip(places, batch)), sizes


def places_of(arguments: Sequence[Argument]) -> Places:
    return tuple(sorted(index for argument in arguments for index in argument.places))


def _takes_floats(leaf: Leaf) -> bool:
    return leaf.dtype is not None and (leaf.dtype.is_floating or leaf.dtype.is_complex)


def _check(checker: SpecChecker, values: Nest, is_shared: bool) -> tuple[list[Operand], Shape]:
    leaves, outer, _ = checker.validate(values, () if is_shared else None, allow_extra=True)
    if outer is None and leaves:  # No leaf shows its rank.
        leaves, outer, _ = checker.validate(values, 1, allow_extra=True)
    return leaves, outer or ()
