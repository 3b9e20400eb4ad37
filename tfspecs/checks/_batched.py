"""How many outer dims values have, in TF-Agents' terms and with its exception types."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

from tfspecs._types import Shape
from tfspecs.checks._checker import SpecChecker, checker_for
from tfspecs.checks._examine import Examination
from tfspecs.checks._fit import DTYPE, FORM, SIZE
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import Fault, Report, report_error
from tfspecs.nest import Structure, prune_extra_keys
from tfspecs.nest._interface import are_alike, flatten_with_structure, require_same_structure
from tfspecs.specs._interface import describe, per_replica

# People search for these, and TF-Agents' tests match them.
STRUCTURES = "Tensors and specs do not have matching structures"
_MIX = "Received a mix of batched and unbatched Tensors, or Tensors are not compatible with Specs"
_DTYPES = "Tensor dtypes do not match spec dtypes"

#: TF-Agents compares neither batch sizes nor sparse with dense.
LENIENT = (FORM, SIZE)


def flatten_like(
    values: Any, checker: SpecChecker, allow_extra: bool = False, lead: str = STRUCTURES
) -> tuple[Structure, list[Any]]:
    """Scans values that must have the gate's structure. Raises `tf.nest`'s exception types."""
    found, leaves = flatten_with_structure(
        prune_extra_keys(checker.nest, values) if allow_extra else values
    )
    if not are_alike(checker.structure, found):
        try:
            require_same_structure(found, checker.structure, ("the value", "the spec"))
        except (TypeError, ValueError) as error:
            faults = [f for f in pair_up(values, checker.nest, allow_extra) if isinstance(f, Fault)]
            if not faults:
                raise
            raise report_error(Report(faults, len(checker.specs)), lead, type(error)) from None
    return found, leaves


def examine_leaves(checker: SpecChecker, leaves: list[Any], outer: int | None) -> Examination:
    return Examination(map(Pair, checker.structure.paths, leaves, checker.specs), outer)


def outer_dims_of(
    checker: SpecChecker, leaves: list[Any], ignore: Collection[str], usual: int = 1
) -> Shape:
    """The outer dims that the leaves have, which must be of known rank and fit their specs.

    `usual` is the rank to word a mix against, unless most leaves have no outer dim.
    """
    verdict = checker.verdict(leaves, None)
    if verdict.is_settled and checker.has_ranks:
        return verdict.outer or ()
    _require_ranks(checker, "specs", checker.specs)
    _require_ranks(checker, "tensors", leaves)
    problems = {problem for _, problem in verdict.problems}.difference(ignore)
    if problems:
        rank = usual if verdict.outer is None else len(verdict.outer)
        report = examine_leaves(checker, leaves, rank).report(len(leaves), ignore)
        raise report_error(
            report, *((_DTYPES, TypeError) if DTYPE in problems else (_MIX, ValueError))
        )
    return verdict.outer or ()


def _require_ranks(checker: SpecChecker, what: str, leaves: list[Any]) -> None:
    hint = "give it a rank: tf.ensure_shape for a tensor, a shape such as [None] in a spec"
    faults = [
        Fault(checker.structure.paths[index], "shape", "a known rank", "unknown rank", hint)
        for index, leaf in enumerate(map(describe, leaves))
        if leaf.shape is None and leaf.form is not None
    ]
    if faults:
        raise report_error(Report(faults, len(leaves)), f"All {what} should have ndims defined")


@functools.partial(per_replica, combine=all)
def is_batched_nested_tensors(
    tensors: Any,
    specs: Any,
    num_outer_dims: int = 1,
    allow_extra_fields: bool = False,
    check_dtypes: bool = True,
    *,
    strict: bool = False,
) -> bool:
    """True if every leaf has `num_outer_dims` outer dims, and False if none has any.

    As in TF-Agents, it is also False if all leaves have the same wrong number of outer
    dims, batch sizes are not compared, and a sparse tensor passes for a dense one.
    `strict=True` raises for all three, and adds assertion ops for unknown sizes.

    Raises:
        TypeError: dtypes differ, or containers differ in type.
        SpecError: a rank is unknown, a key or a shape does not fit, or only some leaves
            are batched.

    >>> is_batched_nested_tensors({"a": tf.zeros([8, 3])}, {"a": tf.TensorSpec([3])})
    True
    """
    checker = checker_for(specs, allow_values=True)
    leaves = flatten_like(tensors, checker, allow_extra_fields)[1]
    ignore = (() if strict else LENIENT) + (() if check_dtypes else (DTYPE,))
    rank = len(outer_dims_of(checker, leaves, ignore, num_outer_dims))
    wanted = rank and num_outer_dims
    if strict and not checker.verdict(leaves, wanted).is_settled:
        examination = examine_leaves(checker, leaves, wanted)
        report = examination.report(len(leaves), ignore)
        if not report.ok:
            raise report_error(report, f"Expected {num_outer_dims} outer dims, or none")
        examination.assertions()
    return rank > 0 and rank == num_outer_dims
