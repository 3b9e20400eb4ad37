"""Cloning a scalar continuous action has one loss for each example, which its weight multiplies.

Evidence: `BehavioralCloningAgent` documents that its loss function gives a value for each element
of the batch. [Reported](https://github.com/tensorflow/agents/issues/712).
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

_patch = Patch(
    __name__,
    reason="cloning a scalar continuous action averages the errors before it applies the weights",
)


class _WithLastAxis:
    """Stands for the network. The original averages over the last axis, so this adds one."""

    @unconverted
    def __init__(self, network: Nest) -> None:
        self._network = network
        self.get_initial_state = network.get_initial_state

    def __call__(self, *args: object, **kwargs: object) -> Nest:
        output, state = self._network(*args, **kwargs)
        return tf.nest.map_structure(_as_vector, output), state


@unconverted
def _as_vector(action: Nest) -> Nest:
    if isinstance(action, sys.modules["tensorflow_probability"].distributions.Distribution):
        action = action.sample()
    return tf.expand_dims(action, -1)


@_patch.replace(
    "tf_agents.agents.behavioral_cloning.behavioral_cloning_agent"
    ":BehavioralCloningAgent._continuous_loss_fn"
)
def _loss(original: Callable[..., Nest]) -> Callable[..., Nest]:
    def loss(self: Any, experience: Nest, training: bool = False) -> Nest:
        if not _patch.is_active or tf.nest.flatten(self.action_spec)[0].shape.rank:
            return original(self, experience, training)
        _notices.say(_patch)
        agent = StandIn(self, _cloning_network=_WithLastAxis(self._cloning_network))
        actions = tf.nest.map_structure(_as_vector, experience.action)
        return original(agent, experience._replace(action=actions), training)

    return loss
