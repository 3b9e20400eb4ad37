"""The spec of one step, whose ragged leaves a store describes without TensorFlow."""

from __future__ import annotations

from typing import NamedTuple

from tfspecs._types import Nest, Spec
from tfspecs.convert._inbound import as_array_specs, as_specs
from tfspecs.nest import flatten
from tfspecs.specs import ArraySpec
from tfspecs.specs._any_spec import map_specs
from tfspecs.specs._describe import RAGGED, Leaf, describe
from tfspecs.specs._dtypes import as_dtype


class StepSpec(NamedTuple):
    """`arrays` has an `ArraySpec` also for each ragged spec, and `leaves` tells which they were."""

    arrays: Nest
    leaves: list[Leaf]

    @classmethod
    def of(cls, spec: Nest) -> StepSpec:
        specs = as_specs(spec)
        return cls(as_array_specs(map_specs(_as_dense, specs)), list(map(describe, flatten(specs))))


def _as_dense(spec: Spec) -> Spec:
    leaf = describe(spec)
    if leaf.form != RAGGED:
        return spec
    if not leaf.shape or leaf.ragged_rank not in range(len(leaf.shape)):
        raise ValueError("a ragged leaf needs a shape with more dims than its ragged rank")
    return ArraySpec(leaf.shape, as_dtype(spec.dtype))
