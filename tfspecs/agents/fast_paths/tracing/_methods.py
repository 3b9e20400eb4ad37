"""An eager `policy.action` or `agent.train` runs as a graph, while its guards hold."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from tfspecs._tensorflow import is_plain_eager, private, unconverted
from tfspecs._types import Nest
from tfspecs.agents._options import options
from tfspecs.agents._patching import Patch
from tfspecs.agents.fast_paths.tracing._guard import Guard
from tfspecs.agents.fast_paths.tracing._schedule import Schedule
from tfspecs.agents.fast_paths.tracing._tally import tallies

_patch = Patch(__name__, "tracing")

_Method = Callable[..., Nest]


# AutoGraph converts each replacement, and through it the original and the program's own code.
@_patch.replace("tf_agents.policies.tf_policy:TFPolicy.action")
def _action(original: _Method) -> _Method:
    def action(self: object, time_step: Nest, policy_state: Nest = (), seed: Any = None) -> Nest:
        schedule = _schedule_of(self, "policy", "action", seed is None, options.trace_policies)
        if schedule is None:
            return original(self, time_step, policy_state, seed)
        forced = _guard_attributes if options.trace_policies else None
        return schedule.call(original, (time_step, policy_state), {}, forced)

    return action


@_patch.replace("tf_agents.agents.tf_agent:TFAgent.train")
def _train(original: _Method) -> _Method:
    def train(self: object, experience: Nest, weights: Any = None, **kwargs: Any) -> Nest:
        schedule = _schedule_of(self, "agent", "train", True, False)
        if schedule is None:
            return original(self, experience, weights, **kwargs)
        return schedule.call(original, (experience, weights), kwargs, None)

    return train


@unconverted
def _schedule_of(
    owner: object, noun: str, method: str, is_unseeded: bool, is_forced: bool
) -> Schedule | None:
    """None if this call must be eager."""
    if not (_patch.is_active and (is_forced or not options.exact) and private.summary_state):
        return None
    kept = own_state(owner, method)
    if kept is None or not is_plain_eager():
        return None
    schedule = kept.get("_tfspecs_schedule")
    if schedule is None:
        tally = tallies[f"{type(owner).__name__}.{method}"]
        schedule = kept["_tfspecs_schedule"] = Schedule(owner, noun, tally)
    if not is_unseeded:
        schedule.tally.note_eager("`seed=` asks for the eager call's random numbers")
    # A shallow copy shares the state of its original.
    return schedule if is_unseeded and schedule.owner is owner else None


def own_state(owner: object, method: str) -> dict[str, Any] | None:
    """A dict that lives as long as a policy or an agent, and is no part of its own attributes.

    TF-Agents makes a function for each of them, and this is that function's.
    """
    function = vars(owner).get(f"_{method}_fn")
    return vars(function) if type(function) is FunctionType else None


def _guard_attributes(policy: object) -> Guard:
    """For `trace_policies`: it notices an assignment to a policy, or to one that it wraps."""
    base = sys.modules["tf_agents.policies.tf_policy"].TFPolicy
    guard, policies = Guard(), [policy]
    for outer in policies:
        attributes = vars(outer)
        guard.add_size(attributes, "an attribute of the policy")
        for name, value in attributes.items():
            guard.add_item(attributes, name, f"policy.{name}")
            if isinstance(value, base) and not any(value is seen for seen in policies):
                policies.append(value)
    return guard.seal()
