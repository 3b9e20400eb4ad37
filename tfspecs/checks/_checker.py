"""`SpecChecker`: a nest of specs, prepared for checking many values.

It remembers the verdict of `judge` on each combination of shapes and dtypes, and has no rule of
its own. Values that are not known to fit get a full `Examination`.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import ARRAY_TYPES, classes, private, unconverted, when_loaded
from tfspecs._types import Nest, Shape
from tfspecs.checks import _assertions
from tfspecs.checks._cast import Caster, CastPolicy
from tfspecs.checks._examination import Examination
from tfspecs.checks._fit import Outer, Verdict, judge
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import Fault, report_error
from tfspecs.nest import Structure, prune_extra_keys
from tfspecs.nest._errors import with_path
from tfspecs.nest._structure import are_alike, flatten_with_structure, is_cached, without_wrappers
from tfspecs.specs._any_spec import is_spec, not_a_spec
from tfspecs.specs._describe import describe
from tfspecs.specs._masks import masks_by_path
from tfspecs.specs._values import as_plain, is_python_scalar

_MAX_CHECKERS = 256
_MAX_VERDICTS = 64
_EXACT = CastPolicy.EXACT
#: For each class of leaf, a function that gives a key for a leaf's shape and dtype.
_SIGNATURES: dict[type, Callable[[Any], Hashable]] = dict.fromkeys(
    ARRAY_TYPES, operator.attrgetter("shape", "dtype")
)


def _add_tensorflow_signatures() -> None:
    _SIGNATURES[classes.EagerTensor] = private.eager_signature
    _SIGNATURES[classes.TensorSpec] = _SIGNATURES[classes.BoundedTensorSpec] = describe


when_loaded(_add_tensorflow_signatures)


def _signature(leaves: Sequence[object], outer: Outer) -> tuple[Hashable, ...] | None:
    """All that a verdict depends on, or None if some leaf is of a class that has no signature."""
    try:
        return (outer, *[_SIGNATURES[type(leaf)](leaf) for leaf in leaves])
    except KeyError:
        return None


class Validated(NamedTuple):
    """Values that passed. In a graph, the leaves wait for the assertions."""

    leaves: list[Any]
    outer: Shape | None
    assertions: list[object]


@unconverted
class SpecChecker:
    """A snapshot of a nest of specs. Tensors and arrays may stand in for specs."""

    def __init__(self, structure: Structure, specs: list[Any]) -> None:
        self.structure = structure
        self.specs = specs
        self.described = list(map(describe, specs))
        self.holds_only_specs = all(map(is_spec, specs))
        self.has_ranks = all(leaf.shape is not None for leaf in self.described)
        self._verdicts: dict[Hashable, Verdict] = {}
        #: The outer dims for each signature of leaves that fit and can be used as they are.
        self._ready: dict[Hashable, Shape | None] = {}
        for index, leaf in enumerate(self.described):
            if leaf.form is None or leaf.scalar is not None:
                raise not_a_spec(structure.paths[index], specs[index])
            if leaf.dtype is None:
                message = f"no spec can have the dtype {specs[index].dtype}"
                raise with_path(structure.paths[index], TypeError(message))

    @functools.cached_property
    def nest(self) -> Nest:
        return without_wrappers(self.structure).pack(self.specs)

    def verdict(self, leaves: Sequence[object], outer: Outer) -> Verdict:
        key = _signature(leaves, outer)
        if key is None:
            return self._judge(leaves, outer)
        verdict = self._verdicts.get(key)
        if verdict is None:
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts.clear()
            verdict = self._verdicts[key] = self._judge(leaves, outer)
        return verdict

    def _judge(self, leaves: Sequence[object], outer: Outer) -> Verdict:
        return judge(list(map(describe, leaves)), self.described, outer)

    def with_typed_scalars(self, leaves: Sequence[object]) -> list[Any]:
        """The leaves, with each Python scalar as an array of its spec's dtype."""
        return [
            np.array(leaf, spec.dtype.as_numpy_dtype)
            if is_python_scalar(leaf) and spec.dtype
            else leaf
            for leaf, spec in zip(leaves, self.described)
        ]

    def _mapping_for_stack(self, items: list[Pair | Fault]) -> Fault | None:
        """The fault for a mapping where the spec has a LazyStack: their leaves are not the same."""
        for path, item in zip(self.structure.paths, items):
            if path != item.path:
                hint = "it can be compared with a stack, but not become one: give a nest a member"
                return Fault(item.path, "container", "a LazyStack", "a mapping", hint)
        return None

    def examine(
        self, values: Nest, outer: Outer, allow_extra: bool, bounds: bool, mask: Nest = None
    ) -> Examination:
        masks = masks_by_path(mask, self.nest)
        return Examination(pair_up(values, self.nest, allow_extra), outer, bounds, masks)

    def validate(
        self,
        values: Nest,
        outer: Outer,
        allow_extra: bool = False,
        *,
        bounds: bool = False,
        cast: CastPolicy = CastPolicy.EXACT,
        allow_mapping_for_stack: bool = False,
        mask: Nest = None,
    ) -> Validated:
        """The leaves in the specs' order, or a SpecError.

        Args:
            outer: the outer dims, their number, or None for any that the leaves agree on.
            allow_extra: drop what `prune_extra_keys` would drop.
            bounds: also compare the elements with their specs' bounds.
            cast: which casts are allowed.
            allow_mapping_for_stack: accept a mapping where the spec has a LazyStack. The leaves
                then do not match the specs one to one, so the caller must not use them.
            mask: which values the discrete leaves may have, as `sample` takes it.
        """
        structure, leaves = flatten_with_structure(values)
        is_like = are_alike(self.structure, structure)
        if allow_extra and not is_like:
            structure, leaves = flatten_with_structure(prune_extra_keys(self.nest, values))
            is_like = are_alike(self.structure, structure)
        if is_like and not bounds and mask is None:
            key = _signature(leaves, outer)
            if key in self._ready:
                return Validated(leaves, self._ready[key], [])
            verdict = self.verdict(leaves, outer)
            if verdict.is_settled:
                plain = list(
                    map(as_plain, leaves if cast is _EXACT else self.with_typed_scalars(leaves))
                )
                if key is not None and all(map(operator.is_, plain, leaves)):
                    if len(self._ready) >= _MAX_VERDICTS:
                        self._ready.clear()
                    self._ready[key] = verdict.outer
                return Validated(plain, verdict.outer, [])
        items = pair_up(values, self.nest, allow_extra)
        caster = Caster(cast)
        if cast is not _EXACT:
            items = (caster(item) if isinstance(item, Pair) else item for item in items)
        return self.validate_pairs(items, outer, bounds, caster, allow_mapping_for_stack, mask)

    def validate_pairs(
        self,
        items: Iterable[Pair | Fault],
        outer: Outer,
        bounds: bool,
        caster: Caster,
        allow_mapping_for_stack: bool = False,
        mask: Nest = None,
    ) -> Validated:
        """`validate` for the result of `pair_up`, whose leaves `caster` may have cast."""
        items = list(items)
        if not allow_mapping_for_stack and all(isinstance(item, Pair) for item in items):
            fault = self._mapping_for_stack(items)
            items = items if fault is None else [fault]
        masks = None if mask is None else masks_by_path(mask, self.nest)
        examination = Examination(items, outer, bounds, masks)
        report = examination.report(len(self.specs))
        if not report.ok:
            raise report_error(dataclasses.replace(report, faults=caster.reworded(report.faults)))
        assertions = examination.assertions() + caster.assertions
        leaves = [as_plain(pair.value) for pair in examination.pairs]
        leaves = _assertions.after_assertions(assertions, leaves)
        return Validated(leaves, examination.verdict.outer, assertions)


_checkers: dict[tuple[int, ...], SpecChecker] = {}


def checker_for(specs: Nest, *, allow_values: bool = False) -> SpecChecker:
    """The checker for a nest of specs. With `allow_values`, values may stand in for specs."""
    structure, leaves = flatten_with_structure(specs)
    # Specs never change, and a checker keeps its own alive, so their ids identify them.
    key = (id(structure), *map(id, leaves))
    checker = _checkers.get(key)
    if checker is None:
        checker = SpecChecker(structure, leaves)
        if not checker.holds_only_specs and not allow_values:
            index = next(i for i, leaf in enumerate(leaves) if not is_spec(leaf))
            raise not_a_spec(structure.paths[index], leaves[index])
        if checker.holds_only_specs and is_cached(structure):
            if len(_checkers) >= _MAX_CHECKERS:
                _checkers.clear()
            _checkers[key] = checker
    return checker
