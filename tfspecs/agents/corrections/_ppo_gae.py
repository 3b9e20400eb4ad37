"""PPO's generalized advantage estimate bootstraps from the value after the window.

Evidence: the last TD residual of Schulman et al. (2016) has the value of the next state, and the
docstring of `compute_advantages` keeps the final prediction for that. The code drops it, and takes
the one before it (tensorflow/agents#953).
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from tfspecs._types import Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

_patch = Patch(
    __name__, reason="PPO's GAE bootstraps from the last value in the window, not the one after it"
)


@_patch.replace("tf_agents.agents.ppo.ppo_agent:PPOAgent.compute_advantages")
def _advantages(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def compute_advantages(
        self: Any, rewards: Tensor, returns: Tensor, discounts: Tensor, value_preds: Tensor
    ) -> Tensor:
        if not self._use_gae:
            return original(self, rewards, returns, discounts, value_preds)
        _notices.say(_patch)
        return sys.modules["tf_agents.utils.value_ops"].generalized_advantage_estimation(
            value_preds[:, :-1], value_preds[:, -1], discounts, rewards, self._lambda, False
        )

    return compute_advantages
