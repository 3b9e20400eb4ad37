"""How many outer dims values have, in TF-Agents' terms and with its exception types."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

from tfspecs.checks._examine import Examination
from tfspecs.checks._fit import DTYPE, FORM, SIZE
from tfspecs.checks._gate import Gate, gate_for
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import Fault, Report, failure
from tfspecs.nest import prune_extra_keys
from tfspecs.nest._compare import require_same
from tfspecs.nest._structure import Structure, scan
from tfspecs.specs._leaves import Shape, describe
from tfspecs.specs._replicas import per_replica

# People search for these, and TF-Agents' tests match them.
STRUCTURES = "Tensors and specs do not have matching structures"
_MIX = "Received a mix of batched and unbatched Tensors, or Tensors are not compatible with Specs"
_DTYPES = "Tensor dtypes do not match spec dtypes"

#: TF-Agents compares neither batch sizes nor sparse with dense.
LENIENT = (FORM, SIZE)


def scan_like(
    values: Any, gate: Gate, allow_extra: bool = False, lead: str = STRUCTURES
) -> tuple[Structure, list[Any]]:
    """Scans values that must have the gate's structure. Raises `tf.nest`'s exception types."""
    found, leaves = scan(prune_extra_keys(gate.nest, values) if allow_extra else values)
    if not gate.structure._is_like(found):
        try:
            require_same(found._root, gate.structure._root, names=("the value", "the spec"))
        except (TypeError, ValueError) as error:
            faults = [f for f in pair_up(values, gate.nest, allow_extra) if isinstance(f, Fault)]
            if not faults:
                raise
            raise failure(Report(faults, len(gate.specs)), lead, type(error)) from None
    return found, leaves


def examine_leaves(gate: Gate, leaves: list[Any], outer: int | None) -> Examination:
    return Examination(map(Pair, gate.structure.paths, leaves, gate.specs), outer)


def measure(gate: Gate, leaves: list[Any], ignore: Collection[str], usual: int = 1) -> Shape:
    """The outer dims that the leaves have, which must be of known rank and fit their specs.

    `usual` is the rank to word a mix against, unless most leaves have no outer dim.
    """
    verdict = gate.verdict(leaves, None)
    if verdict.is_settled and gate.has_ranks:
        return verdict.outer or ()
    _require_ranks(gate, "specs", gate.specs)
    _require_ranks(gate, "tensors", leaves)
    problems = {problem for _, problem in verdict.problems}.difference(ignore)
    if problems:
        rank = usual if verdict.outer is None else len(verdict.outer)
        report = examine_leaves(gate, leaves, rank).report(len(leaves), ignore)
        raise failure(report, *((_DTYPES, TypeError) if DTYPE in problems else (_MIX, ValueError)))
    return verdict.outer or ()


def _require_ranks(gate: Gate, what: str, leaves: list[Any]) -> None:
    hint = "give it a rank: tf.ensure_shape for a tensor, a shape such as [None] in a spec"
    faults = [
        Fault(gate.structure.paths[index], "shape", "a known rank", "unknown rank", hint)
        for index, leaf in enumerate(map(describe, leaves))
        if leaf.shape is None and leaf.form is not None
    ]
    if faults:
        raise failure(Report(faults, len(leaves)), f"All {what} should have ndims defined")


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
    gate = gate_for(specs, allow_values=True)
    leaves = scan_like(tensors, gate, allow_extra_fields)[1]
    ignore = (() if strict else LENIENT) + (() if check_dtypes else (DTYPE,))
    rank = len(measure(gate, leaves, ignore, num_outer_dims))
    wanted = rank and num_outer_dims
    if strict and not gate.verdict(leaves, wanted).is_settled:
        examination = examine_leaves(gate, leaves, wanted)
        report = examination.report(len(leaves), ignore)
        if not report.ok:
            raise failure(report, f"Expected {num_outer_dims} outer dims, or none")
        examination.assertions()
    return rank > 0 and rank == num_outer_dims
