"""What converts the values of a space to arrays of its specs, and back.

`encode` leaves an array that does not fit as it is, so that one check can report them all.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from tfspecs._types import Array, Nest, Path, Spec
from tfspecs.checks import Fault, Report, SpecError, conform
from tfspecs.checks._checker import checker_for
from tfspecs.checks._report import report_error
from tfspecs.convert import _rows
from tfspecs.convert._inbound import as_specs
from tfspecs.convert._writing import array_dtype, dense_shape
from tfspecs.nest import flatten, flatten_up_to
from tfspecs.nest._paths import shorten
from tfspecs.nest._structure import are_alike, flatten_with_structure
from tfspecs.specs import ArraySpec
from tfspecs.specs._any_spec import map_specs


def misfit(path: Path, expected: str, found: str, hint: str) -> Exception:
    return report_error(Report([Fault(path, "container", expected, found, hint)], 1))


def shown(value: object) -> str:
    return shorten(" ".join(repr(value).split()), 60)


def is_listing(value: object) -> bool:
    """Whether it lists values: a list, a tuple without fields, or an array with a dim."""
    if isinstance(value, (tuple, list)):
        return not hasattr(value, "_fields")
    return getattr(value, "ndim", 0) > 0


class Codec:
    """The base class changes no value.

    Attributes:
        specs: `ArraySpec`s without bounds.
        is_plain: a value that fits the specs is its own encoding, and a batch of values is arrays.
    """

    is_plain = False

    def __init__(self, space: object) -> None:
        self.space = space
        self.specs = map_specs(_unbounded, as_specs(space))
        self.leaf_specs: list[ArraySpec] = flatten(self.specs)
        self._dtypes = [spec.dtype for spec in self.leaf_specs]
        self._checker = checker_for(self.specs)
        self.pack = self._checker.structure.pack

    def encode(self, value: Nest, path: Path) -> Nest:
        """A value of the space in the containers and dtypes of the specs."""
        return value

    def tidy(self, arrays: Nest) -> Nest:
        """What is encoded already, in the containers and dtypes of the specs."""
        return arrays

    def decode(self, arrays: Nest, path: Path) -> Nest:
        """Arrays that fit the specs, in the types that the space's own `sample` gives."""
        return arrays

    def leaf_spaces(self) -> list[object]:
        """For each spec in flatten order, the innermost space that it comes from."""
        return [source.space for source in flatten(self.sources())]

    def sources(self) -> Nest:
        """`leaf_spaces` in the structure of the specs."""
        return self.pack([Source(self.space)] * len(self.leaf_specs))

    def encoded_leaves(self, value: Nest, path: Path = ()) -> list[Array]:
        """New arrays for a value of the space, or a SpecError."""
        leaves = self._fitting(value) if self.is_plain else None
        return self._checked(self.encode(value, path), path) if leaves is None else leaves

    def tidy_leaves(self, arrays: Nest) -> list[Array]:
        """New arrays for what is encoded already, or a SpecError."""
        leaves = self._fitting(arrays)
        return self._checked(self.tidy(arrays), ()) if leaves is None else leaves

    def _fitting(self, arrays: Nest) -> list[Array] | None:
        structure, leaves = flatten_with_structure(arrays)
        checker = self._checker
        if are_alike(checker.structure, structure) and checker.verdict(leaves, 0).is_settled:
            # These are copies, because either side may write over an array that it has handed on.
            return list(map(np.array, leaves, self._dtypes))
        return None

    def _checked(self, arrays: Nest, path: Path) -> list[Array]:
        if (leaves := self._fitting(arrays)) is not None:
            return leaves
        try:
            return list(map(np.array, flatten(conform(arrays, self.specs, 0)), self._dtypes))
        except SpecError as error:
            faults = [dataclasses.replace(f, path=(*path, *f.path)) for f in error.report.faults]
            raise report_error(dataclasses.replace(error.report, faults=faults)) from None

    def encode_items(self, items: Sequence[object], path: Path) -> Nest:
        """The columns for a list of values."""
        rows = [self.encoded_leaves(item, (*path, index)) for index, item in enumerate(items)]
        return self.pack(
            [_rows.join([row[i] for row in rows], spec) for i, spec in enumerate(self.leaf_specs)]
        )

    def decode_items(self, columns: Nest, path: Path) -> tuple[object, ...]:
        try:
            leaves = list(map(_rows.separate, flatten_up_to(self.specs, columns)))
        except ValueError as error:
            hint = "the lengths must add up to the number of values"
            raise misfit(path, "a length for each item", str(error), hint) from None
        rows = enumerate(zip(*leaves))
        return tuple(self.decode(self.pack(list(row)), (*path, index)) for index, row in rows)

    def encode_stacked(self, values: Nest, path: Path) -> Nest:
        """The columns for values that Gymnasium has stacked: it lists all but numbers."""
        if not is_listing(values):
            hint = "give a tuple, which may be empty"
            raise misfit(path, "a sequence of values", shown(values), hint)
        return self.encode_items(values, path)

    def decode_stacked(self, columns: Nest, path: Path) -> Nest:
        return self.decode_items(columns, path)


class Source:
    """Holds a space as a leaf, though the space may be a container."""

    def __init__(self, space: object) -> None:
        self.space = space


def _unbounded(spec: Spec) -> ArraySpec:
    return ArraySpec(dense_shape(spec, "an array", allow_unknown=True), array_dtype(spec).numpy)
