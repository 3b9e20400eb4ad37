"""How many outer dims values have, in TF-Agents' terms and with its exception types."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import Any

from tfspecs._tensorflow import is_tensor
from tfspecs._types import Nest, Shape
from tfspecs.checks._checker import SpecChecker, checker_for
from tfspecs.checks._examination import Examination
from tfspecs.checks._fit import DTYPE, FORM, SIZE
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import Fault, Report, report_error
from tfspecs.nest import Structure, prune_extra_keys
from tfspecs.nest._structure import are_alike, flatten_with_structure, require_same_structure
from tfspecs.specs._describe import describe
from tfspecs.specs._replicas import per_replica

# Errors start with TF-Agents' words, because people search for them and its tests match them.
STRUCTURES = "Tensors and specs do not have matching structures"
_MIX = "Received a mix of batched and unbatched Tensors, or Tensors are not compatible with Specs"
_DTYPES = "Tensor dtypes do not match spec dtypes"

#: TF-Agents compares neither batch sizes nor sparse with dense.
LENIENT = (FORM, SIZE)


def flatten_like(
    values: Nest, checker: SpecChecker, allow_extra: bool = False, lead: str = STRUCTURES
) -> tuple[Structure, list[Any]]:
    """Flattens values that must have the specs' structure. Raises `tf.nest`'s exception types."""
    structure, leaves = flatten_with_structure(
        prune_extra_keys(checker.nest, values) if allow_extra else values
    )
    if not are_alike(checker.structure, structure):
        try:
            require_same_structure(structure, checker.structure, ("the value", "the spec"))
        except (TypeError, ValueError) as error:
            faults = [f for f in pair_up(values, checker.nest, allow_extra) if isinstance(f, Fault)]
            if not faults:
                raise
            raise report_error(Report(faults, len(checker.specs)), lead, type(error)) from None
    return structure, leaves


def examine_leaves(
    checker: SpecChecker, leaves: Sequence[object], outer: int | None
) -> Examination:
    return Examination(map(Pair, checker.structure.paths, leaves, checker.specs), outer)


def outer_dims_of(
    checker: SpecChecker, leaves: Sequence[object], ignore: Collection[str], usual: int = 1
) -> Shape:
    """The outer dims that the leaves have, which must be of known rank and fit their specs.

    `ignore` lists the problems to let pass. If no leaf shows how many outer dims there are, the
    error takes `usual` to be that number.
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


def _require_ranks(checker: SpecChecker, what: str, leaves: Sequence[object]) -> None:
    faults = [
        Fault(
            checker.structure.paths[index],
            "shape",
            "a known rank",
            "unknown rank",
            _rank_hint(leaves[index]),
        )
        for index, leaf in enumerate(map(describe, leaves))
        if leaf.shape is None and leaf.form is not None
    ]
    if faults:
        raise report_error(Report(faults, len(leaves)), f"All {what} should have ndims defined")


def _rank_hint(leaf: object) -> str:
    return "give it a rank: " + (
        "use tf.ensure_shape" if is_tensor(leaf) else "a shape such as [None] in a spec"
    )


@functools.partial(per_replica, combine=all)
def is_batched_nested_tensors(
    tensors: Nest,
    specs: Nest,
    num_outer_dims: int = 1,
    allow_extra_fields: bool = False,
    check_dtypes: bool = True,
    *,
    strict: bool = False,
) -> bool:
    """True if every leaf has `num_outer_dims` outer dims, and False if none has any.

    As in TF-Agents, three mistakes raise nothing by default. The answer is False if all leaves
    have the same wrong number of outer dims, batch sizes are not compared, and a sparse tensor
    is accepted for a dense one.

    Args:
        tensors: a nest of tensors, variables, arrays or Python scalars.
        specs: a nest of specs, or of values that stand in for specs.
        num_outer_dims: how many batch and time dims a batched leaf has.
        allow_extra_fields: ignore keys that `specs` lacks.
        check_dtypes: whether dtypes must match.
        strict: raise for those three mistakes, and add assertion ops for unknown sizes.

    Raises:
        TypeError: dtypes differ, or containers differ in type.
        SpecError: a rank is unknown, a key or a shape does not fit, or only some leaves
            are batched.

    >>> is_batched_nested_tensors({"a": np.zeros((8, 3))}, {"a": tfspecs.ArraySpec([3], float)})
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
