"""Policies for discrete actions that do not start at 0 take each action of their spec.

Evidence: `CategoricalProjectionNetwork` makes one logit for each value from the spec's `minimum` to
its `maximum`, and `QPolicy` and the cloning loss count them from `minimum`.

The variables keep their shapes. Logit `i` now means the action `minimum + i`.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

_Method = Callable[..., Nest]
_SHIFTED = "tf_agents.distributions.shifted_categorical"
_BANDITS = "tf_agents.bandits.policies"
_patch = Patch(
    __name__,
    reason="actor networks and some bandit policies count discrete actions from 0 whatever the"
    " spec's minimum is, so one that was trained without this correction acts differently now",
)


@_patch.replace(
    "tf_agents.networks.categorical_projection_network"
    ":CategoricalProjectionNetwork._output_distribution_spec"
)
def _projection(original: _Method) -> _Method:
    def distribution_spec(self: object, output_shape: Nest, sample_spec: Nest, name: str) -> Nest:
        spec = original(self, output_shape, sample_spec, name)
        if not np.any(sample_spec.minimum):
            return spec
        _notices.say(_patch)
        return type(spec)(
            importlib.import_module(_SHIFTED).ShiftedCategorical,
            spec.input_params_spec,
            sample_spec,
            dtype=sample_spec.dtype,
            shift=sample_spec.minimum,
        )

    return distribution_spec


@_patch.replace(f"{_SHIFTED}:ShiftedCategorical.__init__")
def _listing_shift(original: _Method) -> _Method:
    """`BoltzmannPolicy` and PPO make a distribution anew from its parameters."""

    @unconverted
    def init(self: Any, *args: object, **kwargs: object) -> None:
        original(self, *args, **kwargs)
        self._parameters = self._no_dependency({**self.parameters, "shift": self._shift})

    return init


@_patch.replace(
    *(f"{_SHIFTED}:ShiftedCategorical.{name}" for name in ("log_prob", "prob", "cdf", "log_cdf"))
)
def _keeping_argument(original: _Method) -> _Method:
    """The originals subtract the shift in place from a NumPy array."""

    @unconverted
    def method(self: Any, value: Nest, *args: object, **kwargs: object) -> Tensor:
        return original(self, tf.convert_to_tensor(value, dtype_hint=self.dtype), *args, **kwargs)

    return method


@_patch.replace("tf_agents.policies.policy_saver:_check_composite_distribution")
def _saving(original: _Method) -> _Method:
    """A saved policy names its distribution's class, and must load with TensorFlow Probability."""

    @unconverted
    def composite(value: Nest) -> Nest:
        if type(value) is not getattr(sys.modules.get(_SHIFTED), "ShiftedCategorical", None):
            return original(value)
        shifts, logits = np.unique(value._shift), value.logits_parameter()
        if len(shifts) > 1:  # The saver then warns, and saves `action` alone.
            raise TypeError("A distribution of actions with different minimums cannot be saved")
        outcomes = tf.cast(shifts + np.arange(logits.shape[-1]), value.dtype)
        distributions = sys.modules["tensorflow_probability"].distributions
        return original(distributions.FiniteDiscrete(outcomes, logits=logits))

    return composite


@_patch.replace(
    f"{_BANDITS}.bernoulli_thompson_sampling_policy:BernoulliThompsonSamplingPolicy._distribution"
)
def _thompson(original: _Method) -> _Method:
    def distribution(self: Any, time_step: Nest, policy_state: Nest) -> Nest:
        step = original(self, time_step, policy_state)
        return step._replace(action=_from_minimum(step.action, self.action_spec))

    return distribution


@_patch.replace(
    f"{_BANDITS}.boltzmann_reward_prediction_policy"
    ":BoltzmannRewardPredictionPolicy._action_distribution"
)
def _gumbel(original: _Method) -> _Method:
    def action_distribution(self: Any, mask: Tensor, predicted_rewards: Tensor) -> Nest:
        chosen, policy_types = original(self, mask, predicted_rewards)
        if self._boltzmann_gumbel_exploration_constant is None:
            return chosen, policy_types
        return _from_minimum(chosen, self.action_spec), policy_types

    return action_distribution


@unconverted
def _from_minimum(deterministic: Nest, spec: Nest) -> Nest:
    if not np.any(spec.minimum):
        return deterministic
    _notices.say(_patch)
    return type(deterministic)(loc=deterministic.loc + spec.minimum)


@_patch.replace(
    f"{_BANDITS}.reward_prediction_base_policy"
    ":RewardPredictionBasePolicy._maybe_save_chosen_arm_features"
)
def _chosen_arm(original: _Method) -> _Method:
    def save(self: Any, time_step: Nest, action: Tensor, step: Nest) -> Nest:
        if self.accepts_per_arm_features and np.any(self._action_offset):
            _notices.say(_patch)
            return original(self, time_step, action - self._action_offset, step)
        return original(self, time_step, action, step)

    return save
