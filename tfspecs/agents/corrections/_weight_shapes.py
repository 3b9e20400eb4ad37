"""Each weight multiplies the loss of its own example.

Evidence: `TFAgent.train` documents that weights are multiplied element by element with the loss
of each entry of the batch.

Weights `[B, 1]` and losses `[B]` broadcast to `[B, B]`, which gives each example the same weight.
"""

from __future__ import annotations

from collections.abc import Callable

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

_Method = Callable[..., Nest]
_BANDITS = "tf_agents.bandits.agents"
_patch = Patch(
    __name__,
    reason="weights with a time axis are broadcast against the losses of other examples",
    wraps_own=True,
)


@_patch.replace("tf_agents.utils.common:aggregate_losses")
def _aggregating(original: _Method) -> _Method:
    def aggregate_losses(
        per_example_loss: Nest = None, sample_weight: Nest = None, *args: object, **kwargs: object
    ) -> Nest:
        weights = _without_extra_axes(sample_weight, per_example_loss)
        return original(per_example_loss, weights, *args, **kwargs)

    return aggregate_losses


@unconverted
def _without_extra_axes(weights: Nest, losses: Tensor | None) -> Nest:
    if weights is None or losses is None or not _patch.is_active:
        return weights
    shape, rank = tf.convert_to_tensor(weights).shape, losses.shape.rank
    if not rank or (shape.rank or 0) <= rank or shape[rank:].num_elements() != 1:
        return weights
    _notices.say(_patch)
    return tf.squeeze(tf.cast(weights, losses.dtype), list(range(rank, shape.rank)))


@_patch.replace(
    f"{_BANDITS}.greedy_reward_prediction_agent:GreedyRewardPredictionAgent._loss",
    f"{_BANDITS}.greedy_multi_objective_neural_agent:GreedyMultiObjectiveNeuralAgent._loss",
    f"{_BANDITS}.linear_bandit_agent:LinearBanditAgent._loss",
    f"{_BANDITS}.linear_bandit_agent:LinearBanditAgent._train",
    f"{_BANDITS}.neural_linucb_agent:NeuralLinUCBAgent._train",
)
def _bandit(original: _Method) -> _Method:
    def method(
        self: object, experience: Nest, weights: Nest = None, *args: object, **kwargs: object
    ) -> Nest:
        return original(self, experience, _for_each_step(weights, experience), *args, **kwargs)

    return method


@unconverted
def _for_each_step(weights: Nest, experience: Nest) -> Nest:
    """Bandit agents flatten `[B, T]` steps to `[B * T]`, and leave the weights as they are."""
    if weights is None or not _patch.is_active or not hasattr(experience, "step_type"):
        return weights
    given, steps = tf.convert_to_tensor(weights), tf.convert_to_tensor(experience.step_type)
    if steps.shape.rank != 2 or given.shape.rank not in (1, 2):
        return weights
    if given.shape.rank == 2:
        given = tf.reshape(tf.broadcast_to(given, tf.shape(steps)), [-1])
    elif steps.shape[1] == 1 or given.shape[0] in {1, steps.shape.num_elements()} - {None}:
        return weights
    else:
        given = tf.repeat(given, tf.size(steps) // tf.size(given))
    _notices.say(_patch)
    return given
