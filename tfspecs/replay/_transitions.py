"""n-step transitions: which steps start one, and what a sample of them holds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfspecs._types import Array, Nest
from tfspecs.nest import Structure, flatten
from tfspecs.replay._episode_ends import LAST
from tfspecs.replay._n_step import discounts_of, outcome_leaves, sum_rewards
from tfspecs.replay._steps import Steps
from tfspecs.replay._windows import mask_of

#: Gymnasium's and gym's names for a flag that is true at a time limit.
_TIME_LIMIT_KEYS = "truncated", "done"


class Transitions(NamedTuple):
    """`B` n-step transitions. The target for each is `returns + discount * value(bootstrap)`.

    Attributes:
        step: the first step of each, in the spec's containers, with leaves `[B, ...]`.
        returns: `[B]`, the discounted sum of the rewards. A vector reward keeps its dims.
        discount: `[B]`, the factor for the value of `bootstrap`. It is 0 after a termination.
        bootstrap: the step to bootstrap from, with leaves `[B, ...]`.
        count: int64 `[B]`, how many rewards were summed, from 1 to `n`.
        keys: int64 `[B]`, for `Store.update_priorities`.
        weights: float32 `[B]` importance weights of at most 1. All are 1 without priorities.
        step_lengths: as `Batch.lengths`, for `step`.
        bootstrap_lengths: as `Batch.lengths`, for `bootstrap`.

    >>> Transitions._fields[:4]
    ('step', 'returns', 'discount', 'bootstrap')
    """

    step: Nest
    returns: Array
    discount: Array
    bootstrap: Nest
    count: Array  # type: ignore[assignment]
    keys: Array
    weights: Array
    step_lengths: Nest
    bootstrap_lengths: Nest


class TransitionStarts(NamedTuple):
    """The rule for which steps start a transition. It names the leaves by their indexes.

    Attributes:
        discount: None if there is only `terminated`.
        terminated: a flag that is true at a termination, or None.
        step_type: None unless the steps are trajectories.
    """

    discount: int | None
    terminated: int | None
    step_type: int | None

    def discounts(self, steps: Steps, slots: Array) -> Array:
        values = discounts_of(
            lambda index: steps.columns[index].read(slots), self.discount, self.terminated
        )
        if self.step_type is None:
            return values
        # A boundary's discount is that of the next episode's start, so it ends nothing.
        return np.where(steps.columns[self.step_type].read(slots) == LAST, 1, values)

    def holds(self, steps: Steps, slots: Array, is_followed: Array | bool) -> Array:
        """Whether each step's action was taken, and its target is known.

        The target is known if the next step of its episode is stored, or if it terminates.
        """
        terminates = self.discounts(steps, slots) == 0
        if self.step_type is not None:
            return (is_followed | terminates) & (steps.columns[self.step_type].read(slots) != LAST)
        if terminates.any():
            # An episode's last step that comes after a termination holds its final observation.
            ends = np.flatnonzero(terminates & (steps.marks.take(slots) & 1 == 1))
            before = steps.previous.take(slots[ends])
            is_after = self.discounts(steps, before % steps.size) == 0
            terminates[ends[is_after & (before >= steps.stored().start)]] = False
        return is_followed | terminates


class TransitionReader:
    """Finds a spec's reward and discount, and makes transitions of padded windows."""

    def __init__(
        self,
        specs: Nest,
        structure: Structure,
        step_type: int | None,
        paths: tuple[object, object, object],
    ) -> None:
        self._pack = structure.pack
        self._reward, discount, flag = outcome_leaves(specs, 0, *paths, "sample_transitions")
        self.starts = TransitionStarts(discount, flag, step_type)
        self._time_limits = [
            (path[0], index)
            for index, (path, spec) in enumerate(zip(structure.paths, flatten(specs)))
            if len(path) == 1 and path[0] in _TIME_LIMIT_KEYS and spec.shape == ()
        ]

    def _require_ended(self, steps: Steps, windows: Array, discounts: Array) -> None:
        """After a step that reaches a time limit, only its final observation may follow."""
        own, following = windows[:, :-1], windows[:, 1:]
        for name, index in self._time_limits:
            at_limit = (steps.columns[index].read(own) == 1) & (discounts[:, :-1] != 0)
            wrong = own[at_limit & (following != own) & (steps.marks.take(following) & 1 == 0)]
            if len(wrong):
                raise ValueError(
                    f"{name} is true in step {steps.keys_of(wrong)[0]}, and its episode goes on, so"
                    " a transition would run into the next one. After a time limit, add the final"
                    " observation as one more step, with last=True"
                )

    def read(
        self, steps: Steps, windows: Array, keys: Array, weights: Array, gamma: float
    ) -> Transitions:
        rewards = steps.columns[self._reward].read(windows)
        discounts = self.starts.discounts(steps, windows)
        self._require_ended(steps, windows, discounts)
        returns, discount, count = sum_rewards(rewards, discounts, mask_of(windows), gamma)
        ends = windows[:, 0], windows[np.arange(len(windows)), count]
        step, bootstrap = (self._pack(steps.read(at)) for at in ends)
        lengths = (self._pack(steps.lengths(at)) for at in ends)
        return Transitions(step, returns, discount, bootstrap, count, keys, weights, *lengths)
