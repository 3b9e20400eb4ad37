"""The full check of paired leaves: their faults, and assertion ops for what a trace leaves open."""

from __future__ import annotations

import collections
from collections.abc import Container, Iterable, Mapping

import numpy as np

from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Dense, Path, Tensor
from tfspecs.checks import _assertions, _elements
from tfspecs.checks._fit import FORM, RANK, SHAPE, SIZE, Outer, judge
from tfspecs.checks._leaf_hints import leaf_fault
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import Fault, Report
from tfspecs.checks._restricted import RestrictedLeaf
from tfspecs.nest._paths import show_path
from tfspecs.specs._any_spec import own_choices
from tfspecs.specs._describe import ANYTHING, describe


class Examination:
    """Judges paired leaves. Where a pair's spec is None, only the outer dims are checked."""

    def __init__(
        self,
        items: Iterable[Pair | Fault],
        outer: Outer,
        bounds: bool = False,
        masks: Mapping[Path, object] | None = None,
    ) -> None:
        self._items = list(items)
        self.pairs = [item for item in self._items if isinstance(item, Pair)]
        self._values = [describe(pair.value) for pair in self.pairs]
        self._specs = [ANYTHING if p.spec is None else describe(p.spec) for p in self.pairs]
        self.verdict = judge(self._values, self._specs, outer)
        #: The elements of each leaf whose bounds are to be checked, by its index.
        self._bounded: dict[int, _elements.Elements] = {}
        #: The leaves that a mask restricts or that must be one-hot, by their indexes.
        self._restricted: dict[int, RestrictedLeaf] = {}
        if bounds or masks:
            self._find_restricted(masks or {}, bounds)
        if bounds:
            unfit = {index for index, problem in self.verdict.problems if problem in (FORM, SHAPE)}
            for index, parts in enumerate(zip(self.pairs, self._values, self._specs)):
                if index not in unfit and _elements.has_bounds_to_check(*parts):
                    self._bounded[index] = _elements.elements(parts[0].value)

    def _find_restricted(self, masks: Mapping[Path, object], bounds: bool) -> None:
        unpaired = masks and masks.keys() - {pair.path for pair in self.pairs}
        if unpaired and len(self.pairs) == len(self._items):
            where = min(map(show_path, unpaired))
            raise TypeError(f"{where}: with a mask, a LazyStack takes one nest for each member")
        faulty = {index for index, _ in self.verdict.problems}
        for index, pair in enumerate(self.pairs):
            is_restricted = (masks and pair.path in masks) or (bounds and own_choices(pair.spec))
            if is_restricted and not (index in faulty or _elements.stands_for_a_value(pair.value)):
                self._restricted[index] = RestrictedLeaf(pair, masks.get(pair.path))

    def report(self, num_leaves: int, ignore: Container[str] = ()) -> Report:
        """The faults that are certain, less the problems in `ignore`."""
        faults, outer = collections.defaultdict(list), self.verdict.outer
        example, swapped = self._path_with_outer_dims(), self._swapped_leaves()
        for index, problem in self.verdict.problems:
            if problem not in ignore:
                path, raw, _ = self.pairs[index]
                value, spec = self._values[index], self._specs[index]
                other = example if problem == SIZE else swapped.get(index)
                faults[index].append(leaf_fault(problem, path, raw, value, spec, outer, other))
        for index, array in self._bounded.items():
            if isinstance(array, np.ndarray):
                fault = _elements.bounds_fault(self.pairs[index], array)
                faults[index] += [fault] if fault else []
        for index, leaf in self._restricted.items():
            if leaf.is_known and (fault := leaf.fault()) and not faults[index]:
                faults[index].append(fault)
        ordered: list[Fault] = []
        indexes = iter(range(len(self.pairs)))
        for item in self._items:
            ordered += faults.get(next(indexes), ()) if isinstance(item, Pair) else [item]
        return Report(ordered, num_leaves, outer)

    def _path_with_outer_dims(self) -> Path | None:
        """A leaf that has the outer dims that every leaf must have."""
        faulty, outer = {index for index, _ in self.verdict.problems}, self.verdict.outer or ()
        for index, value in enumerate(self._values):
            if index not in faulty and (value.shape or ())[: len(outer)] == outer:
                return self.pairs[index].path
        return None

    def _swapped_leaves(self) -> dict[int, Path]:
        """For two misshapen leaves that would each fit the other's spec, the other's path."""
        rank = len(self.verdict.outer or ())
        shapes = {
            index: ((self._values[index].shape or ())[rank:], self._specs[index].shape or ())
            for index, problem in self.verdict.problems
            if problem in (SHAPE, RANK)
        }
        owners = {pair: index for index, pair in shapes.items()}
        return {
            index: self.pairs[owners[wanted, found]].path
            for index, (found, wanted) in shapes.items()
            if found != wanted and (wanted, found) in owners
        }

    def _bounds_masks(self) -> list[tuple[Pair, Tensor, _elements.Elements]]:
        """Each leaf whose bounds only a run can check, its tensor, and which elements pass."""
        return [
            (self.pairs[index], array, _elements.within(array, self.pairs[index].spec))
            for index, array in self._bounded.items()
            if not isinstance(array, np.ndarray)
        ]

    def _left_to_the_run(self) -> list[RestrictedLeaf]:
        return [leaf for leaf in self._restricted.values() if not leaf.is_known]

    def element_conditions(self) -> list[Dense]:
        """The conditions on the elements that the trace does not know, as scalar tensors."""
        conditions = [tf.reduce_all(mask) for *_, mask in self._bounds_masks()]
        return conditions + [c for leaf in self._left_to_the_run() for c in leaf.conditions()]

    def shape_tests(self) -> list[_assertions.ShapeTest]:
        """The conditions on the dims that the trace does not know."""
        if self.verdict.is_settled or not self.pairs:
            return []
        paths, tensors, _ = zip(*self.pairs)
        return _assertions.shape_tests(
            paths, tensors, self._values, self._specs, self.verdict.outer
        )

    def assertions(self) -> list[object]:
        """Ops that check what the trace cannot. Call this only if the report has no fault."""
        assertions = [test.as_assertion() for test in self.shape_tests()]
        if not any(map(is_tensor, self._bounded.values())) and not self._left_to_the_run():
            return assertions
        with tf.control_dependencies(assertions):
            for pair, array, mask in self._bounds_masks():
                bounds = _elements.show_bounds(pair.spec)
                message = f"{show_path(pair.path)} is out of bounds: expected values in {bounds}"
                assertions.append(_assertions.element_assertion(mask, array, message))
        with tf.control_dependencies(assertions):
            assertions += [op for leaf in self._left_to_the_run() for op in leaf.assertions()]
        return assertions
