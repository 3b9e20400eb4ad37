"""Errors of `step` and `reset`, for every environment and wrapper."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfspecs._types import Nest, Shape
from tfspecs.agents._messages import Hint, is_explained
from tfspecs.agents.error_hooks import _not_finite
from tfspecs.agents.error_hooks._hook import hook, is_a
from tfspecs.agents.error_hooks._input_reports import (
    batch_dims,
    examine,
    is_about_inputs,
    is_precision,
    only,
    spare_axes,
    with_reports,
    with_text,
)
from tfspecs.agents.error_hooks._origins import came_from, may_be_mismatch
from tfspecs.checks import Fault, Report
from tfspecs.nest import pack_sequence_as


@hook("tf_agents.environments.py_environment:PyEnvironment.step")
def _explain_step(error: Exception, self: Any, action: Nest) -> Exception | None:
    return _explain_action(error, self, action) or _explain_inner_steps(error, self)


@hook("tf_agents.environments.tf_environment:TFEnvironment.step")
def _explain_tf_step(error: Exception, self: Any, action: Nest) -> Exception | None:
    return _explain_action(error, self, action) or explain_missing_step(error, self)


def explain_missing_step(error: Exception, environment: Any) -> Exception | None:
    """The error that follows a `_step` with no `return`."""
    outer = getattr(environment, "pyenv", environment)
    inner = vars(outer).get("_envs") or [outer]
    if not may_be_mismatch(error) or any(came_from(error, env) for env in inner):
        return None
    for env in inner:
        if vars(env).get("_current_time_step", ()) is None:
            return with_text(
                error,
                f"{type(env).__name__}._step returned None, or its _reset did: return a time step"
                " from each branch, with time_step.restart, transition or termination.",
            )
    return None


def _explain_action(error: Exception, self: Any, action: Nest) -> Exception | None:
    if explained := _not_finite.explain_action(error, self, action):
        return explained
    if not may_be_mismatch(error) or (is_explained(error) and not is_about_inputs(error)):
        return None
    outer = batch_dims(self)
    report = examine(action, self.action_spec(), outer, bounds=True, hint=_action_hint(outer))
    if not is_a(self, "OneHotActionWrapper"):  # It alone refuses an action for its precision.
        report = only(report, lambda fault: not _is_harmless_action(fault, error))
    heading = f"The action given to {type(self).__name__}.step does not match its action_spec()"
    return with_reports(error, [(heading, report)])


def _is_harmless_action(fault: Fault, error: Exception) -> bool:
    """Most environments take any precision, and only an index or a check minds the bounds."""
    if fault.kind == "bounds":
        return not isinstance(error, (LookupError, AssertionError))
    return is_precision(fault)


def _action_hint(outer: Shape) -> Hint:
    def hint(fault: Fault) -> str | None:
        if (spare := spare_axes(fault)) and set(spare) != {1}:
            return (
                "this environment is not batched: give it one action, or step"
                f" {spare[0]} environments at once with BatchedPyEnvironment"
            )
        if outer and fault.kind == "outer" and not fault.hint.startswith(("it has", "the batch")):
            if outer == (1,) and fault.hint.startswith("it lacks"):
                return "the environment is a batch of 1: add that axis with np.expand_dims(x, 0)"
            if outer == (1,):
                return "the environment is a batch of 1: give it one action, with that axis"
            return f"this is a batch of {outer[0]} environments: np.stack one action for each"
        return None

    return hint


def examine_time_step(time_step: Nest, spec: Nest, outer: Shape, bounds: bool = False) -> Report:
    """The faults of a time step that an environment has returned."""

    def hint(fault: Fault) -> str | None:
        if (spare := spare_axes(fault)) and set(spare) != {1}:
            return (
                f"declare the spec with shape {fault.found}; or, if these are {spare[0]}"
                " environments, define the properties `batched` and `batch_size`"
            )
        if outer and fault.found == "[]" and fault.path[:1] != ("observation",):
            return (
                f"a batched environment returns {outer[0]} of each: pass batch_size={outer[0]} to"
                f" restart, and {outer[0]} rewards and discounts to transition"
            )
        return None

    return examine(time_step, spec, outer, bounds=bounds, hint=hint)


def returned_by(name: str) -> str:
    return f"The time step that {name} returned does not match its time_step_spec()"


@hook("tf_agents.environments.py_environment:PyEnvironment.reset")
def _explain_inner_steps(error: Exception, self: Any) -> Exception | None:
    """A wrapper or a batch has failed on what the environments inside it returned."""
    if is_explained(error) or not may_be_mismatch(error):
        return None
    attributes = vars(self)
    inner = attributes.get("_envs") or [attributes["_env"]]
    if any(came_from(error, env) for env in inner):
        return None
    steps = [vars(env).get("_current_time_step") for env in inner]
    return _explain_first_wrong_step(error, inner, steps)


@hook("tf_agents.environments.parallel_py_environment:ParallelPyEnvironment._stack_time_steps")
def _explain_parallel_steps(error: Exception, self: Any, time_steps: list) -> Exception | None:
    if self._flatten:
        time_steps = [pack_sequence_as(self.time_step_spec(), step) for step in time_steps]
    return _explain_first_wrong_step(error, self.envs, time_steps)


def _explain_first_wrong_step(
    error: Exception, environments: Sequence[Any], steps: Sequence[Nest]
) -> Exception | None:
    for index, (env, step) in enumerate(zip(environments, steps)):
        if step is None:
            continue
        # The environments of a batch are never batched, and one in another process is not asked.
        is_alone = len(environments) == 1 and "_conn" not in vars(env)
        report = examine_time_step(step, env.time_step_spec(), batch_dims(env) if is_alone else ())
        if not all(map(is_precision, report.faults)):
            name = type(env).__name__ if is_alone else f"environment {index}"
            return with_reports(error, [(returned_by(name), report)])
    return None


@hook("tf_agents.environments.gym_wrapper:GymWrapper._to_obs_space_dtype")
def _explain_gym_observation(error: Exception, self: Any, observation: Nest) -> Exception | None:
    def hint(fault: Fault) -> str | None:
        is_pair = isinstance(observation, tuple) and len(observation) == 2
        if is_pair and isinstance(observation[1], dict) and not fault.path:
            return (
                "GymWrapper follows Gym's old API: return the observation alone from reset, and"
                " (observation, reward, done, info) from step"
            )
        return None

    report = examine(observation, self.observation_spec(), (), hint=hint)
    name = type(getattr(self.gym, "unwrapped", self.gym)).__name__
    heading = f"The observation that {name} returned does not match its observation_space"
    return with_reports(error, [(heading, only(report, lambda fault: not is_precision(fault)))])


@hook(
    "tf_agents.environments.batched_py_environment:BatchedPyEnvironment.__init__",
    "tf_agents.environments.parallel_py_environment:ParallelPyEnvironment.__init__",
)
def _explain_different_specs(
    error: Exception, self: Any, *_: object, **__: object
) -> Exception | None:
    if "_time_step_spec" not in vars(self):  # It has failed before it compares the specs.
        return None
    first, *others = self._envs
    for index, other in enumerate(others, 1):
        hint = f"declare it in environment {index} as in environment 0"
        sections = [
            (
                f"The {name}() of environment {index} differs from that of environment 0",
                examine(getattr(other, name)(), getattr(first, name)(), (), hint=lambda _: hint),  # noqa: B023
            )
            for name in ("action_spec", "time_step_spec")
        ]
        if explained := with_reports(error, sections):
            return explained
    return None
