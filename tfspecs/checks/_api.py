"""`explain`, `check`, `contains` and `project`."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np

from tfspecs._imports import require
from tfspecs._tensorflow import is_tensor, tf
from tfspecs.checks import _assertions, _elements
from tfspecs.checks._checker import checker_for
from tfspecs.checks._report import Report
from tfspecs.nest._interface import are_alike, check_depth, flatten_with_structure
from tfspecs.specs._interface import (
    as_rank,
    bounds_of,
    describe,
    is_placeholder,
    is_real,
    per_replica,
)


def _merged(reports: list[Report]) -> Report:
    faults = list(dict.fromkeys(fault for report in reports for fault in report.faults))
    return dataclasses.replace(reports[0], faults=faults)


@functools.partial(per_replica, combine=_merged)
def explain(
    values: Any,
    specs: Any,
    outer_rank: int | None = None,
    *,
    allow_extra_fields: bool = False,
    bounds: bool = True,
) -> Report:
    """Every way in which `values` departs from `specs`, each with a hint.

    In a graph, it reports what the trace can tell, and adds no op.

    Args:
        values: a nest of tensors, variables, arrays or Python scalars.
        specs: a nest of tensor or array specs.
        outer_rank: how many outer (batch, time) dims each leaf must have. None takes
            what most leaves have.
        allow_extra_fields: ignore what `prune_extra_keys` would drop.
        bounds: also compare the elements with their specs' bounds.

    >>> explain({"a": np.zeros(3)}, {"a": tf.TensorSpec([3], tf.float32)})
    1 of 1 leaf does not match the spec
      a  dtype    expected float32, found float64
         NumPy defaults to float64: create it with dtype=np.float32
    """
    checker, outer = checker_for(specs), None if outer_rank is None else as_rank(outer_rank)
    check_depth(values)
    return checker.examine(values, outer, allow_extra_fields, bounds).report(len(checker.specs))


@per_replica
def check(
    values: Any,
    specs: Any,
    outer_rank: int | None = None,
    *,
    allow_extra_fields: bool = False,
    bounds: bool = False,
) -> Any:
    """Returns `values` if they match `specs`. The arguments are `explain`'s.

    What a trace cannot decide becomes an assertion op that names the path. In a
    `tf.function` it runs whether or not the result is used; in a v1 graph, use the result.

    Raises:
        SpecError: with the `Report` in `.report`.

    >>> check(np.zeros((8, 3), np.float32), tf.TensorSpec([3]), outer_rank=1).shape
    (8, 3)
    """
    outer = None if outer_rank is None else as_rank(outer_rank)
    assertions = (
        checker_for(specs)
        .validate(values, outer, allow_extra_fields, bounds=bounds, only_checks=True)
        .assertions
    )
    if not assertions:
        return values
    structure, leaves = flatten_with_structure(values)
    return structure.pack(_assertions.after_assertions(assertions, leaves))


def _all(answers: list[Any]) -> Any:
    return tf.reduce_all(answers) if any(map(is_tensor, answers)) else all(answers)


@functools.partial(per_replica, combine=_all)
def contains(values: Any, specs: Any) -> Any:
    """Whether `values` match `specs`, bounds included, under any outer dims they agree on.

    The answer is a bool, or a scalar bool tensor if only running the graph can tell.

    >>> contains(np.int32(3), tfspecs.BoundedTensorSpec([], tf.int32, 0, 2))
    False
    """
    checker = checker_for(specs)
    check_depth(values)
    examination = checker.examine(values, None, allow_extra=False, bounds=True)
    if not examination.report(len(checker.specs)).ok:
        return False
    conditions = [test.condition for test in examination.shape_tests()]
    if not conditions:
        return _all([tf.reduce_all(mask) for *_, mask in examination.bounds_masks()])
    # Bounds cannot be compared with a tensor of the wrong shape.
    return tf.cond(
        tf.reduce_all(conditions),
        lambda: tf.reduce_all([True] + [tf.reduce_all(m) for *_, m in examination.bounds_masks()]),
        lambda: tf.constant(False),
    )


@per_replica
def project(values: Any, specs: Any) -> Any:
    """`values`, each element moved to the nearest one within its bounds.

    NaN becomes the allowed value nearest to 0. Any other mismatch is a SpecError.

    >>> project(np.float32([-5, 0.5]), tfspecs.BoundedTensorSpec([2], tf.float32, 0, 1))
    array([0. , 0.5], dtype=float32)
    """
    checker = checker_for(specs)
    leaves = list(map(_project_leaf, checker.validate(values, None).leaves, checker.specs))
    found = flatten_with_structure(values)[0]
    return (found if are_alike(found, checker.structure) else checker.structure).pack(leaves)


def _project_leaf(value: Any, spec: Any) -> Any:
    bounds, dtype = bounds_of(spec), describe(spec).dtype
    if bounds is None or not is_real(dtype):
        return value
    low, high = bounds
    if is_placeholder(value) and not is_tensor(value):
        ops = require("keras", "").ops
        value = ops.where(ops.isnan(value), ops.zeros_like(value), value)
        return ops.cast(ops.minimum(ops.maximum(value, low), high), dtype.name)
    xp = tf if is_tensor(value) else np
    value = tf.convert_to_tensor(value) if xp is tf else _elements.cast(value, dtype)
    if dtype.is_bool:
        return (value | low) & high
    if dtype.is_floating:
        is_nan = tf.math.is_nan(value) if xp is tf else np.isnan(value)
        value = xp.where(is_nan, xp.zeros_like(value), value)
    return xp.minimum(xp.maximum(value, low), high)
