"""Drawing windows: runs of consecutive steps inside one episode.

All that this module keeps is derived from the stored steps, and is brought up to date when a
sample needs it. So adding a step pays nothing for it, and none of it is saved.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from tfspecs._storage.rows import chunks, read_rows, spans, zeros
from tfspecs._types import Array
from tfspecs.replay._steps import Steps
from tfspecs.replay._sum_tree import SumTree

#: A tree takes 9 bytes a step. Using more window lengths than this in turn rebuilds one each time.
_MAX_TREES = 8
#: Without priorities, windows are first drawn by trying any steps as starts, this many times.
_ATTEMPTS = 3
#: For this many new steps, a Python loop is faster than calls to NumPy.
_FEW_STEPS = 8


class Rule(Protocol):
    """Which steps start a window. A step that starts one goes on doing so. It is hashable."""

    def holds(self, steps: Steps, slots: Array, is_followed: Array | bool) -> Array:
        """`is_followed` says whether the next step of each one's episode is stored."""


def mask_of(windows: Array) -> Array:
    """Which of the slots of padded windows are not padding."""
    mask = np.ones(windows.shape, bool)
    np.not_equal(windows[:, 1:], windows[:, :-1], out=mask[:, 1:])
    return mask


def _any_keys(random: np.random.Generator, stored: range, count: int) -> Array:
    units = random.random(count)
    units *= float(len(stored))
    keys = units.astype(np.int64)
    keys += stored.start
    return keys


class _Starts:
    """A tree in which each step that starts a window has its priority."""

    def __init__(self, steps: Steps, need: int | Rule) -> None:
        """`need` is the number of steps that a window must have, or a rule for its first one."""
        self._steps, self._need = steps, need
        self.tree = SumTree(steps.size)
        self.is_start = zeros((steps.size,), np.dtype(bool))
        self._seen = range(0)

    def catch_up(self) -> None:
        steps, stored, seen = self._steps, self._steps.stored(), self._seen
        if stored == seen:
            return
        for gone in chunks(range(seen.start, min(stored.start, seen.stop)), 8):
            slots = np.arange(gone.start, gone.stop) % steps.size
            self.is_start[slots] = False
            self.tree.set(slots, 0.0)
        for new in chunks(range(max(seen.stop, stored.start), stored.stop), 8):
            slots = self._started_by(np.arange(new.start, new.stop, dtype=np.int64), stored.start)
            self.is_start[slots] = True
            self.tree.set(slots, 1.0 if steps.priorities is None else steps.priorities.take(slots))
        self._seen = stored

    def _started_by(self, numbers: Array, oldest: int) -> Array:
        """The slots of the steps that start a window now that these steps have come."""
        steps, need = self._steps, self._need
        slots = numbers % steps.size
        if isinstance(need, int):
            for _ in range(need - 1):  # From the ends of windows back to their starts.
                numbers = steps.previous.take(slots)
                slots = numbers[numbers >= oldest] % steps.size
                if not len(slots):
                    break
            return slots
        before = steps.previous.take(slots)
        before = before[before >= oldest] % steps.size
        return np.concatenate(
            [slots[need.holds(steps, slots, False)], before[need.holds(steps, before, True)]]
        )


