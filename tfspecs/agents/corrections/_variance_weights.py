"""A heteroscedastic bandit's weights multiply the whole loss of each example.

Evidence: the agents document that the loss is scaled by the weights. They leave out the term for
the log variance, so an example of weight 0 drives its predicted variance to 0.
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
_BANDITS = "tf_agents.bandits.agents"
_patch = Patch(
    __name__, reason="heteroscedastic bandits do not weight the log variance in the loss"
)


@unconverted
class _Recording:
    """Stands for a network, and keeps the log variances that it gives."""

    def __init__(self, network: _Method) -> None:
        self._network = network

    def __call__(self, *args: object, **kwargs: object) -> Nest:
        predictions, state = self._network(*args, **kwargs)
        self._log_variances = predictions.log_variance
        return predictions, state

    def weighted(self, loss: Tensor, actions: Tensor, weights: Any) -> Tensor:
        """`loss` is a mean in TF-Agents 0.19, and has a value for each example on its master."""
        _notices.say(_patch)
        indices = tf.cast(actions, tf.int32)
        chosen = tf.gather(self._log_variances, indices, batch_dims=len(indices.shape))
        missing = 0.5 * (tf.cast(weights, chosen.dtype) - 1) * chosen
        return loss + (missing if loss.shape.rank else tf.reduce_mean(missing))


@_patch.replace(
    f"{_BANDITS}.greedy_reward_prediction_agent:GreedyRewardPredictionAgent._loss", with_owner=True
)
def _loss(original: _Method, owner: type) -> _Method:
    name = "reward_loss" if hasattr(owner, "reward_loss") else "per_example_reward_loss"
    stock = getattr(owner, name)

    def loss(self: Any, experience: Nest, weights: Any = None, training: bool = False) -> Nest:
        is_stock = getattr(getattr(self, name), "__func__", None) is stock
        if weights is None or not (_patch.is_active and self._heteroscedastic and is_stock):
            return original(self, experience, weights, training)

        def reward_loss(observations: Nest, actions: Tensor, *args: object) -> Tensor:
            network = _Recording(self._reward_network)
            found = stock(StandIn(self, _reward_network=network), observations, actions, *args)
            return network.weighted(found, actions, weights)

        return original(StandIn(self, **{name: reward_loss}), experience, weights, training)

    return loss


@_patch.replace(
    f"{_BANDITS}.greedy_multi_objective_neural_agent"
    ":GreedyMultiObjectiveNeuralAgent._single_objective_loss"
)
def _objective_loss(original: _Method) -> _Method:
    def objective_loss(
        self: Any,
        objective_idx: int,
        observations: Nest,
        actions: Tensor,
        single_objective_values: Tensor,
        weights: Any = None,
        training: bool = False,
    ) -> Tensor:
        args = objective_idx, observations, actions, single_objective_values, weights, training
        is_valid = 0 <= objective_idx < self._num_objectives
        if weights is None or not (is_valid and self._heteroscedastic[objective_idx]):
            return original(self, *args)
        network = _Recording(self._objective_networks[objective_idx])
        loss = original(StandIn(self, _objective_networks={objective_idx: network}), *args)
        return network.weighted(loss, actions, weights)

    return objective_loss
