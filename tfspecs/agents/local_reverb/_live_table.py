"""The part of a table that clients work on: its items, behind the lock and the rate limiter."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tfspecs._tensorflow import callbacks
from tfspecs.agents._stalls import SAMPLE, Stall
from tfspecs.agents.local_reverb._errors import NoServerError
from tfspecs.agents.local_reverb._items import Items, Samples
from tfspecs.agents.local_reverb._layouts import Layout
from tfspecs.agents.local_reverb._pools import Step
from tfspecs.agents.local_reverb._random import source
from tfspecs.agents.local_reverb._rate_limiters import RateLimiter
from tfspecs.agents.local_reverb._signatures import Signature
from tfspecs.agents.local_reverb._waiting import LOCK, Waiters

#: The writers that wait until rate limiters let their items in.
flushing = Waiters()


def as_priority(value: float) -> float:
    return float(value.item() if isinstance(value, np.ndarray) else value)


class LiveTable:
    """`sample`, `mutate` and `reset` take `LOCK`. The callers of the other methods hold it."""

    def __init__(
        self,
        name: str,
        limiter: RateLimiter,
        signature: Signature | None,
        new_items: Callable[[], Items],
    ) -> None:
        self.name, self.signature, self.new_items = name, signature, new_items
        self.is_stopped = False
        self._items = new_items()
        #: It stays true if an error, such as a MemoryError, cuts a change short.
        self._is_changing = False
        self._limiter = limiter
        self._samplers = Waiters()
        self._stalls: dict[object, Stall] = {}

    def note_blocked(self, kind: tuple[str, str] = SAMPLE) -> None:
        in_background = kind is SAMPLE and callbacks.is_inside()
        if (stall := self._stalls.get((kind, in_background))) is None:
            limiter = f"{type(self._limiter).__name__}, a {self._limiter!r}"
            stall = self._stalls[kind, in_background] = Stall(self.name, limiter, kind)
        items = self._items
        stall.note(len(items.numbers), items.inserts, items.samples, in_background)

    def items(self) -> Items:
        if self._is_changing:
            self.replace_items(self.new_items().fill(self._items.contents()))
        return self._items

    def replace_items(self, items: Items) -> None:
        self._items, self._is_changing = items, True
        self._finish_change()

    def _finish_change(self) -> None:
        """Lets in the items that may go in now, and wakes those who can go on."""
        items = self._items
        while items.held and self._allows_inserts(items, 1):
            items.admit(*next(iter(items.held.items())))
            flushing.wake_all()
        self._is_changing = False
        if self._samplers and self.samples_allowed() >= 1:
            self._samplers.wake_one()  # If it leaves any samples, it wakes the next.

    def require_running(self) -> None:
        if self.is_stopped:
            raise NoServerError(f"the server of table {self.name!r} has been stopped")
        if callbacks.is_exiting and callbacks.is_inside():
            raise NoServerError("the process is exiting")

    def samples_allowed(self) -> float:
        items = self.items()
        return self._limiter.samples_allowed(len(items.numbers), items.inserts, items.samples)

    def allows_inserts(self, count: int) -> bool:
        return self._allows_inserts(self.items(), count)

    def _allows_inserts(self, items: Items, count: int, more_samples: int = 0) -> bool:
        size, samples = len(items.numbers), items.samples + more_samples
        return self._limiter.allows_inserts(count, size, items.inserts, samples)

    def admitted_after(self, samples: int) -> set[int]:
        """The keys of the held items that this many more samples would let in."""
        items = self.items()
        counts = itertools.takewhile(
            lambda count: self._allows_inserts(items, count, samples), itertools.count(1)
        )
        return {key for key, _ in zip(items.held, counts)}

    def insert(self, priority: float, layout: Layout, steps: Sequence[Step]) -> int | None:
        """Never waits. It gives the item's key if the rate limiter holds it back."""
        items, key = self.items(), source.new_id()
        items.check_priority(priority)
        is_held = bool(items.held) or not self._allows_inserts(items, 1)
        self._is_changing = True
        number = items.store(key, priority, layout, steps)
        if is_held:
            items.held[key] = number
        else:
            items.admit(key, number)
        self._finish_change()
        return key if is_held else None

    def sample(
        self,
        at_most: int,
        timeout: float | None = None,
        check: Callable[[Layout], object] = lambda layout: None,
    ) -> Samples | None:
        """Waits for one sample, and takes as many as are allowed then. None after a timeout.

        `check` may refuse a layout. If the table has only that one, no item is taken.
        """
        taken = self._samplers.wait_for(timeout, self.note_blocked, self._take, at_most, check)
        if taken is None:
            return None
        (info, rows, layout), is_checked = taken
        if not is_checked:
            check(layout)
        return Samples(info, layout.join(rows), layout)

    def _take(self, at_most: int, check: Callable[[Layout], object]) -> tuple[Samples, bool] | None:
        self.require_running()
        count = int(min(at_most, self.samples_allowed()))
        if count < 1:
            return None
        items = self._items
        if is_checked := len(items.groups) == 1:
            check(next(iter(items.groups)))
        self._is_changing = True
        samples = items.sample(count, self._limiter.min_size_to_sample)
        self._finish_change()
        return samples, is_checked

    def mutate(self, updates: Iterable[tuple[int, float]], deletes: Iterable[int]) -> None:
        """Ignores keys that are gone. If any argument is refused, nothing changes."""
        updates = [(operator.index(key), as_priority(priority)) for key, priority in updates]
        LOCK.run(self._mutate, updates, [operator.index(key) for key in deletes])

    def _mutate(self, updates: list[tuple[int, float]], deletes: list[int]) -> None:
        items = self.items()
        for key, priority in updates:
            if key in items.numbers:
                items.check_priority(priority)
        self._is_changing = True
        for key in deletes:
            if key in items.numbers:
                items.remove(items.numbers[key])
        for key, priority in updates:
            if key in items.numbers:
                items.set_priority(items.numbers[key], priority)
        self._finish_change()

    def reset(self) -> None:
        LOCK.run(self._reset)

    def _reset(self) -> None:
        items = self.new_items()
        self.replace_items(items.fill(self._items.contents(True)) if self._items.held else items)
