"""Drawing indexes in proportion to weights that keep changing."""

from __future__ import annotations

import numpy as np

from tfspecs._types import Array
from tfspecs.replay._memory import Memory

_SHIFT = 4
_FAN_OUT = 1 << _SHIFT
#: The top level is searched as one flat array, which for this size is faster than more levels.
_TOP_SIZE = 4096
_ONES = np.ones(_FAN_OUT)
#: A product with this gives the running sums of each row, several times as fast as `cumsum`.
_RUNNING_SUMS = np.triu(np.ones((_FAN_OUT, _FAN_OUT)))


def _levels(size: int) -> list[Array]:
    """The leaves, and above each level one that has an entry for each of its groups."""
    levels = []
    while True:
        groups = -(-size // _FAN_OUT)
        levels.append(Memory().array("", (groups * _FAN_OUT,), np.dtype(np.float64)))
        if size <= _TOP_SIZE:
            return levels
        size = groups


class SumTree:
    """Weights of 0 or more, at first all 0. A draw or a change costs O(log size).

    Every sum is computed anew from its parts, so rounding errors do not pile up.

    Attributes:
        weights: by index. Change them only through `set`.
    """

    def __init__(self, size: int) -> None:
        self._sums = _levels(size)
        self._groups = [level.reshape(-1, _FAN_OUT) for level in self._sums]
        self.weights = self._sums[0]
        # The least positive weight is searched for only when its own index has changed. Then
        # `_ranks`, which has each group's greatest `_rank`, is updated for the `_changed` groups.
        self._ranks = [level.view(np.uint64) for level in _levels(size)[1:]]
        self._changed: list[Array] = []
        self._least, self._least_index = np.inf, 0

    def set(self, indexes: Array, weights: Array | float) -> None:
        """Of two weights for one index, the later one counts."""
        if not len(indexes):
            return
        self.weights[indexes] = weights + 0.0  # `_rank` would misread the bits of -0.0.
        groups = indexes
        for below, level in zip(self._groups, self._sums[1:]):
            groups = groups >> _SHIFT
            if len(groups) > _TOP_SIZE:
                groups = _without_repeats(groups)
            level[groups] = below.take(groups, 0) @ _ONES
        new = self.weights.take(indexes)
        if new[new.argmin()] < self._least:  # For short arrays this is faster than `min`.
            new[new == 0] = np.inf
            if new[(place := new.argmin())] < self._least:
                self._least, self._least_index = float(new[place]), int(indexes[place])
        if self._ranks:
            self._changed.append(indexes >> _SHIFT)
            if len(self._changed) > _TOP_SIZE or len(indexes) > _TOP_SIZE:
                self._update_ranks()

    def draw(self, random: np.random.Generator, count: int) -> Array | None:
        """Independent draws of indexes, or None if all weights are 0."""
        totals = self._sums[-1].cumsum()
        if not totals[-1] > 0:
            return None
        units = random.random((len(self._sums), count))
        indexes = totals[:-1].searchsorted(units[0] * totals[-1], "right")
        for unit, groups in zip(units[1:], self._groups[-2::-1]):
            running = groups.take(indexes, 0, mode="clip") @ _RUNNING_SUMS
            unit *= running[:, -1]
            indexes = (indexes << _SHIFT) + (running > unit[:, None]).argmax(1)
        weights = self.weights.take(indexes, mode="clip")
        wrong = (weights == 0) | (indexes >= len(self.weights))
        if np.count_nonzero(wrong):  # Only by rounding.
            indexes[wrong] = self.draw(random, int(wrong.sum()))
        return indexes

    def least_positive(self) -> float:
        """The least weight above 0, or infinity if there is none."""
        if self.weights[self._least_index] != self._least:
            self._update_ranks()
            top, *lower = [*self._ranks[::-1], self.weights]
            index = int((top if lower else _rank(top)).argmax())
            for level in lower:
                group = level[index << _SHIFT : (index + 1) << _SHIFT]
                group = _rank(group) if level is self.weights else group
                index = (index << _SHIFT) + int(group.argmax())
            self._least, self._least_index = float(self.weights[index]) or np.inf, index
        return self._least

    def _update_ranks(self) -> None:
        if not self._changed:
            return
        groups, below = _without_repeats(np.concatenate(self._changed)), self.weights
        for level in self._ranks:
            rows = below.reshape(-1, _FAN_OUT).take(groups, 0)
            level[groups] = (_rank(rows) if below is self.weights else rows).max(1)
            groups, below = _without_repeats(groups >> _SHIFT), level
        self._changed = []


def _rank(weights: Array) -> Array:
    """Integers that are greater for smaller positive weights, and 0 for a weight of 0."""
    return np.negative(weights.view(np.uint64))


def _without_repeats(groups: Array) -> Array:
    size = int(groups.max()) + 1
    if size < 64 * len(groups):  # Then marking them is much faster than sorting them.
        is_present = np.zeros(size, bool)
        is_present[groups] = True
        return np.flatnonzero(is_present)
    groups = np.sort(groups)
    return groups[np.concatenate([[True], groups[1:] != groups[:-1]])]
