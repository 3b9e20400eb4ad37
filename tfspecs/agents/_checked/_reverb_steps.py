"""Checking the steps that one Reverb writer is given, by key."""

from __future__ import annotations

import numpy as np

from tfspecs._tensorflow import classes, tf, unconverted
from tfspecs.agents._buffers._observers import explain_batch
from tfspecs.agents.local_reverb._leaves import as_stored, require_unmasked
from tfspecs.checks import SpecError, explain
from tfspecs.checks._cast import CastPolicy
from tfspecs.checks._checker import SpecChecker, checker_for
from tfspecs.checks._report import report_error
from tfspecs.convert import to_tensor_spec
from tfspecs.nest import Structure, flatten, prune_extra_keys
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import are_alike, flatten_with_structure, without_wrappers
from tfspecs.specs import remove_outer_dims, spec_of
from tfspecs.specs._values import SCALARS, as_array


@unconverted
class StepChecker:
    """Checks the first step against the spec and the signatures, and the rest against it.

    A Reverb writer fixes the shape and dtype of each column at its first step, also where a
    signature leaves a size open. If it refuses a later step, it has stored a part of it.
    """

    def __init__(self, spec: object, drop_extra_keys: bool, reads_step_type: bool) -> None:
        self._reads_step_type = reads_step_type
        self._spec = None if spec is None else to_tensor_spec(spec)
        self._drop_extra_keys = drop_extra_keys
        #: For the spec and for each table, some checkers. The first step must pass one of them.
        self._requirements: list[list[SpecChecker]] = (
            [] if spec is None else [[checker_for(self._spec)]]
        )
        self._first_step: SpecChecker | None = None

    def add_signature(self, table: str, signature: object) -> None:
        """Requires steps to fit a table's signature, with or without a time dim."""
        candidates = [remove_outer_dims(signature)] if _may_have_time_dim(signature) else []
        # A `step_type` is one number, so a dim in front of it can only be time.
        if not (candidates and hasattr(signature, "step_type")) or self._spec is not None:
            candidates.append(signature)
        checkers = list(map(checker_for, candidates))
        if self._spec is not None:
            reports = [
                explain(_repacked(self._spec, checker), checker.nest, 0, bounds=False)
                for checker in checkers
            ]
            if not any(report.ok for report in reports):
                raise report_error(
                    reports[0], f"The spec differs from the signature of table {table!r}"
                )
        self._requirements.append(checkers)
        self._first_step = None

    def forget_first_step(self) -> None:
        self._first_step = None

    def checked_copy(self, step: object) -> object:
        """The step as Reverb must get it, with no array that the caller can still change."""
        if self._first_step is not None:
            return self._validate(step, self._first_step)
        for checkers in self._requirements:
            step = self._validate_by_any(step, checkers)
        # The observer could not tell whether the episode of a batch has ended.
        if self._reads_step_type and np.size(getattr(step, "step_type", 0)) > 1:
            _refuse_batch(step, None)
        structure, leaves = flatten_with_structure(step)
        step = without_wrappers(structure).pack(
            [_private_copy(_scalar_array(x) if _is_scalar(x) else x) for x in leaves]
        )
        self._first_step = checker_for(spec_of(step))
        return step

    def _validate_by_any(self, step: object, checkers: list[SpecChecker]) -> object:
        errors = []
        for checker in checkers:
            try:
                return self._validate(step, checker)
            except SpecError as error:
                errors.append(error)
        _refuse_batch(step, checkers[0].nest)
        raise errors[0]

    def _validate(self, step: object, checker: SpecChecker) -> object:
        structure, leaves = flatten_with_structure(step)
        if self._drop_extra_keys and not are_alike(checker.structure, structure):
            structure, leaves = flatten_with_structure(prune_extra_keys(checker.nest, step))
        if not _pairs_in_order(structure, checker.structure):
            leaves = checker.validate(
                step, 0, self._drop_extra_keys, cast=CastPolicy.FOR_STORAGE
            ).leaves
            return without_wrappers(checker.structure).pack(
                _private_copies(checker.structure, leaves)
            )
        # The step keeps its own classes, whose methods the observer calls, unless it has other
        # paths than the first step: Reverb would start new columns for those.
        if checker is self._first_step and structure.paths != checker.structure.paths:
            structure = checker.structure
        copy = without_wrappers(checker.structure).pack(_private_copies(structure, leaves))
        return without_wrappers(structure).pack(
            checker.validate(copy, 0, cast=CastPolicy.FOR_STORAGE).leaves
        )


def _refuse_batch(step: object, specs: object) -> None:
    if batch := explain_batch(step, specs):
        report, fix = batch
        raise SpecError(f"{report}\n{fix}", report) from None


def _may_have_time_dim(signature: object) -> bool:
    shapes = [spec.shape for spec in flatten(signature) if spec.shape.rank is not None]
    return all(shape.rank for shape in shapes) and len({s[0] for s in shapes} - {None}) <= 1


def _pairs_in_order(first: Structure, second: Structure) -> bool:
    """Whether leaves pair by position: the paths are equal, or one nest is a flat sequence."""
    if are_alike(first, second) or first.paths == second.paths:
        return True
    flat = tuple((index,) for index in range(first.num_leaves))
    return first.num_leaves == second.num_leaves and flat in (first.paths, second.paths)


def _repacked(specs: object, checker: SpecChecker) -> object:
    """`specs` in the checker's containers, if their leaves pair by position."""
    structure, leaves = flatten_with_structure(specs)
    return (
        without_wrappers(checker.structure).pack(leaves)
        if _pairs_in_order(structure, checker.structure)
        else specs
    )


def _is_scalar(leaf: object) -> bool:
    return isinstance(leaf, SCALARS) and not isinstance(leaf, np.generic)


def _scalar_array(leaf: object) -> object:
    return as_stored(leaf) if isinstance(leaf, int) else as_array(leaf)


def _private_copies(structure: Structure, leaves: list[object]) -> list[object]:
    return map_flat(structure, _private_copy, leaves)


def _private_copy(leaf: object) -> object:
    """A leaf that the caller cannot change, in the native byte order that Reverb assumes."""
    if type(leaf) is not np.ndarray:
        if isinstance(leaf, (np.generic, classes.EagerTensor, *SCALARS, *classes.SPARSE_OR_RAGGED)):
            return leaf
        require_unmasked(leaf)
        if isinstance(leaf, tf.Variable):
            leaf = leaf.numpy()
        elif not hasattr(leaf, "__array__") and not isinstance(leaf, (bytearray, memoryview)):
            return leaf
        leaf = np.asarray(leaf)
    return leaf.astype(leaf.dtype if leaf.dtype.isnative else leaf.dtype.newbyteorder("="), "C")
