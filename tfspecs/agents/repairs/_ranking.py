"""A ranking policy logs a long warning at every call, about a class of TF-Agents."""

from __future__ import annotations

from typing import Any

from tfspecs.agents._patching import Patch


@Patch(__name__, "ranking_noise").replace(
    "tf_agents.bandits.policies.ranking_policy:PenalizedPlackettLuce._parameter_properties",
    "tf_agents.bandits.policies.ranking_policy:NoPenaltyPlackettLuce._parameter_properties",
    with_owner=True,
)
def _without_warning(original: object, distribution: Any) -> object:
    """TensorFlow Probability's method only calls that of the base class, and warns."""
    return distribution.__base__._parameter_properties
