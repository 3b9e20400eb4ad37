"""The noise on CQL-SAC's rewards has the variance that `reward_noise_variance` gives.

Evidence: the argument's name and docstring say variance. The code takes it as the standard
deviation.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

_patch = Patch(__name__, reason="CQL-SAC takes `reward_noise_variance` as a standard deviation")


@_patch.replace(
    "tf_agents.agents.cql.cql_sac_agent:CqlSacAgent._critic_loss_with_optional_entropy_term"
)
def _critic_loss(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def critic_loss(self: Any, *args: object, **kwargs: object) -> Tensor:
        return original(_with_deviation(self), *args, **kwargs)

    return critic_loss


@unconverted
def _with_deviation(agent: Any) -> object:
    variance = agent._reward_noise_variance
    if not tf.is_tensor(variance) and (variance <= 0 or variance == 1):
        return agent
    _notices.say(_patch)
    return StandIn(agent, _reward_noise_variance=variance**0.5)
