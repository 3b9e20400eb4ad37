"""The errors of `agent.train` and `agent.loss`."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Shape
from tfspecs.agents._messages import find_faults, mismatch, reworded
from tfspecs.agents.error_hooks import _not_finite
from tfspecs.agents.error_hooks._hook import hook, is_a
from tfspecs.agents.error_hooks._input_reports import explain_arrays
from tfspecs.agents.error_hooks._origins import (
    came_from,
    harmless_kinds,
    may_be_mismatch,
    note_passing,
)
from tfspecs.agents.error_hooks._parts import explain_parts
from tfspecs.checks import Fault
from tfspecs.checks._container_hints import in_words
from tfspecs.nest import flatten
from tfspecs.specs._describe import describe, show_shape

_CONVERTED_TO = ("Trajectory", "Transition", "HalfTransition", "NStepTransition")
_NOT_PREPROCESSED = (
    "the agent adds it: pass agent.preprocess_sequence(experience), or give as_dataset"
    " sequence_preprocess_fn=agent.preprocess_sequence"
)
_OTHER_POLICY = "collect with agent.collect_policy, into a buffer made from agent.collect_data_spec"


@hook("tf_agents.agents.tf_agent:TFAgent.train", "tf_agents.agents.tf_agent:TFAgent.loss")
def _explain_experience(
    error: Exception,
    agent: Any,
    experience: Nest,
    weights: Nest = None,
    *_: object,
    **__: object,
) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    specs, name = agent.training_data_spec, "`agent.training_data_spec`"
    length = agent.train_sequence_length
    due: Shape = (None, length) if agent._num_outer_dims == 2 else (None,)
    if type(experience) is tuple and len(experience) == 2 and _is_like(experience[0], specs):
        return reworded(
            error,
            "`experience` is a pair of the experience and the sample's info. Unpack it:"
            " experience, info = next(iterator)",
        )
    if isinstance(experience, (tf.data.Dataset, tf.data.Iterator)):
        return reworded(
            error,
            "`experience` is a whole dataset, and the agent takes one batch of it. With"
            " iterator = iter(dataset), pass the experience of: experience, info = next(iterator)",
        )
    if _is_like(experience, agent.data_context.transition_spec):
        specs, name = agent.data_context.transition_spec, "`agent.data_context.transition_spec`"
        is_recurrent = bool(flatten(agent.policy.policy_state_spec))
        due = (None,) if length is not None and not is_recurrent else (None,) * len(due)
    elif not _is_like(experience, specs) and not came_from(error, agent.data_context):
        return None  # An agent of the program's own may take anything.

    options: dict[str, Any] = {"allow_extra_fields": True, "ignore": harmless_kinds(error)}
    agreed = find_faults(experience, specs, None, **options)
    is_uniform = all(fault.kind not in ("outer", "shape") for fault in agreed.faults)
    found = agreed.outer_dims if is_uniform else None
    problem, fix = _outer_dims_advice(found, due) if found is not None else ("", "")

    def hint(fault: Fault) -> str | None:
        if fault.kind == "outer":
            return problem
        if fault.path[:1] == ("policy_info",) and fault.kind in ("missing", "container"):
            is_collected = find_faults(experience, agent.collect_data_spec, None, **options).ok
            return _NOT_PREPROCESSED if is_collected else _OTHER_POLICY
        return None

    report = find_faults(experience, specs, due, hint=hint, **options)
    if not report.ok:
        text = f"`experience` does not match {name}: {report}\n{fix}"
        return reworded(error, text, report=report)
    if fix and came_from(error, agent.data_context):
        return reworded(
            error, f"`experience` has outer dims {show_shape(found)}: {problem}.\n{fix}"
        )
    explained = (
        explain_arrays(error, experience, "experience")
        or explain_arrays(error, weights, "weights")
        or _explain_bounds_of_action(error, agent, experience)
        or _explain_weights(error, agent, weights, report.outer_dims or ())
        or (None if came_from(error, agent.data_context) else explain_parts(error, agent))
    )
    named = _not_finite.explain_call(
        explained or error, agent, experience=experience, weights=weights
    )
    return named or explained


@hook(*(f"tf_agents.agents.data_converter:As{name}.__call__" for name in _CONVERTED_TO))
def _note_conversion(error: Exception, converter: Any, *_: object, **__: object) -> None:
    """Lets the agent's hook tell that the experience itself was refused."""
    note_passing(error, converter._data_context)


