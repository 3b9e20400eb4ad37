"""Errors of `action` and `distribution`, for TensorFlow's, Python's and saved policies."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Shape
from tfspecs.agents._messages import Hint, first_words
from tfspecs.agents.error_hooks import _not_finite
from tfspecs.agents.error_hooks._hook import hook
from tfspecs.agents.error_hooks._input_reports import (
    examine,
    explain_arrays,
    is_precision,
    only,
    spare_axes,
    with_reports,
    with_text,
)
from tfspecs.agents.error_hooks._origins import (
    harmless_kinds,
    is_from_program,
    may_be_mismatch,
    step_made_by,
)
from tfspecs.agents.error_hooks._parts import explain_parts
from tfspecs.checks import Fault, Report
from tfspecs.nest import flatten, map_structure

#: Most policies read none of these fields.
_UNREAD = (("step_type",), ("reward",), ("discount",))


class _Inputs(NamedTuple):
    """What a policy takes. A saved one takes one batch axis, of `batch_size` if that is known."""

    time_step: Nest
    state: Nest
    is_saved: bool = False
    batch_size: int | None = None


def inputs_of(policy: Any) -> _Inputs:
    traces = getattr(policy.action, "concrete_functions", None)
    if not traces:
        return _Inputs(policy.time_step_spec, policy.policy_state_spec)
    batched = traces[0].structured_input_signature[0]
    step, state = map_structure(lambda s: tf.TensorSpec(s.shape[1:], s.dtype), tuple(batched[:2]))
    return _Inputs(step, state, True, batched[0].step_type.shape[0])


@hook(
    "tf_agents.policies.tf_policy:TFPolicy.action",
    "tf_agents.policies.tf_policy:TFPolicy.distribution",
)
def _explain_tf_policy(
    error: Exception, self: Any, time_step: Nest, policy_state: Nest = (), seed: object = None
) -> Exception | None:
    if not may_be_mismatch(error) or not getattr(self, "validate_args", True):
        return None
    if explained := _explain_action_dtype(error, self):
        return explained
    inputs = inputs_of(self)
    report = _examine_batch(time_step, inputs)
    fix = ""
    if _outer_dims(time_step, inputs) == ():
        fix = (
            "The time step has no batch axis. Pass tfspecs.batch(time_step), or take it from"
            " TFPyEnvironment(env), or act with PyTFEagerPolicy(policy)."
        )
    other = explain_arrays(error, time_step, "time_step") or explain_parts(error, self)
    if other and all(map(_is_often_harmless, report.faults)):
        return other
    return (
        _explain_call(error, inputs, report, policy_state, report.outer_dims, fix)
        or other
        or _not_finite.explain_call(error, self, time_step=time_step, policy_state=policy_state)
    )


def _examine_batch(time_step: Nest, inputs: _Inputs, hint: Hint | None = None) -> Report:
    """The faults of a time step that should have a batch axis."""
    options: dict[str, Any] = {"allow_extra_fields": not inputs.is_saved, "hint": hint}
    if not inputs.is_saved:
        report = examine(time_step, inputs.time_step, None, **options)
        # Many live policies also take no outer axis, so any other fault is the likelier cause.
        if report.outer_dims or {fault.kind for fault in report.faults} - {"outer"}:
            return report
    outer = 1 if inputs.batch_size is None else (inputs.batch_size,)
    return examine(time_step, inputs.time_step, outer, **options)


def _outer_dims(time_step: Nest, inputs: _Inputs) -> Shape | None:
    """The outer dims that every leaf has, or None if they differ."""
    report = examine(time_step, inputs.time_step, None, allow_extra_fields=True)
    is_uniform = not any(fault.kind in ("outer", "container") for fault in report.faults)
    return report.outer_dims if is_uniform else None


def _explain_call(
    error: Exception, inputs: _Inputs, step: Report, state: Nest, outer: Shape | None, fix: str
) -> Exception | None:
    """Adds the faults of the state to those of the time step, if any of them can be the cause."""
    is_refusal = hasattr(error, "report") or not harmless_kinds(error)
    if not is_refusal and all(map(_is_often_harmless, step.faults)):
        step = only(step, lambda _: False)
    heading = "`time_step` does not match the policy's time_step_spec"
    sections = [(heading, step)]
    # Many policies start from no state. Only TF-Agents' own checks and saved policies refuse that.
    if flatten(state) or not (is_from_program(error) or isinstance(error, tf.errors.OpError)):
        sections.append(examine_state(state, inputs, outer))
    if inputs.batch_size is not None and any(fault.kind == "outer" for fault in step.faults):
        fix += f"\n{fix_for_saved_size(inputs)}"
    return with_reports(error, sections, fix.strip() if step.faults else "")


def fix_for_saved_size(inputs: _Inputs) -> str:
    return (
        f"The policy was saved with batch_size={inputs.batch_size}. For any other size, save it"
        " with PolicySaver(policy, batch_size=None)."
    )


def _is_often_harmless(fault: Fault) -> bool:
    return is_precision(fault) or (fault.path[:1] in _UNREAD and fault.kind == "dtype")


def examine_state(state: Nest, inputs: _Inputs, outer: Shape | None) -> tuple[str, Report]:
    heading = "`policy_state` does not match the policy's policy_state_spec"
    if not (inputs.is_saved or flatten(state) or flatten(inputs.state)):
        return heading, Report()
    size = outer[0] if outer else None
    argument = "" if inputs.batch_size else size or ("batch_size" if outer != () else 1)
    hint = f"start from policy.get_initial_state({argument}), then pass on each step's `state`"
    if not flatten(inputs.state):
        hint = "this policy has no state: leave policy_state out"
    dims = None if size is None else (size,)
    return heading, examine(
        state, inputs.state, dims, allow_extra_fields=not inputs.is_saved, hint=lambda _: hint
    )


def _explain_action_dtype(error: Exception, policy: Any) -> Exception | None:
    step: Any = step_made_by(error, policy) if isinstance(error, TypeError) else None
    if not hasattr(step, "action"):
        return None
    report = only(examine(step.action, policy.action_spec, None), lambda f: f.kind == "dtype")
    heading = f"The action that {type(policy).__name__} made does not match its action_spec"
    return with_reports(error, [(heading, report)], lead=first_words(error).partition(" Got")[0])


@hook("tf_agents.policies.py_policy:PyPolicy.action")
def _explain_py_policy(
    error: Exception, self: Any, time_step: Nest, policy_state: Nest = (), seed: object = None
) -> Exception | None:
    checks_itself = any(cls.__module__.startswith("tfspecs.") for cls in type(self).__mro__)
    if checks_itself or not may_be_mismatch(error):
        return None
    if "_batch_time_steps" in vars(self):
        return _explain_wrapper(error, self, time_step, policy_state)
    inputs = inputs_of(self)
    report = examine(time_step, inputs.time_step, None, allow_extra_fields=True)
    explained = _explain_call(error, inputs, report, policy_state, report.outer_dims, "")
    return explained or explain_parts(error, self)


def _explain_wrapper(
    error: Exception, wrapper: Any, time_step: Nest, state: Nest
) -> Exception | None:
    """`PyTFEagerPolicy` and `SavedModelPyTFEagerPolicy`, which may add the batch axis."""
    inputs, adds_batch = inputs_of(wrapper._policy), wrapper._batch_time_steps
    make = f"{type(wrapper).__name__}(..., batch_time_steps={not adds_batch})"
    if "_checkpoint" in vars(wrapper):  # `policy_loader.load` has no such argument.
        make = make.replace("...", "path, load_specs_from_pbtxt=True")
    outer = _outer_dims(time_step, inputs)
    if not adds_batch:
        hint = f"the policy takes a batch: for single time steps, use {make}"
        report = _examine_batch(
            time_step, inputs, lambda fault: hint if outer == () and fault.kind == "outer" else None
        )
        return _explain_call(error, inputs, report, state, report.outer_dims, "")
    hint = f"the policy adds the batch axis itself: for a batched environment, use {make}"
    report = examine(
        map_structure(lambda x: np.asarray(x) if type(x) in (int, float) else x, time_step),
        inputs.time_step,
        (),
        allow_extra_fields=not inputs.is_saved,
        hint=lambda fault: hint if outer and spare_axes(fault) else None,
    )
    return _explain_call(error, inputs, report, state, outer or (1,), "")


@hook("tf_agents.policies.py_tf_eager_policy:SavedModelPyTFEagerPolicy.__init__")
def _explain_loading(error: Exception, self: Any, *_: object, **__: object) -> Exception | None:
    """The constructor calls the saved policy once, on a batch of 1 made from the given specs."""
    if not isinstance(error, ValueError):
        return None
    inputs = inputs_of(vars(self)["_policy"])
    if inputs.batch_size not in (None, 1):
        return with_text(
            error,
            f"The policy was saved with batch_size={inputs.batch_size}, and this class tries it on"
            " a batch of 1. Save it with PolicySaver(policy, batch_size=None), or load it with"
            " tf.saved_model.load.",
        )
    hint = "leave the specs out, and pass load_specs_from_pbtxt=True"
    sections = [
        (f"`{name}` is not the saved policy's", examine(given, saved, (), hint=lambda _: hint))
        for name, given, saved in (
            ("time_step_spec", self.time_step_spec, inputs.time_step),
            ("policy_state_spec", self.policy_state_spec, inputs.state),
        )
    ]
    return with_reports(error, sections)
