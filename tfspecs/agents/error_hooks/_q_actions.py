"""The errors of Q-learning's agents, networks and policies for an action that they cannot take."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Path
from tfspecs.agents._messages import first_words, is_explained, reworded
from tfspecs.agents.error_hooks._hook import hook
from tfspecs.nest import flatten_with_tuple_paths
from tfspecs.nest._paths import shorten, show_path
from tfspecs.specs._describe import show_shape

_MOST_SHOWN = 6


@hook("tf_agents.agents.dqn.dqn_agent:DqnAgent._check_action_spec")
def _explain_agent(error: Exception, agent: object, action_spec: Nest) -> Exception | None:
    return _explain(error, action_spec)


@hook("tf_agents.policies.q_policy:QPolicy.__init__")
def _explain_policy(
    error: Exception,
    self: object,
    time_step_spec: Nest,
    action_spec: Nest,
    *_: object,
    **__: object,
) -> Exception | None:
    return _explain(error, action_spec)


@hook("tf_agents.networks.q_network:QNetwork.__init__")
def _explain_network(
    error: Exception,
    self: object,
    input_tensor_spec: Nest,
    action_spec: Nest,
    *_: object,
    **__: object,
) -> Exception | None:
    return _explain(error, action_spec) if isinstance(error, AttributeError) else None


@hook("tf_agents.agents.dqn.dqn_agent:DqnAgent._compute_q_values")
def _explain_nested_action(
    error: Exception, agent: Any, *_: object, **__: object
) -> Exception | None:
    """The constructor takes a nest of one action, which only training refuses."""
    if not isinstance(error, AttributeError) or not tf.nest.is_nested(agent.action_spec):
        return None
    ((path, _spec),) = flatten_with_tuple_paths(agent.action_spec)
    return reworded(
        error,
        f"The agent cannot train with an action_spec that is a nest: make its leaf"
        f" {show_path(path)} the whole action_spec of the environment.",
    )


@hook("tf_agents.networks.q_network:validate_specs")
def _explain(error: Exception, action_spec: Nest, *_: object, **__: object) -> Exception | None:
    if isinstance(error, AttributeError):
        return _explain_missing_bounds(error, action_spec)
    leaves = flatten_with_tuple_paths(action_spec)
    is_taken = len(leaves) == 1 and not len(leaves[0][1].shape) and leaves[0][1].minimum == 0
    if is_taken or is_explained(error) or not isinstance(error, ValueError):
        return None
    lead = first_words(error).partition(", but ")[0].rstrip(".")
    found = "; ".join(_in_words(path, spec) for path, spec in leaves[:_MOST_SHOWN])
    text = f"Q-learning takes an action_spec of one integer from 0, and {found}."
    return reworded(error, f"{text}\n{_fix([spec for _, spec in leaves])}", lead=f"{lead}.")


def _explain_missing_bounds(error: Exception, action_spec: Nest) -> Exception | None:
    for path, spec in flatten_with_tuple_paths(action_spec):
        if not hasattr(spec, "maximum"):
            return reworded(
                error,
                f"Q-learning counts the actions from the bounds of action_spec, and"
                f" {show_path(path) if path else 'it'} has none. Declare it in the environment as"
                " BoundedArraySpec((), np.int32, 0, num_actions - 1).",
            )
    return None


def _in_words(path: Path, spec: Any) -> str:
    kind = f"{tf.as_dtype(spec.dtype).name} {show_shape(tuple(spec.shape))}"
    bounds = shorten(f"from {spec.minimum.tolist()} to {spec.maximum.tolist()}", 80)
    return f"{show_path(path) if path else 'it'} is {kind} {bounds}"


def _fix(specs: list[Any]) -> str:
    if any(tf.as_dtype(spec.dtype).is_floating for spec in specs):
        return (
            "Give it wrappers.ActionDiscretizeWrapper(env, num_actions=5), or use an agent for"
            " continuous actions, such as SacAgent or PPOAgent."
        )
    minima, maxima = (
        [int(one) for spec in specs for one in np.broadcast_to(getattr(spec, end), spec.shape).flat]
        for end in ("minimum", "maximum")
    )
    sizes = [high - low + 1 for low, high in zip(minima, maxima)]
    if len(sizes) == 1:
        if len(specs[0].shape):
            return "Declare it with shape ()."
        return "Give it wrappers.ActionOffsetWrapper(env)."
    count = math.prod(sizes)
    if count > np.iinfo(np.int16).max:
        return "These have too many combinations for one Q-value each: use PPOAgent."
    offset = f" + {minima}" if any(minima) else ""
    return (
        "Use PPOAgent, or number the combinations in the environment:\n"
        f"    action_spec = BoundedArraySpec((), np.int32, 0, {count - 1})\n"
        f"    parts = np.array(np.unravel_index(action, {sizes})){offset}  # in _step"
    )
