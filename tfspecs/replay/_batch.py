"""What a store's samples hold."""

from __future__ import annotations

from typing import NamedTuple

from tfspecs._types import Array, Nest


class Batch(NamedTuple):
    """A sample of `B` steps or windows. It shares no memory with the store.

    Attributes:
        data: the spec's containers, with leaves `[B, ...]` or `[B, steps, ...]`.
        keys: int64 `[B]`, which name each window's first step for `Store.update_priorities`.
        weights: float32 `[B]` importance weights of at most 1. All are 1 without priorities.
        mask: bool `[B]` or `[B, steps]`, which is False at the steps that are padding.
        lengths: the spec's containers, with None at each leaf of fixed shape. A leaf with a
            None dim is padded with zeros in `data`, and has its true sizes here, as int64
            `[B]` or `[B, steps]`. With several None dims, a last axis lists their sizes.
            A ragged leaf has the length of each row along its None dim, in an array with the
            padded dims before that one. With several None dims, it has a tuple of such arrays.

    >>> store = tfspecs.replay.Store(tfspecs.ArraySpec([], np.int64), capacity=10)
    >>> store.add(7)
    >>> batch = store.sample(1, steps=2, pad=True)
    >>> batch.data.tolist(), batch.mask.tolist()
    ([[7, 7]], [[True, False]])
    """

    data: Nest
    keys: Array
    weights: Array
    mask: Array
    lengths: Nest


class UnpaddedBatch(Batch):
    """Windows that were drawn without `pad`, so that none starts near the end of an episode.

    A class is what survives a dataset and a `tf.function`, for `n_step_returns` to refuse them.
    """

    __slots__ = ()
