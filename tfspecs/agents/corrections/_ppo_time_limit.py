"""PPO bootstraps from the value of the last observation where a time limit ends an episode.

Evidence: `time_step.truncation` and the `TimeLimit` wrapper end an episode and keep its discount,
and the docstring of `compute_advantages` has a discount of zero for terminal steps. PPO sets it to
zero at every last step. Pardo et al. (2018), "Time Limits in Reinforcement Learning", show the
harm.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._last_steps import is_last, may_have_any
from tfspecs.agents.corrections._stand_in import StandIn

_AGENT = "tf_agents.agents.ppo.ppo_agent:PPOAgent"
_patch = Patch(__name__, reason="PPO takes a time limit for a termination, and does not bootstrap")


@_patch.replace(f"{_AGENT}.compute_return_and_advantage")
def _returns(original: Callable[..., Nest]) -> Callable[..., Nest]:
    def compute_return_and_advantage(self: Any, next_time_steps: Nest, value_preds: Tensor) -> Nest:
        agent = _bootstrapping(self, next_time_steps, value_preds)
        return original(agent, next_time_steps, value_preds)

    return compute_return_and_advantage


@unconverted
def _bootstrapping(agent: Any, following: Nest, values: Tensor) -> object:
    """The agent, with the discounted last value added to the reward before each time limit.

    It is added after the rewards are normalized, since values are in those units.
    """
    is_cut = is_last(following.step_type) & tf.not_equal(following.discount, 0)
    if not may_have_any(is_cut):
        return agent
    _notices.say(_patch)
    rest = following.discount * agent._discount_factor * values[:, 1:]

    def normalize(rewards: Tensor, **options: object) -> Tensor:
        if agent._reward_normalizer:
            rewards = agent._reward_normalizer.normalize(rewards, **options)
        return tf.where(is_cut, rewards + rest, rewards)

    return StandIn(agent, _reward_normalizer=SimpleNamespace(normalize=normalize))


@_patch.replace(f"{_AGENT}._preprocess")
def _preprocessing(original: Callable[..., Nest]) -> Callable[..., Nest]:
    def preprocess(self: Any, experience: Nest) -> Nest:
        ended = _ended_where_last_step_is_missing(experience)
        result = original(self, ended)
        return result if ended is experience else result._replace(discount=experience.discount)

    return preprocess


@unconverted
def _ended_where_last_step_is_missing(experience: Nest) -> Nest:
    """Where a program has dropped an episode's last step, the next value is another episode's."""
    try:
        ends, discount = is_last(experience.next_step_type), experience.discount
        is_missing = ends & ~tf.roll(is_last(experience.step_type), -1, axis=-1)
        return experience._replace(discount=tf.where(is_missing, tf.zeros_like(discount), discount))
    except (AttributeError, TypeError, ValueError, tf.errors.InvalidArgumentError):
        return experience  # It does not fit the spec, which the original reports.
