"""n-step returns from padded windows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import classes, tf, unconverted
from tfspecs._types import Array, Nest, Operand
from tfspecs.nest import map_structure
from tfspecs.nest._lookup import PathParser
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.replay._batch import Batch, UnpaddedBatch
from tfspecs.replay._settings import as_exponent
from tfspecs.specs._describe import show_shape
from tfspecs.specs._dtypes import as_dtype
from tfspecs.specs._values import is_symbolic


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
) -> tuple[int, int | None, int | None]:
    """The indexes of the reward, the discount and the flag for a termination.

    One of the last two may be None. `data` is a nest of specs or values.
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

    def shape_of(index: int) -> tuple[int, ...]:
        return tuple(leaves[index].shape)[outer_rank:]

    rewards = index_of(reward, "the path of the reward as reward=")
    wanted = (
        "the path of the discount as discount=, or as terminated= that of a flag that is true at a"
        " termination and false at a time limit"
    )
    discounts = flags = None
    if terminated is not None:
        flags = index_of(terminated, wanted)
    elif discount == "discount" and ("terminated",) in structure.paths:
        flags = structure.paths.index(("terminated",))
        if ("discount",) in structure.paths:
            discounts, flags = index_of(discount, wanted), None if shape_of(flags) else flags
    else:
        discounts = index_of(discount, wanted)
    for index in (index for index in (discounts, flags) if index is not None):
        dtypes = as_dtype(leaves[index].dtype), as_dtype(leaves[rewards].dtype)
        if shape_of(index) or not all(dtype.is_real for dtype in dtypes):
            raise ValueError(
                "the discount must be one number a step, and the reward an array of numbers: found"
                f" {dtypes[0].name} {show_shape(shape_of(index))} and {dtypes[1].name}"
            )
        if index == discounts and dtypes[0].is_bool:
            raise TypeError(
                "the discount is a bool: if it is true at a termination, pass terminated="
            )
    return rewards, discounts, flags


def discounts_of(read: Callable[[int], Any], discounts: int | None, flags: int | None) -> Any:
    """The stored discounts, or 1, and 0 at each termination. `read` gives a leaf by its index."""
    if flags is None:
        assert discounts is not None
        return read(discounts)
    terminated = read(flags)
    cast = np.asarray if isinstance(terminated, np.ndarray) else tf.cast
    goes_on = cast(~cast(terminated, bool), np.float64)
    return goes_on if discounts is None else goes_on * cast(read(discounts), np.float64)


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
            With neither given, a leaf named "terminated" counts, beside any "discount".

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
    reward_index, discount_index, flag_index = outcome_leaves(
        batch.data, 2, reward, discount, terminated, "n_step_returns"
    )
    leaves = flatten_with_structure(batch.data)[1]
    is_graph = any(map(is_symbolic, [*leaves, batch.mask, gamma]))
    convert = tf.convert_to_tensor if is_graph else np.asarray
    rewards, mask = convert(leaves[reward_index]), convert(batch.mask)
    discounts = discounts_of(lambda index: convert(leaves[index]), discount_index, flag_index)
    factor = tf.cast(gamma, tf.float64) if is_symbolic(gamma) else as_exponent(gamma, "gamma")
    returns, after, count = sum_rewards(rewards, discounts, mask, factor)
    bootstrap = map_structure(lambda leaf: _step_of_each(leaf, count), batch.data)
    return NStepReturns(returns, after, bootstrap, count)
