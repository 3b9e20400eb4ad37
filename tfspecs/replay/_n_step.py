"""n-step returns from padded windows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfspecs._tensorflow import classes, tf, unconverted
from tfspecs._types import Array, Nest, Operand
from tfspecs.nest import get_in, map_structure
from tfspecs.replay._batch import Batch
from tfspecs.replay._settings import as_exponent
from tfspecs.specs._interface import show_shape


class NStepReturns(NamedTuple):
    """The target for each window's first step is `returns + discount * value(bootstrap)`.

    Attributes:
        returns: `[B]`, the discounted sum of the rewards. A vector reward keeps its dims.
        discount: `[B]`, the factor for the value of `bootstrap`. It is 0 after a termination.
        bootstrap: the step to bootstrap from, with leaves `[B, ...]`.
        count: int64 `[B]`, how many rewards were summed. It is 0 for a window that holds no
            transition: one that starts at an episode's final observation, or at the newest
            step. Leave those out of the loss.

    >>> NStepReturns._fields
    ('returns', 'discount', 'bootstrap', 'count')
    """

    returns: Array
    discount: Array
    bootstrap: Nest
    count: Array  # type: ignore[assignment]


def _leaf(batch: Batch, path: object, wanted: str) -> Array:
    try:
        return np.asarray(get_in(batch.data, path))
    except KeyError as error:
        error.args = (f"{error}. Give n_step_returns {wanted}",)
        raise


def _step_of_each(windows: Operand, steps: Array) -> Operand:
    rows = np.arange(len(steps))
    if isinstance(windows, classes.RaggedTensor):
        starts = windows.row_splits.numpy()[:-1]
        return tf.gather(windows.merge_dims(0, 1), starts + steps)
    return np.asarray(windows)[rows, steps]


@unconverted
def n_step_returns(
    batch: Batch,
    gamma: float,
    *,
    reward: object = "reward",
    discount: object = "discount",
    terminated: object = None,
) -> NStepReturns:
    """The n-step returns of `store.sample(batch_size, n + 1, pad=True)`.

    A step holds an observation, and the reward and the discount that followed its action, as a
    `Trajectory` does. A reward counts if the next step is in the window, or if its discount is 0,
    since then there is nothing to bootstrap from. So after a truncation, add the final
    observation as the episode's last step, with a discount that is not 0. After a termination
    that step is optional.

    Args:
        batch: a sample of windows, as arrays or eager tensors.
        gamma: the discount for each step, which multiplies the stored ones.
        reward: the path of the reward.
        discount: the path of the stored discount, which is 0 at a termination and else 1.
        terminated: in place of `discount`, the path of a flag that is true at a termination.

    >>> number = tfspecs.ArraySpec([], np.float32)
    >>> store = tfspecs.replay.Store({"reward": number, "discount": number}, 10, seed=3)
    >>> store.extend({"reward": np.float32([1, 2, 4]), "discount": np.float32([1, 1, 0])})
    >>> batch = store.sample(1, steps=3, pad=True)
    >>> result = n_step_returns(batch, gamma=0.5)
    >>> batch.data["reward"], result.returns, result.discount
    (array([[1., 2., 4.]], dtype=float32), array([2.], dtype=float32), array([0.25], dtype=float32))
    """
    gamma, mask = as_exponent(gamma, "gamma"), np.asarray(batch.mask)
    if mask.ndim != 2 or mask.shape[1] < 2:
        raise ValueError("n-step returns need windows: sample with steps=n + 1 and pad=True")
    rewards = _leaf(batch, reward, "the path of the reward as reward=")
    discounts = _leaf(
        batch,
        discount if terminated is None else terminated,
        "the path of the discount as discount=, or of a flag for a termination as terminated=",
    )
    if discounts.shape != mask.shape or rewards.shape[:2] != mask.shape:
        raise ValueError(
            f"the discount must be one number a step, and the reward an array: found shapes"
            f" {show_shape(discounts.shape)} and {show_shape(rewards.shape)} for windows of"
            f" {show_shape(mask.shape)}"
        )
    if terminated is None and discounts.dtype == bool:
        raise TypeError("the discount is a bool: if it is true at a termination, pass terminated=")
    discounts = (discounts if terminated is None else discounts == 0)[:, :-1].astype(np.float64)
    counts = mask[:, 1:] | (mask[:, :-1] & (discounts == 0))
    counts[:, 1:] &= ~np.logical_or.accumulate(discounts[:, :-1] == 0, 1)
    after = np.cumprod(np.where(counts, gamma * discounts, 1.0), 1)
    before = np.concatenate([np.ones((len(mask), 1)), after[:, :-1]], 1)
    inner = (..., *[None] * (rewards.ndim - 2))
    returns = (np.where(counts[inner], rewards[:, :-1], 0) * before[inner]).sum(1)
    count = counts.sum(1)
    dtype = np.float64 if rewards.dtype == np.float64 else np.float32
    return NStepReturns(
        returns.astype(dtype),
        after[:, -1].astype(dtype),
        map_structure(lambda leaf: _step_of_each(leaf, count), batch.data),
        count,
    )
