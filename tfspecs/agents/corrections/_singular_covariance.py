"""Linear bandits with no regularizer give the least-squares estimates of the smallest norm.

Evidence: `tikhonov_weight` is documented as any float, and an arm's covariance is singular until it
has seen every direction. [Reported](https://github.com/tensorflow/agents/issues/698).

A direction that an arm has not seen adds nothing to its estimate, and a large finite variance, so
that the arm is tried.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

#: A smaller `tikhonov_weight` is lost in the rounding of a float32 covariance.
_SMALL = 1e-6
_patch = Patch(
    __name__,
    reason="LinUCB and linear Thompson sampling give NaN if tikhonov_weight is 0 or nearly 0",
)


@_patch.replace(
    "tf_agents.bandits.policies.linear_bandit_policy"
    ":LinearBanditPolicy._predict_mean_reward_and_variance"
)
def _predicting(original: Callable[..., Nest]) -> Callable[..., Nest]:
    @unconverted
    def predict(self: Any, *args: object, **kwargs: object) -> Nest:
        if not _is_unregularized(self):
            return original(self, *args, **kwargs)
        values, vectors = _decomposed(self._cov_matrix)

        def predicted(unseen: float) -> Nest:
            policy = StandIn(
                self,
                _use_eigendecomp=True,
                _eig_vals=tf.where(values > 0, values, tf.cast(unseen, values.dtype)),
                _eig_matrix=vectors,
            )
            return original(policy, *args, **kwargs)

        return predicted(np.inf)[0], predicted(0.0 if self._tikhonov_weight else _SMALL)[1]

    return predict


@_patch.replace("tf_agents.bandits.agents.linear_bandit_agent:LinearBanditAgent.theta")
def _theta(original: Nest) -> property:
    def theta(self: Any) -> Tensor:
        if not _is_unregularized(self):
            return original.fget(self)
        values, vectors = _decomposed(self._cov_matrix_list)
        values = tf.where(values > 0, values, tf.cast(np.inf, values.dtype))
        return original.fget(
            StandIn(self, _use_eigendecomp=True, eig_vals=values, eig_matrix=vectors)
        )

    return property(theta, doc=original.__doc__)


def _is_unregularized(owner: Any) -> bool:
    weight = owner._tikhonov_weight
    return isinstance(weight, numbers.Real) and 0 <= float(weight) < _SMALL


def _decomposed(covariances: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The eigenvalues and eigenvectors of each. A value that is only rounding error becomes 0."""
    _notices.say(_patch)
    values, vectors = tf.linalg.eigh(tf.stack(list(covariances)))
    precision = values.shape[-1] * float(np.finfo(values.dtype.as_numpy_dtype).eps)
    is_seen = values > precision * tf.reduce_max(values, -1, keepdims=True)
    return tf.where(is_seen, values, tf.zeros_like(values)), vectors
