"""Specs made ready for many checks.

The fast path holds no rule of its own. It remembers the general path's verdict on each
combination of shapes and dtypes, and hands over to it for anything but "all fine".
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from tfspecs import _tf
from tfspecs.checks import _runtime
from tfspecs.checks._cast import Caster, CastPolicy
from tfspecs.checks._examine import Examination
from tfspecs.checks._fit import Outer, Verdict, judge
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import Fault, failure
from tfspecs.nest import Structure, prune_extra_keys
from tfspecs.nest._structure import scan
from tfspecs.specs._leaves import (
    Shape,
    as_operand_type,
    at_path,
    describe,
    is_python_scalar,
    is_spec,
    not_a_spec,
)

_MAX_GATES = 256
_MAX_VERDICTS = 64
_SIGNATURES: dict[Any, Any] = {
    **dict.fromkeys(_tf.ARRAY_TYPES, operator.attrgetter("shape", "dtype")),
    _tf.EagerTensor: _tf.eager_signature,
    **dict.fromkeys([_tf.tf.TensorSpec, _tf.BoundedTensorSpec], describe),
}


def _signature(leaves: list[Any], outer: Outer) -> tuple[Any, ...] | None:
    """All that a verdict depends on, or None if some leaf is of a class that has no signature."""
    try:
        return (outer, *[_SIGNATURES[type(leaf)](leaf) for leaf in leaves])
    except KeyError:
        return None


class Admitted(NamedTuple):
    """Values that passed. In a graph, the leaves wait for the assertions."""

    leaves: list[Any]
    outer: Shape | None
    assertions: list[Any]


@_tf.unconverted
class Gate:
    """A snapshot of a nest of specs. Tensors and arrays may stand in for specs."""

    def __init__(self, structure: Structure, specs: list[Any]) -> None:
        self.structure = structure
        self.specs = specs
        self.described = list(map(describe, specs))
        self.holds_only_specs = all(map(is_spec, specs))
        self.has_ranks = all(leaf.shape is not None for leaf in self.described)
        self._verdicts: dict[Any, Verdict] = {}
        #: The outer dims for each signature of leaves that fit and can be used as they are.
        self._ready: dict[Any, Shape | None] = {}
        for index, leaf in enumerate(self.described):
            if leaf.form is None or leaf.scalar is not None:
                raise not_a_spec(structure.paths[index], specs[index])
            if leaf.dtype is None:
                message = f"TensorFlow has no dtype for {specs[index].dtype}"
                raise at_path(structure.paths[index], TypeError(message))

    @functools.cached_property
    def nest(self) -> Any:
        return self.structure._plain.pack(self.specs)

    def verdict(self, leaves: list[Any], outer: Outer) -> Verdict:
        key = _signature(leaves, outer)
        if key is None:
            return self._judge(leaves, outer)
        verdict = self._verdicts.get(key)
        if verdict is None:
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts.clear()
            verdict = self._verdicts[key] = self._judge(leaves, outer)
        return verdict

    def _judge(self, leaves: list[Any], outer: Outer) -> Verdict:
        return judge(list(map(describe, leaves)), self.described, outer)

    def typed(self, leaves: list[Any]) -> list[Any]:
        """The leaves, with each Python scalar as an array of its spec's dtype."""
        return [
            np.array(leaf, spec.dtype.as_numpy_dtype) if is_python_scalar(leaf) else leaf
            for leaf, spec in zip(leaves, self.described)
        ]

    def _aligned(self, pairs: list[Pair]) -> list[Any]:
        """The pairs, unless a mapping stood for a LazyStack, which gives other leaves."""
        for path, pair in zip(self.structure.paths, pairs):
            if path != pair.path:
                hint = "it can be compared with a stack, but not become one: give a nest a member"
                return [Fault(pair.path, "container", "a LazyStack", "a mapping", hint)]
        return pairs

    def examine(self, values: Any, outer: Outer, allow_extra: bool, bounds: bool) -> Examination:
        return Examination(pair_up(values, self.nest, allow_extra), outer, bounds)

    def admit(
        self,
        values: Any,
        outer: Outer,
        allow_extra: bool = False,
        *,
        bounds: bool = False,
        cast: bool = False,
        only_checks: bool = False,
    ) -> Admitted:
        """The leaves in the specs' order, or a SpecError.

        `cast` allows lossless casts. `only_checks` says that the leaves will not be used.
        """
        found, leaves = scan(values)
        is_like = self.structure._is_like(found)
        if allow_extra and not is_like:
            found, leaves = scan(prune_extra_keys(self.nest, values))
            is_like = self.structure._is_like(found)
        if is_like and not bounds:
            key = _signature(leaves, outer)
            if key in self._ready:
                return Admitted(leaves, self._ready[key], [])
            verdict = self.verdict(leaves, outer)
            if verdict.is_settled:
                plain = list(map(as_operand_type, self.typed(leaves) if cast else leaves))
                if key is not None and all(map(operator.is_, plain, leaves)):
                    if len(self._ready) >= _MAX_VERDICTS:
                        self._ready.clear()
                    self._ready[key] = verdict.outer
                return Admitted(plain, verdict.outer, [])
        items = pair_up(values, self.nest, allow_extra)
        caster = Caster(CastPolicy.LOSSLESS)
        if cast:
            items = (caster(item) if isinstance(item, Pair) else item for item in items)
        return self.admit_slowly(items, outer, bounds, caster, only_checks)

    def admit_slowly(
        self, items: Any, outer: Outer, bounds: bool, caster: Caster, only_checks: bool = False
    ) -> Admitted:
        """`admit` for what `pair_up` gave, and `caster` may have cast."""
        items = list(items)
        if not only_checks and all(isinstance(item, Pair) for item in items):
            items = self._aligned(items)
        examination = Examination(items, outer, bounds)
        report = examination.report(len(self.specs))
        if not report.ok:
            raise failure(dataclasses.replace(report, faults=caster.reworded(report.faults)))
        assertions = examination.assertions() + caster.assertions
        leaves = [as_operand_type(pair.value) for pair in examination.pairs]
        leaves = _runtime.after(assertions, leaves)
        return Admitted(leaves, examination.verdict.outer, assertions)


_gates: dict[tuple[int, ...], Gate] = {}


def gate_for(specs: Any, *, allow_values: bool = False) -> Gate:
    """The gate for a nest of specs as it is now."""
    structure, leaves = scan(specs)
    # Specs never change, and a gate keeps its own alive, so their ids identify them.
    key = (id(structure), *map(id, leaves))
    gate = _gates.get(key)
    if gate is None:
        gate = Gate(structure, leaves)
        if not gate.holds_only_specs and not allow_values:
            index = next(i for i, leaf in enumerate(leaves) if not is_spec(leaf))
            raise not_a_spec(structure.paths[index], leaves[index])
        if gate.holds_only_specs and structure._is_shared:
            if len(_gates) >= _MAX_GATES:
                _gates.clear()
            _gates[key] = gate
    return gate
