"""N-step returns that stop where a time limit ends an episode.

TF-Agents stops a return only at a discount of 0. A time limit leaves the discount as it is, so the
return runs on into the next episode. Here such a row becomes the shorter transition that ends at
the episode's last step. Every other row keeps the original's numbers.

Evidence: an n-step return sums the rewards of one episode (Sutton and Barto, section 7.1), and
`time_step.truncation` ends an episode with a discount that is not 0.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, SparseTensor, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.specs._describe import describe

#: `StepType.LAST`.
_LAST = 2


_patch = Patch(
    __name__,
    reason="an n-step return runs on into the next episode where a time limit has ended one",
    wraps_own=True,
)


@_patch.replace("tf_agents.trajectories.trajectory:to_n_step_transition")
def _transition(original: Callable[[Nest, float], Nest]) -> Callable[[Nest, float], Nest]:
    def to_n_step_transition(trajectory: Nest, gamma: float) -> Nest:
        return _shortened(original(trajectory, gamma), trajectory, gamma)

    # A program that has imported it by name would get wrong returns with no sign. Its name can
    # keep the replacement, which does nothing after `uninstall`.
    for name, module in list(sys.modules.items()):
        is_programs = type(module) is ModuleType and name.partition(".")[0] != "tf_agents"
        if is_programs and vars(module).get(original.__name__) is original:
            setattr(module, original.__name__, to_n_step_transition)
    return to_n_step_transition


def _steps_past_limit(trajectory: Nest) -> Tensor | None:
    """A bool for each step but the last, `[B, T - 1]`, or None if all are known to be False.

    It is True from the boundary step of a time limit on. A row that starts at a boundary is left
    alone, because agents mask it.
    """
    fields = (trajectory.step_type, trajectory.reward, trajectory.discount)
    shapes = [describe(field).shape or () for field in fields]
    if any(len(shape) != 2 or shape[1] in (0, 1, 2) for shape in shapes):
        return None
    is_boundary = tf.equal(tf.cast(trajectory.step_type[:, :-1], tf.int32), _LAST)
    is_past = tf.cumsum(tf.cast(is_boundary, tf.int32), axis=1) > 0
    is_terminal = tf.equal(trajectory.discount[:, :-1], 0) & ~is_past
    is_past &= ~(tf.reduce_any(is_terminal, axis=1, keepdims=True) | is_boundary[:, :1])
    if tf.executing_eagerly() and not is_past.numpy().any():
        return None
    _notices.say(_patch)
    return is_past


@unconverted
def _shortened(transition: Nest, trajectory: Nest, gamma: float) -> Nest:
    is_past = _steps_past_limit(trajectory) if _patch.is_active else None
    if is_past is None:
        return transition
    step = transition.next_time_step
    is_cut, length = is_past[:, -1], _steps_within(is_past)
    discounts = tf.where(is_past, tf.ones([], step.discount.dtype), trajectory.discount[:, :-1])
    weights = tf.math.cumprod(gamma * discounts, axis=1, exclusive=True)
    terms = tf.where(is_past, tf.zeros_like(weights), weights * trajectory.reward[:, :-1])
    # Gamma counts once for each step but the first, since agents multiply by it once more.
    gammas = tf.where(is_past, tf.ones_like(discounts), gamma * tf.ones_like(discounts))
    discount = tf.reduce_prod(gammas[:, 1:], axis=1) * tf.reduce_prod(discounts, axis=1)
    step = step._replace(
        step_type=_step_at(trajectory.step_type, length),
        reward=tf.where(is_cut, tf.stop_gradient(tf.reduce_sum(terms, axis=1)), step.reward),
        discount=tf.where(is_cut, discount, step.discount),
        observation=tf.nest.map_structure(lambda x: _step_at(x, length), trajectory.observation),
    )
    return transition._replace(next_time_step=step)


def _steps_within(is_past: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(~is_past, tf.int64), axis=1)


def _step_at(leaf: Any, times: Tensor) -> Tensor | SparseTensor:
    """`leaf[row, times[row]]` for each row."""
    if not isinstance(leaf, tf.SparseTensor):
        return tf.gather(leaf, times, axis=1, batch_dims=1)
    kept = tf.sparse.retain(leaf, leaf.indices[:, 1] == tf.gather(times, leaf.indices[:, 0]))
    axes = [0, *range(2, leaf.shape.rank)]
    step = tf.SparseTensor(
        tf.gather(kept.indices, axes, axis=1), kept.values, tf.gather(leaf.dense_shape, axes)
    )
    step.set_shape([leaf.shape[axis] for axis in axes])
    return step


@_patch.replace("tf_agents.agents.categorical_dqn.categorical_dqn_agent:CategoricalDqnAgent._loss")
def _categorical_loss(original: Callable[..., Nest]) -> Callable[..., Nest]:
    """`CategoricalDqnAgent` sums its own returns, so it gets experience that ends at the limit."""

    def loss(self: object, experience: Nest, *args: object, **kwargs: object) -> Nest:
        experience, args, kwargs = _held_at_limit(self, experience, args, kwargs)
        return original(self, experience, *args, **kwargs)

    return loss


@unconverted
def _held_at_limit(agent: Any, experience: Nest, args: tuple, kwargs: dict) -> tuple[Nest, ...]:
    """The arguments of `_loss`, with gamma moved into the discounts so that it can stop too."""
    is_n_step = agent._n_step_update != 1 and hasattr(experience, "next_step_type")
    is_past = _steps_past_limit(experience) if is_n_step and _patch.is_active else None
    if is_past is None:
        return experience, args, kwargs
    if len(args) > 1:
        gamma, args = args[1], (args[0], 1.0, *args[2:])
    else:
        gamma, kwargs = kwargs.get("gamma", 1.0), {**kwargs, "gamma": 1.0}
    length = _steps_within(is_past)
    is_past = tf.concat([is_past, is_past[:, -1:]], axis=1)
    times = tf.minimum(tf.range(tf.shape(is_past, tf.int64)[1]), length[:, None])
    times = tf.ensure_shape(times, is_past.shape)
    discount = tf.convert_to_tensor(gamma * experience.discount)
    experience = experience._replace(
        observation=tf.nest.map_structure(lambda x: _step_at(x, times), experience.observation),
        reward=tf.where(is_past, tf.zeros_like(experience.reward), experience.reward),
        discount=tf.where(is_past, tf.ones_like(discount), discount),
    )
    return experience, args, kwargs
