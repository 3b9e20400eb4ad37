"""`log_probability` is that of the action which the policy has taken.

Evidence: `PolicyInfo.log_probability` has a scalar spec, and an epsilon-greedy policy takes the
best of n actions with probability 1 - epsilon + epsilon / n (Sutton and Barto, section 5.4).
[Reported](https://github.com/tensorflow/agents/issues/494).
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

_Method = Callable[..., Nest]
_STEPS = "tf_agents.trajectories.policy_step"
_patch = Patch(
    __name__,
    reason="the log_probability of an epsilon-greedy policy leaves out that a random action can be"
    " the best one, and that of a masked random policy can mix up rows",
)


class _Recording:
    """Stands for a policy, and keeps the step that it gives."""

    @unconverted
    def __init__(self, policy: Nest) -> None:
        self._policy = policy
        self.step: Nest = None

    def action(self, *args: object) -> Nest:
        self.step = self._policy.action(*args)
        return self.step


@_patch.replace("tf_agents.policies.epsilon_greedy_policy:EpsilonGreedyPolicy._action")
def _epsilon_greedy(original: _Method) -> _Method:
    def action(self: object, time_step: Nest, policy_state: Nest, seed: int | None) -> Nest:
        policy = _recording(self)
        step = original(policy, time_step, policy_state, seed)
        return step if policy is self else _with_both_ways(policy, step)

    return action


@unconverted
def _recording(policy: Any) -> object:
    if not (_patch.is_active and policy._emit_log_probability):
        return policy
    if "log_probability" in policy.info_fields_to_inherit_from_greedy:
        return policy
    greedy, random = _Recording(policy._greedy_policy), _Recording(policy._random_policy)
    epsilons = []

    def get_epsilon() -> Nest:  # A program's function can give another value at each call.
        epsilons.append(policy._get_epsilon())
        return epsilons[-1]

    parts = {"_greedy_policy": greedy, "_random_policy": random, "_get_epsilon": get_epsilon}
    return StandIn(policy, **parts, epsilons=epsilons)


@unconverted
def _with_both_ways(policy: Any, step: Nest) -> Nest:
    """Each leaf of a nested action gets its own probability, as its spec says."""
    steps = sys.modules[_STEPS]

    def corrected(spec: Nest, taken: Tensor, best: Tensor, uniform: Tensor, old: Tensor) -> Tensor:
        if not spec.dtype.is_integer:
            return old  # A random real number is never the best one.
        _notices.say(_patch)
        epsilon = tf.cast(policy.epsilons[0], old.dtype)
        by_chance = epsilon * tf.exp(uniform)
        if policy._exploration_mask is not None:
            allowed = tf.gather(policy._exploration_mask, tf.cast(taken - spec.minimum, tf.int32))
            by_chance *= tf.reshape(tf.cast(tf.cast(allowed, tf.bool), old.dtype), tf.shape(old))
        is_best = tf.reduce_all(tf.equal(taken, best), list(range(-spec.shape.rank, 0)))
        return tf.math.log(tf.where(is_best, tf.minimum(1 - epsilon + by_chance, 1), by_chance))

    probabilities = tf.nest.map_structure(
        corrected,
        policy.action_spec,
        step.action,
        policy._greedy_policy.step.action,
        steps.get_log_probability(policy._random_policy.step.info),
        steps.get_log_probability(step.info),
    )
    return step._replace(info=steps.set_log_probability(step.info, probabilities))


@_patch.replace("tf_agents.policies.random_tf_policy:RandomTFPolicy._action")
def _random(original: _Method) -> _Method:
    def action(self: object, time_step: Nest, policy_state: Nest, seed: int | None) -> Nest:
        return _with_own_rows(self, original(self, time_step, policy_state, seed))

    return action


@unconverted
def _with_own_rows(policy: Any, step: Nest) -> Nest:
    """For an action of shape `[1]`, the original tries each row's action on each row's mask."""
    is_masked = policy.observation_and_action_constraint_splitter is not None
    if not (_patch.is_active and is_masked and policy.emit_log_probability):
        return step
    if (policy.action_spec.shape.rank, step.action.shape.rank) != (1, 2):
        return step
    _notices.say(_patch)
    steps = sys.modules[_STEPS]
    own = tf.linalg.diag_part(steps.get_log_probability(step.info))
    return step._replace(info=steps.set_log_probability(step.info, own))


def has_known_probability(policy: Any) -> bool:
    """Whether a Python epsilon-greedy policy explores uniformly, with one discrete action."""
    stock = sys.modules["tf_agents.policies.random_py_policy"].RandomPyPolicy
    spec = policy.action_spec
    is_discrete = hasattr(spec, "minimum") and np.issubdtype(spec.dtype, np.integer)
    return is_discrete and type(policy._random_policy) is stock


def with_python_probability(
    policy: Any, epsilon: float, time_step: Nest, greedy: Nest, taken: Nest
) -> Nest:
    """The `info` of the greedy policy's step, with the probability of the `taken` action."""
    if getattr(policy.info_spec, "log_probability", ()) == () or epsilon == 0:
        return greedy.info
    _notices.say(_patch)
    spec, old = policy.action_spec, np.asarray(greedy.info.log_probability)
    split = policy._random_policy.observation_and_action_constraint_splitter
    if split is None:
        count = np.broadcast_to(np.float64(spec.maximum) - spec.minimum + 1, spec.shape).prod()
    else:
        count = np.count_nonzero(split(time_step.observation)[1], -1)
    is_best = np.all(np.equal(taken, greedy.action), tuple(range(-len(spec.shape), 0)))
    probability = (1 - epsilon) * is_best * np.exp(old) + epsilon / count
    return greedy.info._replace(log_probability=np.log(probability).astype(old.dtype))
