"""Which inputs fit a policy's specs, and which of the others could give a wrong action."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Shape
from tfspecs.agents._upstream import upstream
from tfspecs.checks import Report, SpecError
from tfspecs.checks._cast import CastPolicy, changed_by_cast
from tfspecs.checks._checker import SpecChecker, Validated, checker_for
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import report_error
from tfspecs.convert import to_tensor_spec
from tfspecs.nest import Structure, flatten, prune_extra_keys, structure
from tfspecs.nest._structure import are_alike, without_wrappers
from tfspecs.specs._describe import describe

_FIRST = upstream("trajectories.time_step").StepType.FIRST
_STATELESS = Validated([], None, [])


class Policy(Protocol):
    """The parts of TF-Agents' `TFPolicy` that are used here."""

    time_step_spec: Nest
    policy_state_spec: Nest
    action_spec: Nest

    def action(self, time_step: Nest, policy_state: Nest, seed: object = None) -> Nest: ...


def validate(
    name: str, checker: SpecChecker, values: Nest, outer: Shape | None = None
) -> Validated:
    """The leaves in the specs' dtypes, or a SpecError that begins with `name`."""
    try:
        return checker.validate(values, outer, True, cast=CastPolicy.LOSSLESS)
    except SpecError as error:
        raise report_error(error.report, name) from None


@unconverted
class PolicyInputs:
    """The specs of a policy, ready for checks.

    Attributes:
        are_checked: False for a policy that was made with `validate_args=False`.
        have_shapes: whether every dim is known. If not, TF-Agents' own function must be
            called, which traces with the real dims.
    """

    def __init__(self, policy: Policy) -> None:
        self.step = checker_for(to_tensor_spec(policy.time_step_spec))
        self.state = checker_for(to_tensor_spec(policy.policy_state_spec))
        self._observation = checker_for(self.step.nest.observation)
        self._action = checker_for(policy.action_spec)
        self.are_checked: bool = getattr(policy, "validate_args", True)
        self._drops_extras = hasattr(policy, "validate_args")
        self.have_shapes = all(
            leaf.shape is not None and None not in leaf.shape
            for leaf in self.step.described + self.state.described
        )

    def may_use_extras(self, time_step: Nest, state: Nest) -> bool:
        """Whether the inputs have leaves that the specs lack, and the policy might read them."""
        return not self._drops_extras and (
            len(flatten(time_step)) > len(self.step.specs)
            or len(flatten(state)) > len(self.state.specs)
        )

    def validate_state(self, state: Nest, outer: Shape) -> Validated:
        """The leaves of a state that has the time step's batch size, or has none."""
        if not self.state.specs:
            return _STATELESS
        validated = validate("policy_state", self.state, state)
        if validated.outer and outer and validated.outer[0] != outer[0]:
            return validate("policy_state", self.state, state, outer[:1])
        return validated

    def lacks_first_state(self, time_step: Nest, state: Nest) -> bool:
        """Whether a recurrent policy is given no state where every episode starts."""
        is_absent = state is None or (isinstance(state, (tuple, list)) and not state)
        step_type = getattr(time_step, "step_type", None)
        return bool(is_absent and self.state.specs and np.all(np.asarray(step_type) == _FIRST))

    def step_structure(self, time_step: Nest) -> Structure:
        """The structure of a validated time step: the spec's keys in the caller's classes."""
        given = structure(prune_extra_keys(self.step.nest, time_step))
        return without_wrappers(
            given if are_alike(self.step.structure, given) else self.step.structure
        )

    def arguments_structure(self, time_step: Nest) -> Structure:
        """The structure of the pair of a validated time step and a state."""
        return structure((self.step_structure(time_step).pack(self.step.specs), self.state.nest))

    def readable_observation_dims(self, error: SpecError, time_step: Nest) -> Shape | None:
        """The observation's outer dims. It raises `error` if the policy could misread it.

        The step type, reward and discount are not examined: TF-Agents' own helpers give them
        shapes and dtypes that differ from the specs.
        """
        if not hasattr(time_step, "observation"):
            raise error
        report = _report(self._observation, time_step.observation)
        is_mixed = any(fault.kind == "outer" for fault in report.faults)
        if is_mixed or _could_be_misread(self._observation, time_step.observation, report):
            raise error
        return report.outer_dims

    def is_readable_state(self, state: Nest, batch: Shape, is_from_policy: bool) -> bool:
        """Whether the state cannot be misread, and its batch size is the step's, 1 or absent."""
        if not is_from_policy and _could_be_misread(self.state, state, _report(self.state, state)):
            return False
        sizes = {_batch_of(pair) for pair in _pairs(self.state, state)}
        return not batch or sizes <= {(), (1,), batch}

    def has_action_shapes(self, action: Nest, outer: Shape | None) -> bool:
        """Whether there is one action for each observation."""
        faults = _report(self._action, action, outer).faults
        return not any(fault.kind in ("shape", "outer") for fault in faults)


def _report(checker: SpecChecker, values: Nest, outer: Shape | None = None) -> Report:
    try:
        return Report(
            [],
            len(checker.specs),
            checker.validate(values, outer, True, cast=CastPolicy.LOSSLESS).outer,
        )
    except SpecError as error:
        return error.report


def _pairs(checker: SpecChecker, values: Nest) -> list[Pair]:
    return [item for item in pair_up(values, checker.nest, True) if isinstance(item, Pair)]


def _batch_of(pair: Pair) -> Shape:
    """The leaf's first outer dim, if it has one."""
    given, wanted = describe(pair.value).shape or (), describe(pair.spec).shape or ()
    return given[:1] if len(given) > len(wanted) else ()


def _could_be_misread(checker: SpecChecker, values: Nest, report: Report) -> bool:
    """Whether a leaf has a shape that operations may broadcast, or would change in a cast.

    A wrong container does not count, because the policy checks containers itself.
    """
    if any(fault.kind == "shape" for fault in report.faults):
        return True
    paths = {fault.path for fault in report.faults if fault.kind == "dtype"}
    return not all(_dtype_can_hold(pair) for pair in _pairs(checker, values) if pair.path in paths)


def _dtype_can_hold(pair: Pair) -> bool:
    """Whether a policy that casts the leaf to its spec's dtype would at most round floats."""
    if pair.value is None:
        return True  # It stands for no state, and no cast makes a number of it.
    array, dtype = np.asarray(pair.value), describe(pair.spec).dtype
    if array.dtype.kind not in "biuf" or dtype is None or not (dtype.is_real or dtype.is_complex):
        return False
    return not changed_by_cast(array, dtype.numpy).any()
