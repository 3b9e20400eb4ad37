"""PPO's `log_prob_clipping` clips both log probabilities of the importance ratio.

Evidence: in Schulman et al. (2017) the ratio is 1 while the policy has not changed. PPO clips only
the new log probability, so the ratio of an unlikely action is far above 1, and can overflow, which
the docstring says that the option prevents.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

_patch = Patch(
    __name__, reason="PPO's `log_prob_clipping` clips only one side of the importance ratio"
)


@_patch.replace("tf_agents.agents.ppo.ppo_agent:PPOAgent.policy_gradient_loss")
def _loss(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def policy_gradient_loss(
        self: Any,
        time_steps: Nest,
        actions: Nest,
        sample_action_log_probs: Tensor,
        *args: object,
        **kwargs: object,
    ) -> Tensor:
        limit = self._log_prob_clipping
        if limit > 0:
            _notices.say(_patch)
            sample_action_log_probs = tf.clip_by_value(sample_action_log_probs, -limit, limit)
        return original(self, time_steps, actions, sample_action_log_probs, *args, **kwargs)

    return policy_gradient_loss
