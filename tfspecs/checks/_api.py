"""`explain`, `check`, `contains` and `project`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from tfspecs._imports import require
from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Nest, Spec, Tensor
from tfspecs.checks import _assertions, _elements
from tfspecs.checks._checker import checker_for
from tfspecs.checks._episodes import explain_episode, holds_dataset
from tfspecs.checks._report import Report
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import are_alike, flatten_with_structure
from tfspecs.nest._walk import check_depth
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._any_spec import bounds_of, own_choices
from tfspecs.specs._dense_math import cast
from tfspecs.specs._describe import describe
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._values import is_placeholder

_T = TypeVar("_T")


def _merged(reports: list[Report]) -> Report:
    faults = list(dict.fromkeys(fault for report in reports for fault in report.faults))
    return dataclasses.replace(reports[0], faults=faults)


@functools.partial(per_replica, combine=_merged)
def explain(
    values: Nest,
    specs: Nest,
    outer_rank: int | None = None,
    *,
    allow_extra_fields: bool = False,
    bounds: bool = True,
    mask: Nest = None,
) -> Report:
    """Every way in which `values` departs from `specs`, each with a hint.

    In a graph, it reports what the trace can tell, and adds no op.

    A dataset is never read when TensorFlow knows that it has no end.

    Args:
        values: a nest of tensors, variables, arrays or Python scalars. A spec may stand in
            for a value; it has no elements, so its bounds are not checked. For a
            `tf.data.Dataset`, `specs` may describe one step, the steps stacked, or the dataset.
            A finite one is read if it takes that to check its bounds or unknown dims.
        specs: a nest of tensor or array specs.
        outer_rank: how many outer (batch, time) dims each leaf must have. None takes
            what most leaves have.
        allow_extra_fields: ignore keys that `specs` lacks, as `prune_extra_keys` drops them.
        bounds: also compare the elements with their specs' bounds.
        mask: which values the discrete leaves may have, as `sample` takes it.

    >>> explain({"a": np.zeros(3)}, {"a": tfspecs.ArraySpec([3], np.float32)})
    1 of 1 leaf does not match the spec
      a  dtype    expected float32, found float64
         NumPy defaults to float64: create it with dtype=np.float32
    """
    outer = None if outer_rank is None else as_rank(outer_rank)

    def explain_part(part: Nest, part_specs: Nest, rank: int | None) -> Report:
        checker = checker_for(part_specs)
        examination = checker.examine(part, rank, allow_extra_fields, bounds, mask)
        return examination.report(len(checker.specs))

    check_depth(values)
    if not holds_dataset(values):
        return explain_part(values, specs, outer)
    if mask is not None:
        raise TypeError("a mask cannot restrict the steps of a dataset: explain each step")
    return explain_episode(values, specs, outer, explain_part, bounds)


@per_replica
def check(
    values: _T,
    specs: Nest,
    outer_rank: int | None = None,
    *,
    allow_extra_fields: bool = False,
    bounds: bool = False,
    mask: Nest = None,
) -> _T:
    """Returns `values` if they match `specs`.

    What a trace cannot decide becomes an assertion op that names the path. In a
    `tf.function` it runs whether or not the result is used; in a v1 graph, use the result.

    Args:
        values: a nest of tensors, variables, arrays or Python scalars.
        specs: a nest of tensor or array specs.
        outer_rank: how many outer (batch, time) dims each leaf must have. None takes
            what most leaves have.
        allow_extra_fields: ignore keys that `specs` lacks. They stay in the result.
        bounds: also compare the elements with their specs' bounds.
        mask: which values the discrete leaves may have, as `sample` takes it.

    Raises:
        SpecError: with the `Report` in `.report`.

    >>> check(np.zeros((8, 3), np.float32), tfspecs.ArraySpec([3], np.float32), outer_rank=1).shape
    (8, 3)
    """
    outer = None if outer_rank is None else as_rank(outer_rank)
    assertions = (
        checker_for(specs)
        .validate(
            values,
            outer,
            allow_extra_fields,
            bounds=bounds,
            allow_mapping_for_stack=True,
            mask=mask,
        )
        .assertions
    )
    if not assertions:
        return values
    structure, leaves = flatten_with_structure(values)
    return structure.pack(_assertions.after_assertions(assertions, leaves))


def _all(answers: Sequence[object]) -> bool | Tensor:
    return tf.reduce_all(answers) if any(map(is_tensor, answers)) else all(answers)


@functools.partial(per_replica, combine=_all)
def contains(values: Nest, specs: Nest, *, mask: Nest = None) -> bool | Tensor:
    """Whether `values` match `specs`, bounds included, under any outer dims they agree on.

    The answer is a bool, or a scalar bool tensor if only running the graph can tell.

    Args:
        values: a nest of tensors, variables, arrays or Python scalars.
        specs: a nest of tensor or array specs.
        mask: which values the discrete leaves may have, as `sample` takes it.

    >>> contains(np.int32(3), tfspecs.BoundedArraySpec([], np.int32, 0, 2))
    False
    """
    checker = checker_for(specs)
    check_depth(values)
    examination = checker.examine(values, None, allow_extra=False, bounds=True, mask=mask)
    if not examination.report(len(checker.specs)).ok:
        return False
    conditions = [test.condition for test in examination.shape_tests()]
    if not conditions:
        return _all(list(examination.element_conditions()))
    # Bounds cannot be compared with a tensor of the wrong shape.
    return tf.cond(
        tf.reduce_all(conditions),
        lambda: tf.reduce_all([True, *examination.element_conditions()]),
        lambda: tf.constant(False),
    )


@per_replica
def project(values: Nest, specs: Nest) -> Nest:
    """`values`, each element moved to the nearest one within its bounds.

    NaN becomes the allowed value nearest to 0. Any other mismatch is a SpecError, as is a result
    that is not one-hot, or that its spec's mask forbids.

    Args:
        values: a nest of tensors, variables, arrays or Python scalars.
        specs: a nest of tensor or array specs. A leaf whose spec has no bounds is not changed.

    >>> project(np.float32([-5, 0.5]), tfspecs.BoundedArraySpec([2], np.float32, 0, 1))
    array([0. , 0.5], dtype=float32)
    """
    checker = checker_for(specs)
    leaves = checker.validate(values, None).leaves
    leaves = map_flat(checker.structure, _project_leaf, leaves, checker.specs)
    if any(map(own_choices, checker.specs)):
        leaves = checker.validate(checker.structure.pack(leaves), None, bounds=True).leaves
    structure = flatten_with_structure(values)[0]
    return (structure if are_alike(structure, checker.structure) else checker.structure).pack(
        leaves
    )


def _project_leaf(value: Any, spec: Spec) -> object:
    bounds, dtype = bounds_of(spec), describe(spec).dtype
    if bounds is None or dtype is None or not dtype.is_real:
        return value
    low, high = bounds
    if is_placeholder(value) and not is_tensor(value):
        ops = require("keras", "").ops
        value = ops.where(ops.isnan(value), ops.zeros_like(value), value)
        return ops.cast(ops.minimum(ops.maximum(value, low), high), dtype.name)
    if _elements.stands_for_a_value(value) and not is_tensor(value):
        raise TypeError("a spec has no elements to project: pass an array or a tensor")
    xp = tf if is_tensor(value) else np
    value = tf.convert_to_tensor(value) if xp is tf else cast(value, dtype)
    if dtype.is_bool:
        return (value | low) & high
    if dtype.is_floating:
        is_nan = tf.math.is_nan(value) if xp is tf else np.isnan(value)
        value = xp.where(is_nan, xp.zeros_like(value), value)
    return xp.minimum(xp.maximum(value, low), high)
