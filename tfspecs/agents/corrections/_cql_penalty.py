"""CQL-SAC's penalty applies the weights, and has the uniform density of any bounds.

Evidence: the docstring of `train` has weights for the total loss, and the penalty never gets them.
Appendix F of Kumar et al. (2020) divides by the uniform density. Where each dimension has its own
bounds, the code sums their logarithms and then also multiplies by the number of dimensions.
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._boundary_pairs import boundaries
from tfspecs.agents.corrections._last_steps import zeroed
from tfspecs.agents.corrections._stand_in import StandIn

_AGENT = "tf_agents.agents.cql.cql_sac_agent:CqlSacAgent"
_Method = Callable[..., Nest]
#: The weights of the running `_train`. A subclass's `_cql_loss` has no argument for them.
_weights: contextvars.ContextVar[Any] = contextvars.ContextVar("weights", default=None)

_patch = Patch(
    __name__,
    reason="CQL-SAC's penalty ignores weights, and has a wrong density for a vector of bounds",
)


@_patch.replace(f"{_AGENT}._train")
def _train(original: _Method) -> _Method:
    def train(self: Any, experience: Nest, weights: Any) -> Nest:
        token = _weights.set(weights)
        try:
            return original(self, experience, weights)
        finally:
            _weights.reset(token)

    return train


@_patch.replace(f"{_AGENT}._cql_loss")
def _penalty(original: _Method) -> _Method:
    """The original gives only a mean, so each row's penalty is computed from what it has drawn."""

    def cql_loss(self: Any, time_steps: Nest, actions: Nest, training: bool = False) -> Tensor:
        draws: list[Nest] = []
        values: list[Nest] = []
        draw = _recording(self._sample_and_transpose_actions_and_log_probs, draws)
        evaluate = _recording(self._get_q_values, values)
        agent = StandIn(
            self, _sample_and_transpose_actions_and_log_probs=draw, _get_q_values=evaluate
        )
        loss = original(agent, time_steps, actions, training)
        return _corrected(loss, self, time_steps, draws[0][1], values)

    return cql_loss


@unconverted
def _recording(method: _Method, results: list[Nest]) -> _Method:
    def call(*args: object, **kwargs: object) -> Nest:
        results.append(method(*args, **kwargs))
        return results[-1]

    return call


@unconverted
def _corrected(loss: Tensor, agent: Any, steps: Nest, log_probs: Tensor, values: Nest) -> Tensor:
    """`values` has both critics' values of the policy's, the uniform and the batch's actions."""
    (spec,) = tf.nest.flatten(agent.action_spec)
    widths, weights, flags = spec.maximum - spec.minimum, _weights.get(), boundaries(steps)
    if weights is not None or np.size(widths) * spec.shape[0] != spec.shape.num_elements():
        _notices.say(_patch)
    elif flags is None:
        return loss
    log_volume = np.log(np.broadcast_to(widths, spec.shape)).sum()
    scale, penalties = agent._softmax_temperature, []
    for drawn, uniform, taken in zip(*values):
        terms = [drawn * scale - log_probs[..., None], uniform * scale + log_volume]
        penalties.append(tf.reduce_logsumexp(tf.concat(terms, 1), 1) / scale - taken)
    penalty = tf.add_n(penalties) if flags is None else zeroed(tf.add_n(penalties), flags)
    if weights is not None:
        penalty *= tf.reshape(
            tf.cast(weights, penalty.dtype), [-1] + [1] * (penalty.shape.rank - 1)
        )
    return tf.reduce_mean(penalty) / 2
