"""SAC, CQL-SAC, DDPG, TD3 and REINFORCE learn nothing from the pair that joins two episodes.

Such a pair counts as a loss of 0 in the mean, as it does in DQN.

Evidence: the environment ignores the action at an episode's last step, so the pair is no transition
of the papers. `DqnAgent` and `PPOAgent` mask it, SAC's examples filter it out by hand, and
`DdpgAgent` has a note that its mask is missing (tensorflow/agents#156).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._last_steps import is_last, may_have_any, zeroed
from tfspecs.agents.corrections._row_weights import as_column
from tfspecs.agents.corrections._stand_in import StandIn

_SAC = "tf_agents.agents.sac.sac_agent:SacAgent"
_CQL = "tf_agents.agents.cql.cql_sac_agent:CqlSacAgent"
_DDPG = "tf_agents.agents.ddpg.ddpg_agent:DdpgAgent"
_TD3 = "tf_agents.agents.td3.td3_agent:Td3Agent"
_Method = Callable[..., Nest]

_patch = Patch(
    __name__,
    reason="SAC, CQL-SAC, DDPG, TD3 and REINFORCE learn from the pair that joins two episodes",
)


@unconverted
def boundaries(steps: Nest) -> Tensor | None:
    """Which of the pairs that start at these steps join two episodes, or None if none does."""
    flags = is_last(steps.step_type)
    if not may_have_any(flags):
        return None
    _notices.say(_patch)
    return flags


# These agents sum over time before they apply weights, so weights cannot leave out one step of a
# sequence. The terms of each loss are set to 0 instead.
@unconverted
def _masked_loss(loss: _Method, flags: Tensor | None) -> _Method:
    if flags is None:
        return loss

    def masked(targets: Tensor, predictions: Tensor) -> Tensor:
        return loss(zeroed(targets, flags), zeroed(predictions, flags))

    return masked


@unconverted
class _MaskedCritic(StandIn):
    def __init__(self, network: _Method, flags: Tensor) -> None:
        super().__init__(network, _network=network, _flags=flags)

    def __call__(self, *args: object, **kwargs: object) -> Nest:
        values, state = self._network(*args, **kwargs)
        return zeroed(values, self._flags), state


@_patch.replace(f"{_SAC}.critic_loss", f"{_CQL}._critic_loss_with_optional_entropy_term")
def _soft_critic_loss(original: _Method) -> _Method:
    def critic_loss(
        self: Any,
        time_steps: Nest,
        actions: Nest,
        next_time_steps: Nest,
        td_errors_loss_fn: _Method,
        *args: object,
        **kwargs: object,
    ) -> Tensor:
        loss = _masked_loss(td_errors_loss_fn, boundaries(time_steps))
        return original(self, time_steps, actions, next_time_steps, loss, *args, **kwargs)

    return critic_loss


@_patch.replace(f"{_DDPG}.critic_loss", f"{_TD3}.critic_loss")
def _critic_loss(original: _Method) -> _Method:
    def critic_loss(self: Any, time_steps: Nest, *args: object, **kwargs: object) -> Tensor:
        loss = _masked_loss(self._td_errors_loss_fn, boundaries(time_steps))
        return original(StandIn(self, _td_errors_loss_fn=loss), time_steps, *args, **kwargs)

    return critic_loss


@_patch.replace(
    f"{_SAC}.actor_loss", f"{_SAC}.alpha_loss", f"{_DDPG}.actor_loss", f"{_TD3}.actor_loss"
)
def _actor_loss(original: _Method) -> _Method:
    def actor_loss(self: Any, time_steps: Nest, *args: object, **kwargs: object) -> Tensor:
        return original(_masked_agent(self, boundaries(time_steps)), time_steps, *args, **kwargs)

    return actor_loss


@unconverted
def _masked_agent(agent: Any, flags: Tensor | None) -> object:
    """The agent, with values, log probabilities and a target entropy of 0 at these steps."""
    if flags is None:
        return agent

    def actions_and_log_probs(*args: object, **kwargs: object) -> Nest:
        actions, log_probs = agent._actions_and_log_probs(*args, **kwargs)
        return actions, zeroed(log_probs, flags)

    masked: dict[str, object] = {
        name: _MaskedCritic(getattr(agent, name), flags)
        for name in ("_critic_network", "_critic_network_1", "_critic_network_2")
        if hasattr(agent, name)
    }
    if hasattr(agent, "_target_entropy"):
        masked["_target_entropy"] = tf.cast(~flags, tf.float32) * _floats(agent._target_entropy)
    return StandIn(agent, _actions_and_log_probs=actions_and_log_probs, **masked)


@_patch.replace(f"{_CQL}._train")
def _cql_train(original: _Method) -> _Method:
    """Its `actor_loss` is a `tf.function`, which each new stand-in would trace again."""

    def train(self: Any, experience: Nest, weights: Any) -> Nest:
        def actor_loss(time_steps: Nest, actions: Nest, weights: Any) -> Tensor:
            if len(time_steps.step_type.shape) == 1:
                weights = None if weights is None else tf.reshape(weights, [-1])
                weights = _masked_weights(weights, boundaries(time_steps))
            return self.actor_loss(time_steps, actions=actions, weights=weights)

        agent = StandIn(self, actor_loss=actor_loss) if _patch.is_active else self
        return original(agent, experience, weights)

    return train


@_patch.replace("tf_agents.agents.reinforce.reinforce_agent:ReinforceAgent.total_loss")
def _reinforce_loss(original: _Method) -> _Method:
    """Its policy gradient has a mask. Its baseline and its entropy have none."""

    def total_loss(
        self: Any, experience: Nest, returns: Tensor, weights: Any, training: bool = False
    ) -> Nest:
        weights = as_column(weights, experience)
        if self._baseline or self._entropy_regularization:
            weights = _masked_weights(weights, boundaries(experience))
        return original(self, experience, returns, weights, training)

    return total_loss


@unconverted
def _masked_weights(weights: Any, flags: Tensor | None) -> Any:
    if flags is None:
        return weights
    return tf.cast(~flags, tf.float32) * (1.0 if weights is None else _floats(weights))


def _floats(value: object) -> Tensor:
    return tf.cast(value, tf.float32)
