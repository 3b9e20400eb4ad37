"""n-step returns from padded windows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import classes, tf, unconverted
from tfspecs._types import Array, Nest, Operand
from tfspecs.nest import map_structure
from tfspecs.nest._interface import PathParser, flatten_with_structure, show_path
from tfspecs.replay._batch import Batch, UnpaddedBatch
from tfspecs.replay._settings import as_exponent
from tfspecs.specs._interface import as_dtype, is_symbolic, show_shape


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


def outcome_leaves(
    data: Nest, outer_rank: int, reward: object, discount: object, terminated: object, caller: str
) -> tuple[int, int, bool]:
    """The indexes of the reward and the discount, and whether that is a flag for a termination.

    `data` is a nest of specs or values.
    """
    (structure, leaves), parser = flatten_with_structure(data), PathParser(data)

    def index_of(path: object, wanted: str) -> int:
        try:
            keys = parser.existing(path)
        except KeyError as error:
            error.args = (f"{error}. Give {caller} {wanted}",)
            raise
        if keys not in structure.paths:
            raise ValueError(f"{show_path(keys)} is no leaf. Give {caller} {wanted}")
        return structure.paths.index(keys)

    has_only_flag = ("terminated",) in structure.paths and ("discount",) not in structure.paths
    if terminated is None and discount == "discount" and has_only_flag:
        terminated = "terminated"
    rewards = index_of(reward, "the path of the reward as reward=")
    discounts = index_of(
        discount if terminated is None else terminated,
        "the path of the discount as discount=, or as terminated= that of a flag that is true at a"
        " termination and false at a time limit",
    )
    shapes = [tuple(leaves[index].shape)[outer_rank:] for index in (discounts, rewards)]
    dtypes = [as_dtype(leaves[index].dtype) for index in (discounts, rewards)]
    if shapes[0] or not all(dtype.is_real for dtype in dtypes):
        raise ValueError(
            "the discount must be one number a step, and the reward an array of numbers: found"
            f" {dtypes[0].name} {show_shape(shapes[0])} and {dtypes[1].name}"
        )
    if terminated is None and dtypes[0].is_bool:
        raise TypeError("the discount is a bool: if it is true at a termination, pass terminated=")
    return rewards, discounts, terminated is not None


def sum_rewards(rewards: Any, discounts: Any, mask: Any, gamma: Any) -> tuple[Any, Any, Any]:
    """`returns`, `discount` and `count` for padded windows, as arrays or as tensors of a graph."""
    is_array = isinstance(mask, np.ndarray)
    math, cast = (np, np.asarray) if is_array else (tf.experimental.numpy, tf.cast)

    def product_before(factors: Any) -> Any:
        return math.cumprod(
            math.concatenate([math.ones_like(factors[:, :1]), factors[:, :-1]], 1), 1
        )

    dtype = np.float64 if rewards.dtype == np.float64 else np.float32
    rewards, discounts = (cast(x[:, :-1], np.float64) for x in (rewards, discounts))
    counts = mask[:, 1:] | (mask[:, :-1] & (discounts == 0))
    counts &= product_before(cast(discounts != 0, np.float64)) > 0
    factors = math.where(counts, gamma * discounts, 1.0)
    inner = (..., *[None] * (len(rewards.shape) - 2))
    returns = math.sum(math.where(counts[inner], rewards, 0.0) * product_before(factors)[inner], 1)
    count = math.sum(cast(counts, np.int64), 1)
    return cast(returns, dtype), cast(math.prod(factors, 1), dtype), count


def _step_of_each(windows: Operand, steps: Any) -> Operand:
    if isinstance(windows, classes.RaggedTensor):
        starts = tf.cast(windows.row_splits[:-1], tf.int64)
        return tf.gather(windows.merge_dims(0, 1), starts + steps)
    if isinstance(steps, np.ndarray):
        return np.asarray(windows)[np.arange(len(steps)), steps]
    return tf.gather(windows, steps, batch_dims=1)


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

    `Store.sample_transitions` does both in one call, and draws no window without a transition.
    This function is for windows that you need whole, and for a graph or a map of `Store.dataset`,
    where it gives tensors. Steps are laid out as for that method.

    Args:
        batch: a sample of windows, as arrays or tensors.
        gamma: the discount for each step, which multiplies the stored ones.
        reward: the path of the reward.
        discount: the path of the stored discount, which is 0 at a termination and else 1.
        terminated: in place of `discount`, the path of a flag that is true at a termination.
            A leaf named "terminated" is found by itself if none is named "discount".

    >>> number = tfspecs.ArraySpec([], np.float32)
    >>> store = tfspecs.replay.Store({"reward": number, "discount": number}, 10, seed=3)
    >>> store.extend({"reward": np.float32([1, 2, 4]), "discount": np.float32([1, 1, 0])})
    >>> batch = store.sample(1, steps=3, pad=True)
    >>> result = n_step_returns(batch, gamma=0.5)
    >>> batch.data["reward"], result.returns, result.discount
    (array([[1., 2., 4.]], dtype=float32), array([2.], dtype=float32), array([0.25], dtype=float32))
    """
    if len(np.shape(batch.mask)) != 2 or np.shape(batch.mask)[1] == 1:
        raise ValueError("n-step returns need windows: sample with steps=n + 1 and pad=True")
    if isinstance(batch, UnpaddedBatch):
        raise ValueError(
            "these windows were drawn without pad=True, so the last rewards of each episode would"
            " be left out: use store.sample_transitions, or sample with pad=True"
        )
    reward_index, discount_index, is_flag = outcome_leaves(
        batch.data, 2, reward, discount, terminated, "n_step_returns"
    )
    leaves = flatten_with_structure(batch.data)[1]
    arrays = [leaves[reward_index], leaves[discount_index], batch.mask]
    is_graph = any(map(is_symbolic, [*leaves, batch.mask, gamma]))
    rewards, discounts, mask = map(tf.convert_to_tensor if is_graph else np.asarray, arrays)
    if is_flag:
        discounts = ~tf.cast(discounts, tf.bool) if is_graph else discounts == 0
    factor = tf.cast(gamma, tf.float64) if is_symbolic(gamma) else as_exponent(gamma, "gamma")
    returns, after, count = sum_rewards(rewards, discounts, mask, factor)
    bootstrap = map_structure(lambda leaf: _step_of_each(leaf, count), batch.data)
    return NStepReturns(returns, after, bootstrap, count)
