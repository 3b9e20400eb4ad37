"""`CategoricalQPolicy` samples at its temperature.

Evidence: it documents `temperature` as that of its sampling, which near 0 takes the best action.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

#: What a temperature of 0 counts as.
_COLDEST = 1e-12
_patch = Patch(__name__, reason="CategoricalQPolicy ignores its temperature")


@_patch.replace("tf_agents.policies.categorical_q_policy:CategoricalQPolicy._distribution")
def _distribution(original: Callable[..., Nest]) -> Callable[..., Nest]:
    def distribution(self: object, time_step: Nest, policy_state: Nest) -> Nest:
        return _at_temperature(self, original(self, time_step, policy_state))

    return distribution


@unconverted
def _at_temperature(policy: Any, step: Nest) -> Nest:
    if tf.get_static_value(policy._temperature) == 1:
        return step
    _notices.say(_patch)
    logits = step.action.logits - tf.reduce_max(step.action.logits, -1, keepdims=True)
    logits /= tf.maximum(policy._temperature, _COLDEST)
    return step._replace(action=step.action.copy(logits=logits))
