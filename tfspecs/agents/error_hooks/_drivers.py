"""Errors of a driver's `run`, where an environment, a policy and a first time step must agree."""

from __future__ import annotations

from typing import Any

from tfspecs._types import Nest, Path
from tfspecs.agents._messages import is_explained
from tfspecs.agents.error_hooks._environments import examine_time_step, returned_by
from tfspecs.agents.error_hooks._hook import hook, is_a
from tfspecs.agents.error_hooks._input_reports import (
    batch_dims,
    examine,
    is_about_inputs,
    is_precision,
    only,
    with_reports,
    with_text,
)
from tfspecs.agents.error_hooks._origins import came_from, has_passed_program, may_be_mismatch
from tfspecs.agents.error_hooks._policies import examine_state, fix_for_saved_size, inputs_of
from tfspecs.checks import Report
from tfspecs.nest import flatten

_NO_RANK = "'tuple' object has no attribute 'rank'"


@hook(
    "tf_agents.drivers.dynamic_episode_driver:DynamicEpisodeDriver.run",
    "tf_agents.drivers.dynamic_step_driver:DynamicStepDriver.run",
    "tf_agents.drivers.py_driver:PyDriver.run",
    "tf_agents.drivers.tf_driver:TFDriver.run",
)
def _explain(
    error: Exception,
    self: Any,
    time_step: Nest = None,
    policy_state: Nest = None,
    *_: object,
    **__: object,
) -> Exception | None:
    if not may_be_mismatch(error) or (is_explained(error) and not is_about_inputs(error)):
        return None
    is_of_parts = is_explained(error) or came_from(error, self.policy) or came_from(error, self.env)
    if not is_of_parts and has_passed_program(error):
        return None  # It is from one of the program's observers.
    if _has_array_specs_in_episode_driver(self):
        error = AttributeError(_NO_RANK).with_traceback(error.__traceback__)
    explained = _explain_parts(error, self, time_step, policy_state)
    # One of tfspecs' observers, for one, may have named leaves that the parts do not account for.
    return explained if is_of_parts or _paths(error) <= _paths(explained) else None


def _paths(error: Exception | None) -> set[Path]:
    return {fault.path for fault in getattr(error, "report", Report()).faults}


def _explain_parts(error: Exception, driver: Any, time_step: Nest, state: Nest) -> Exception | None:
    env, policy = driver.env, driver.policy
    # TF-Agents runs some parts of the wrong kind, so specs that differ are reported beside it.
    fix = _fix_for_wrong_kind(driver) or ""
    if explained := with_reports(error, _compare_specs(error, env, policy), fix):
        return explained
    if fix:
        return with_text(error, fix, report=getattr(error, "report", None))
    if is_explained(error):
        return None
    inputs = inputs_of(policy)
    if inputs.batch_size is not None and batch_dims(env) != (inputs.batch_size,):
        text = f"The environment has batch_size={env.batch_size}. {fix_for_saved_size(inputs)}"
        return with_text(error, text)
    return with_reports(error, _examine_arguments(error, driver, time_step, state))


def _has_array_specs_in_episode_driver(driver: Any) -> bool:
    """TF-Agents' `get_outer_shape` fails on these. Ours takes them, and `run` fails later."""
    is_episodic = is_a(driver, "DynamicEpisodeDriver")
    return is_episodic and isinstance(flatten(driver.env.time_step_spec())[0].shape, tuple)


def _fix_for_wrong_kind(driver: Any) -> str | None:
    """The fix for a Python environment or policy in a TensorFlow driver, or the reverse."""
    name = type(driver).__name__
    is_py_env = is_a(driver.env, "PyEnvironment")
    is_py_policy = is_a(driver.policy, "PyPolicy")
    if is_a(driver, "PyDriver"):
        if is_py_env and hasattr(driver.policy, "distribution") and not is_py_policy:
            option = ", batch_time_steps=False" if driver.env.batched else ""
            return f"{name} takes a Python policy: give it PyTFEagerPolicy(policy{option})."
    elif is_py_policy:
        environment = "" if is_py_env else " and a Python environment"
        return f"{name} takes a TensorFlow policy: for a Python policy, use PyDriver{environment}."
    elif is_py_env:
        return f"{name} takes a TensorFlow environment: give it TFPyEnvironment(env)."
    return None


def _compare_specs(error: Exception, env: Any, policy: Any) -> list[tuple[str, Report]]:
    """How the policy's specs differ from the environment's, on the side that has failed."""

    def hint(_: object) -> str:
        return "build the policy or its agent from this environment's specs, wrappers included"

    if came_from(error, env):
        heading = "The policy's action_spec does not match the environment's action_spec()"
        report = examine(policy.action_spec, env.action_spec(), (), hint=hint)
        return [(heading, only(report, lambda fault: not is_precision(fault)))]
    inputs = inputs_of(policy)
    heading = "The environment's time_step_spec() does not match the policy's time_step_spec"
    report = examine(
        env.time_step_spec(),
        inputs.time_step,
        (),
        allow_extra_fields=not inputs.is_saved,
        hint=hint,
    )
    refused = {fault.path for fault in getattr(error, "report", report).faults}
    return [(heading, only(report, lambda fault: fault.path in refused or not is_precision(fault)))]


def _examine_arguments(
    error: Exception, driver: Any, time_step: Nest, state: Nest
) -> list[tuple[str, Report]]:
    env = driver.env
    sections: list[tuple[str, Report]] = []
    if came_from(error, env):
        return sections
    outer, inputs = batch_dims(env), inputs_of(driver.policy)
    if time_step is not None:
        hint = "pass the time step from the driver's own environment: env.reset()"
        heading = "`time_step` does not match the environment's time_step_spec()"
        sections.append(
            (heading, examine(time_step, env.time_step_spec(), outer, hint=lambda _: hint))
        )
    if (last := vars(env).get("_time_step", vars(env).get("_current_time_step"))) is not None:
        report = examine_time_step(last, env.time_step_spec(), outer)
        if not report.ok:  # Then `time_step` probably came from the environment too.
            sections = [(returned_by("the environment"), report)]
    if state is not None:
        sections.append(examine_state(state, inputs, outer or (1,)))
    is_refusal = hasattr(error, "report") or inputs.is_saved
    faults = [fault for _, report in sections for fault in report.faults]
    return sections if is_refusal or not all(map(is_precision, faults)) else []
