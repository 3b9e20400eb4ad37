"""`agent.loss` of DQN and C51 is the loss that `agent.train` minimizes.

Evidence: the agents document `gamma` as the discount for future rewards and `reward_scale_factor`
as the scale of the reward, and `train` uses both.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

# Patches are applied in the order of their names, so `n_step` gets the gamma that this one adds.
_patch = Patch(
    __name__, reason="`agent.loss` of DQN and C51 ignores the agent's gamma and reward_scale_factor"
)


@_patch.replace(
    "tf_agents.agents.dqn.dqn_agent:DqnAgent._loss",
    "tf_agents.agents.categorical_dqn.categorical_dqn_agent:CategoricalDqnAgent._loss",
)
def _loss(original: Callable[..., Nest]) -> Callable[..., Nest]:
    def loss(self: object, experience: Nest, *args: object, **kwargs: object) -> Nest:
        return original(self, experience, *args, **_with_settings(self, args, kwargs))

    return loss


@unconverted
def _with_settings(agent: Any, args: tuple, kwargs: dict) -> dict:
    settings = {}
    for place, name in enumerate(("gamma", "reward_scale_factor"), 1):
        own = getattr(agent, f"_{name}")
        is_default = isinstance(own, (int, float)) and own == 1
        if _patch.is_active and len(args) <= place and name not in kwargs and not is_default:
            _notices.say(_patch)
            settings[name] = own
    return {**kwargs, **settings}
