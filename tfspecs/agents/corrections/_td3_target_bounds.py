"""TD3 clips its noisy target action to the bounds of the action spec.

Evidence: Fujimoto et al. (2018) smooth the target over similar actions, and their code clips the
sum of action and noise. `Td3Agent` asks its target critics about actions that its own spec forbids,
on which no critic has been trained.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

_patch = Patch(__name__, reason="TD3's noisy target action can lie outside the action's bounds")


@_patch.replace("tf_agents.agents.td3.td3_agent:Td3Agent.critic_loss")
def _critic_loss(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def critic_loss(self: Any, *args: object, **kwargs: object) -> Tensor:
        agent = StandIn(
            self,
            _target_critic_network_1=_clipping(self._target_critic_network_1, self.action_spec),
            _target_critic_network_2=_clipping(self._target_critic_network_2, self.action_spec),
        )
        return original(agent, *args, **kwargs)

    return critic_loss


@unconverted
def _clipping(network: Callable[..., Nest], action_spec: Nest) -> Callable[..., Nest]:
    @unconverted
    def critic(inputs: tuple[Nest, Nest], *args: object, **kwargs: object) -> Nest:
        observation, actions = inputs
        leaves = map(_clipped, tf.nest.flatten(actions), tf.nest.flatten(action_spec))
        actions = tf.nest.pack_sequence_as(actions, list(leaves))
        return network((observation, actions), *args, **kwargs)

    return critic


def _clipped(action: Tensor, spec: Any) -> Tensor:
    if not hasattr(spec, "minimum"):
        return action
    _notices.say(_patch)
    return tf.minimum(tf.maximum(action, spec.minimum), spec.maximum)