class Windows:
    """Not thread-safe. A tree is taken out while it changes, so an interrupt only drops it."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        #: By slot, the slot of the next step of its episode, or its own if there is none.
        self._following = zeros((steps.size,), np.dtype(np.intp))
        self._linked = 0  # `_following` knows the steps below this number.
        self._starts: dict[int | Rule, _Starts] = {}

    def draw(
        self, random: np.random.Generator, count: int, length: int, need: int | Rule, beta: float
    ) -> tuple[Array, Array, Array | None]:
        """The slots `[count, length]` of random windows, their keys, and any weights.

        `need` is how many steps of a window are no padding, or a rule for its first step.
        """
        steps, stored = self._steps, self._steps.stored()
        if not stored:
            raise ValueError("cannot sample: the store is empty")
        if isinstance(need, int) and need > len(stored):
            raise self._no_window(need)
        if length > 1 and self._linked != stored.stop:
            self._link(stored)
        if steps.priorities is None:
            if need == 1:
                keys = _any_keys(random, stored, count)
                return self._from(keys % steps.size, length), keys, None
            found = self._by_trial(random, stored, count, length, need)
            if found is not None:
                return found
        starts = self._take_starts(need)
        slots = starts.tree.draw(random, count)
        weights = None
        if slots is not None and steps.priorities is not None:
            ratios = starts.tree.least_positive() / starts.tree.weights.take(slots)
            weights = (ratios if beta == 1 else ratios**beta).astype(np.float32)
        self._starts[need] = starts
        if slots is None:
            if steps.priorities is not None and any(map(np.any, spans(starts.is_start, stored))):
                raise ValueError("cannot sample: every step that starts a window has priority 0")
            raise self._no_window(need)
        return self._from(slots, length), steps.keys_of(slots), weights

    def _no_window(self, need: int | Rule) -> ValueError:
        count = len(self._steps.stored())
        if not isinstance(need, int):
            return ValueError(
                f"cannot sample a transition: none of the {count} stored steps terminates its"
                " episode or has the next one. Add more steps"
            )
        return ValueError(
            f"cannot sample a window of {need} steps: no episode has that many among the"
            f" {count} stored steps. Add more steps, ask for fewer, or pass pad=True"
        )

    def _by_trial(
        self, random: np.random.Generator, stored: range, count: int, length: int, need: int | Rule
    ) -> tuple[Array, Array, None] | None:
        """Windows from the random steps that start one, or None if too few of them do."""
        found: list[Array] = []
        tries, missing, size = count + count // 4 + 8, count, self._steps.size
        for _ in range(_ATTEMPTS):
            keys = _any_keys(random, stored, tries)
            slots = keys % size
            windows = self._from(slots, length)
            if isinstance(need, int):
                is_start = windows[:, -1] != windows[:, -2]
            else:
                is_start = need.holds(self._steps, slots, windows[:, 1] != slots)
            whole = is_start.nonzero()[0][:missing]
            if len(whole) == count:
                return windows.take(whole, 0), keys.take(whole), None
            found.append(keys.take(whole))
            missing -= len(whole)
            if not missing:
                keys = np.concatenate(found)
                return self._from(keys % size, length), keys, None
            if 8 * len(whole) < tries:
                break
            tries = (missing + missing // 4 + 8) * tries // len(whole)
        return None

    def _from(self, slots: Array, length: int) -> Array:
        """The windows that start in these slots. Each repeats the last step of its episode."""
        if length == 1:
            return slots[:, None]
        windows = np.empty((len(slots), length), np.intp)
        windows[:, 0] = slots
        for index in range(1, length):
            windows[:, index] = slots = self._following.take(slots, None, None, "clip")
        return windows

    def _link(self, stored: range) -> None:
        size = self._steps.size
        for new in chunks(range(max(self._linked, stored.start), stored.stop), 8):
            previous = read_rows(self._steps.previous, new)
            if len(new) <= _FEW_STEPS:
                for number, before in zip(new, previous.tolist()):
                    self._following[number % size] = number % size
                    if before >= stored.start:
                        self._following[before % size] = number % size
                continue
            slots = np.arange(new.start, new.stop) % size
            self._following[slots] = slots
            continues = previous >= stored.start
            self._following[previous[continues] % size] = slots[continues]
        self._linked = stored.stop

    def _take_starts(self, need: int | Rule) -> _Starts:
        starts = self._starts.pop(need, None) or _Starts(self._steps, need)
        if len(self._starts) >= _MAX_TREES:
            del self._starts[next(iter(self._starts))]
        starts.catch_up()
        return starts

    def set_priorities(self, keys: Array, weights: Array) -> None:
        """`weights` are priorities to the power of alpha. Overwritten steps are skipped."""
        steps, stored = self._steps, self._steps.stored()
        assert steps.priorities is not None
        least, greatest = keys[keys.argmin()], keys[keys.argmax()]
        if least < 0 or greatest >= stored.stop:
            wrong = least if least < 0 else greatest
            raise ValueError(f"no step of this store has had the key {wrong}: pass a sample's keys")
        if least < stored.start:
            keys, weights = keys[keys >= stored.start], weights[keys >= stored.start]
            if not len(keys):
                return
        slots = keys % steps.size
        trees, self._starts = self._starts, {}
        steps.greatest_priority[0] = max(steps.greatest_priority[0], weights[weights.argmax()])
        steps.priorities[slots] = weights
        for starts in trees.values():
            # A slot that a tree has not caught up with yet is set again when it does.
            starts.tree.set(slots, weights * starts.is_start.take(slots))
        self._starts = trees
