"""Drawing windows: runs of consecutive steps inside one episode.

All that this module keeps is derived from the stored steps, and is brought up to date when a
sample needs it. So adding a step pays nothing for it, and none of it is saved.
"""

from __future__ import annotations

import numpy as np

from tfspecs._storage.rows import chunks, read_rows, spans
from tfspecs._types import Array
from tfspecs.replay._memory import Memory
from tfspecs.replay._steps import Steps
from tfspecs.replay._sum_tree import SumTree

#: A tree takes 9 bytes a step. Using more window lengths than this in turn rebuilds one each time.
_MAX_TREES = 8
#: Without priorities, windows are first drawn by trying any steps as starts, this many times.
_ATTEMPTS = 3
#: For this many new steps, a Python loop is faster than calls to NumPy.
_FEW_STEPS = 8


class _Starts:
    """A tree in which each step that starts a window of one length has its priority."""

    def __init__(self, steps: Steps, length: int) -> None:
        self._steps, self._length = steps, length
        self.tree = SumTree(steps.size)
        self.is_start = Memory().array("", (steps.size,), np.dtype(bool))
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
            numbers = np.arange(new.start, new.stop)
            for _ in range(self._length - 1):  # From the ends of windows back to their starts.
                numbers = steps.previous.take(numbers % steps.size)
                numbers = numbers[numbers >= stored.start]
                if not len(numbers):
                    break
            slots = numbers % steps.size
            self.is_start[slots] = True
            self.tree.set(slots, 1.0 if steps.priorities is None else steps.priorities.take(slots))
        self._seen = stored


class Windows:
    """Not thread-safe. A tree is taken out while it changes, so an interrupt only drops it."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        #: By slot, the slot of the next step of its episode, or its own if there is none.
        self._following = Memory().array("", (steps.size,), np.dtype(np.intp))
        self._linked = 0  # `_following` knows the steps below this number.
        self._starts: dict[int, _Starts] = {}

    def draw(
        self, random: np.random.Generator, count: int, length: int, pad: bool, beta: float
    ) -> tuple[Array, Array | None]:
        """The slots `[count, length]` of random windows, and their weights if there are any."""
        steps, stored = self._steps, self._steps.stored()
        if not stored:
            raise ValueError("cannot sample: the store is empty")
        needed = 1 if pad else length
        if needed > len(stored):
            raise self._no_window(needed)
        if length > 1:
            self._link(stored)
        if steps.priorities is None:
            if needed == 1:
                return self._from(self._any_slots(random, stored, count), length), None
            windows = self._by_trial(random, stored, count, length)
            if windows is not None:
                return windows, None
        starts = self._take_starts(needed)
        slots = starts.tree.draw(random, count)
        weights = None
        if slots is not None and steps.priorities is not None:
            ratios = starts.tree.least_positive() / starts.tree.weights.take(slots)
            weights = (ratios if beta == 1 else ratios**beta).astype(np.float32)
        self._starts[needed] = starts
        if slots is None:
            if steps.priorities is not None and any(map(np.any, spans(starts.is_start, stored))):
                raise ValueError("cannot sample: every step that starts a window has priority 0")
            raise self._no_window(needed)
        return self._from(slots, length), weights

    def _no_window(self, length: int) -> ValueError:
        return ValueError(
            f"cannot sample a window of {length} steps: no episode has that many among the"
            f" {len(self._steps.stored())} stored steps. Add more steps, ask for fewer, or pass"
            " pad=True"
        )

    def _any_slots(self, random: np.random.Generator, stored: range, count: int) -> Array:
        slots = (random.random(count) * len(stored)).astype(np.intp)
        slots += stored.start
        slots %= self._steps.size
        return slots

    def _by_trial(
        self, random: np.random.Generator, stored: range, count: int, length: int
    ) -> Array | None:
        """Windows from the random steps that start one, or None if too few of them do."""
        found: list[Array] = []
        tries, missing = count + count // 4 + 8, count
        for _ in range(_ATTEMPTS):
            windows = self._from(self._any_slots(random, stored, tries), length)
            whole = (windows[:, -1] != windows[:, -2]).nonzero()[0][:missing]
            found.append(windows.take(whole, 0))
            missing -= len(whole)
            if not missing:
                return found[0] if len(found) == 1 else np.concatenate(found)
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
            windows[:, index] = slots = self._following.take(slots)
        return windows

    def _link(self, stored: range) -> None:
        if self._linked == stored.stop:
            return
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

    def _take_starts(self, length: int) -> _Starts:
        starts = self._starts.pop(length, None) or _Starts(self._steps, length)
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
