"""PPO, REINFORCE, DDPG and TD3 apply each of a batch's weights to its own row.

Evidence: the docstring of `TFAgent.train` takes weights of shape `[batch]`. PPO and REINFORCE
multiply them with losses of shape `[batch, time]`, and DDPG with `[batch, action]`. That is an
error, or it weights the wrong axis, or it gives each row the mean weight. The critics of DDPG and
TD3 do the last with weights of shape `[batch, 1]`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

_Method = Callable[..., Nest]
_patch = Patch(
    __name__,
    reason="PPO, REINFORCE, DDPG and TD3 spread a batch's weights along the wrong axis",
)


@unconverted
def as_column(weights: Any, steps: Nest) -> Any:
    """`[B, 1]` for weights of shape `[B]`. Any others stay as they are."""
    if weights is None or not _patch.is_active or not hasattr(steps, "step_type"):
        return weights
    vector = tf.cast(weights, tf.float32)
    rows = tf.convert_to_tensor(steps.step_type).shape[:1]
    if vector.shape.rank != 1 or not vector.shape.is_compatible_with(rows):
        return weights
    _notices.say(_patch)
    return vector[:, None]


@_patch.replace("tf_agents.agents.ppo.ppo_agent:PPOAgent._train")
def _ppo_train(original: _Method) -> _Method:
    def train(self: Any, experience: Nest, weights: Any) -> Nest:
        return original(self, experience, as_column(weights, experience))

    return train


@unconverted
def _as_vector(weights: Any) -> Any:
    """`[B]` for weights of shape `[B, 1]`. Any others stay as they are."""
    if weights is None or tf.convert_to_tensor(weights).shape[1:] != [1]:
        return weights
    _notices.say(_patch)
    return tf.cast(weights, tf.float32)[:, 0]


@_patch.replace(
    "tf_agents.agents.ddpg.ddpg_agent:DdpgAgent.critic_loss",
    "tf_agents.agents.td3.td3_agent:Td3Agent.critic_loss",
)
def _critic_loss(original: _Method) -> _Method:
    def critic_loss(
        self: Any,
        time_steps: Nest,
        actions: Nest,
        next_time_steps: Nest,
        weights: Any = None,
        training: bool = False,
    ) -> Tensor:
        if not self.time_step_spec.reward.shape.rank:  # A column fits a vector of rewards.
            weights = _as_vector(weights)
        return original(self, time_steps, actions, next_time_steps, weights, training)

    return critic_loss


@_patch.replace("tf_agents.agents.ddpg.ddpg_agent:DdpgAgent.actor_loss")
def _ddpg_actor_loss(original: _Method) -> _Method:
    def actor_loss(
        self: Any, time_steps: Nest, weights: Any = None, training: bool = False
    ) -> Nest:
        agent, weights = _with_vector_actions(self, time_steps, _as_vector(weights))
        return original(agent, time_steps, weights, training)

    return actor_loss


@unconverted
def _with_vector_actions(agent: Any, steps: Nest, weights: Any) -> tuple[object, Any]:
    """Weights as a column, and an agent whose actions are all vectors, so that the column fits."""
    specs = tf.nest.flatten(agent.action_spec)
    column = as_column(weights, steps) if any(spec.shape.rank for spec in specs) else weights
    if column is weights:
        return agent, weights
    if all(spec.shape.rank == 1 for spec in specs):
        return agent, column

    @unconverted
    def reshaped(actions: Nest, shapes: list[list[int]]) -> Nest:
        outer = tf.unstack(tf.shape(steps.step_type))
        leaves = [
            tf.reshape(x, outer + shape) for x, shape in zip(tf.nest.flatten(actions), shapes)
        ]
        return tf.nest.pack_sequence_as(actions, leaves)

    def actor(*args: object, **kwargs: object) -> Nest:
        actions, state = agent._actor_network(*args, **kwargs)
        return reshaped(actions, [[spec.shape.num_elements()] for spec in specs]), state

    def critic(inputs: tuple[Nest, Tensor], **kwargs: object) -> Nest:
        actions = reshaped(inputs[1], [spec.shape.as_list() for spec in specs])
        return agent._critic_network((inputs[0], actions), **kwargs)

    return StandIn(agent, _actor_network=actor, _critic_network=critic), column
