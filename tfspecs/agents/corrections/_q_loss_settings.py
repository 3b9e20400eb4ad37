"""`agent.loss` of DQN and C51 is the loss that `agent.train` minimizes.

Evidence: the agents document `gamma` as the discount for future rewards and `reward_scale_factor`
as the scale of the reward, and `train` uses both.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

_DQN = "tf_agents.agents.dqn.dqn_agent"
_patch = Patch(
    __name__, reason="`agent.loss` of DQN and C51 ignores the agent's gamma and reward_scale_factor"
)


@_patch.replace("tf_agents.agents.tf_agent:TFAgent.loss")
def _loss(original: Callable[..., Nest]) -> Callable[..., Nest]:
    def loss(self: object, *args: object, **kwargs: object) -> Nest:
        return original(self, *args, **_with_settings(self, kwargs))

    return loss


@unconverted
def _with_settings(agent: Any, kwargs: dict) -> dict:
    if not issubclass(type(agent), getattr(sys.modules.get(_DQN), "DqnAgent", ())):
        return kwargs
    settings = {}
    for name in ("gamma", "reward_scale_factor"):
        own = getattr(agent, f"_{name}", 1)
        if name in kwargs or (isinstance(own, (int, float)) and own == 1):
            continue
        if name in inspect.signature(agent._loss).parameters:  # A subclass's may lack it.
            _notices.say(_patch)
            settings[name] = own
    return {**kwargs, **settings}