@hook("tf_agents.agents.ppo.ppo_agent:PPOAgent._preprocess")
def _explain_one_step(error: Exception, agent: object, experience: Nest) -> Exception | None:
    outer = describe(experience.step_type).shape or ()
    if outer[-1:] != (1,):
        return None
    return reworded(
        error,
        f"`experience` has outer dims {show_shape(outer)}, and its time axis needs 2 steps or"
        " more. Sample with as_dataset(sample_batch_size=..., num_steps=2).",
    )


def _explain_bounds_of_action(error: Exception, agent: Any, experience: Nest) -> Exception | None:
    """A discrete action is used as an index."""
    specs = agent.action_spec
    is_discrete = all(spec.dtype.is_integer for spec in flatten(specs))
    if not (is_discrete and isinstance(error, tf.errors.OpError) and hasattr(experience, "action")):
        return None
    hint = "give the agent and its network the action_spec of the environment"
    names = "`experience.action`", "`agent.action_spec`"
    options: dict[str, Any] = {"bounds": True, "ignore": ("dtype",), "hint": lambda _: hint}
    return mismatch(error, experience.action, specs, None, *names, **options)


def _is_like(value: Nest, specs: Nest) -> bool:
    fields = getattr(specs, "_fields", None)
    return type(value) is type(specs) or bool(fields and getattr(value, "_fields", None) == fields)


def _outer_dims_advice(found: Shape, due: Shape) -> tuple[str, str]:
    """What is wrong with the outer dims that all leaves have, and the fix. Both may be empty."""
    if len(due) == 1:
        if len(found) == 1:
            return "", ""
        problem = "it has a spare axis" if found else "it lacks the batch axis"
        return problem, "The agent takes one outer dim, [batch], here: give it no time axis."
    steps = due[1]
    if steps is None:
        layout = "[batch, time]"
        fix = (
            "Sample with as_dataset(sample_batch_size=..., num_steps=...), with num_steps of 2 or"
            " more. For one whole episode, pass tf.nest.map_structure(lambda x: x[None], episode)."
        )
    else:
        layout = f"[batch, {steps}]"
        fix = (
            f"Sample with as_dataset(sample_batch_size=..., num_steps={steps}), which is"
            f" agent.train_sequence_length. With Reverb, also give the buffer and its observer"
            f" sequence_length={steps}."
        )
    if len(found) == 2:
        if steps in (None, found[1]):
            return "", ""
        size = "an unknown number of" if found[1] is None else found[1]
        problem = f"its time axis has {size} steps, and the agent takes {steps}"
    elif len(found) > 2:
        problem = "it has a spare outer axis"
        fix += " Do not call batch() on a dataset that has a sample_batch_size."
    elif found:
        problem = "it lacks the time axis or the batch axis"
    else:
        problem = "it lacks the batch axis and the time axis"
    return problem, f"The agent takes outer dims {layout}. {fix}"


def _explain_weights(error: Exception, agent: Any, weights: Nest, outer: Shape) -> Exception | None:
    shape = None if weights is None else describe(weights).shape
    # These agents multiply by the weights as they are. The others add the time axis.
    weighs_steps = is_a(agent, "PPOAgent") or is_a(agent, "ReinforceAgent")
    if weighs_steps and len(outer) == 2 and shape == outer[:1] and outer[0] not in (1, outer[1]):
        return reworded(
            error,
            f"`weights` is {in_words(weights)}, and this agent takes one for each step,"
            f" {show_shape(outer)}: pass weights[:, None].",
        )
    if not shape or not outer or None in (shape[0], outer[0]) or shape[0] in (1, outer[0]):
        return None
    return reworded(
        error,
        f"`weights` is {in_words(weights)}, and `experience` has outer dims {show_shape(outer)}:"
        f" pass one weight for each of its {outer[0]} rows.",
    )
