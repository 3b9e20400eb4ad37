"""A table as programs make it, and the part of it that waits for the rate limiter."""

from __future__ import annotations

import collections
import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import tree

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents.local_reverb._errors import NoServerError, left_out
from tfspecs.agents.local_reverb._info import CallStats, RateLimiterInfo, TableInfo
from tfspecs.agents.local_reverb._items import Item, Items, Samples
from tfspecs.agents.local_reverb._layouts import Layout
from tfspecs.agents.local_reverb._pools import release_dropped, unless_exiting
from tfspecs.agents.local_reverb._rate_limiters import Queue, RateLimiter, Stack
from tfspecs.agents.local_reverb._selectors import Fifo, Lifo, Selector
from tfspecs.agents.local_reverb._signatures import Signature
from tfspecs.agents.local_reverb._waiting import LOCK, callbacks, wait_until

#: Numbers for items and episodes. The random start keeps them apart from those in a checkpoint.
new_id = itertools.count(int.from_bytes(os.urandom(8), "big") >> 2).__next__


class Backlog:
    """Counts the items of one writer that wait for rate limiters, for each table."""

    def __init__(self) -> None:
        self.counts: collections.Counter[LiveTable] = collections.Counter()

    def wait(self, at_most: int, timeout: float | None) -> bool:
        def is_short_enough() -> bool:
            if sum(self.counts.values()) <= at_most:
                return True
            for table in self.counts:
                table.require_running()
            return False

        with LOCK:
            return wait_until(is_short_enough, _admitted, timeout)


_admitted = threading.Condition(LOCK)


class LiveTable:
    """What clients work on. An item that the rate limiter holds back waits here, in order."""

    def __init__(
        self,
        name: str,
        limiter: RateLimiter,
        signature: Signature | None,
        new_items: Callable[[], Items],
    ) -> None:
        self.name, self.signature, self.new_items = name, signature, new_items
        self.items = new_items()
        self.is_stopped = False
        self._limiter = limiter
        self._waiting: collections.deque[tuple[Item, Backlog]] = collections.deque()
        self._can_sample = threading.Condition(LOCK)
        self._samplers = 0

    @unless_exiting
    def __del__(self) -> None:
        for item, _ in self._waiting:
            item.layout.release_later(np.array([item.slots]))

    def require_running(self) -> None:
        if self.is_stopped:
            raise NoServerError(f"the server of table {self.name!r} has been stopped")
        if callbacks.is_exiting and callbacks.is_inside():
            raise NoServerError("the process is exiting")

    def samples_allowed(self) -> float:
        items = self.items
        return self._limiter.samples_allowed(len(items.numbers), items.inserts, items.samples)

    def allows_inserts(self, count: int) -> bool:
        items = self.items
        return self._limiter.allows_inserts(count, len(items.numbers), items.inserts, items.samples)

    def insert(self, item: Item, backlog: Backlog) -> None:
        """Never waits. The caller holds `LOCK`, and has checked the priority."""
        item.layout.retain(item.slots)
        if not self._waiting and self.allows_inserts(1):
            self.items.add(item)
            self._wake_sampler()
        else:
            self._waiting.append((item, backlog))
            backlog.counts[self] += 1

    def _admit_waiting(self) -> None:
        while self._waiting and self.allows_inserts(1):
            item, backlog = self._waiting.popleft()
            self.items.add(item)
            backlog.counts[self] -= 1
            if not backlog.counts[self]:
                del backlog.counts[self]
            _admitted.notify_all()
        self._wake_sampler()

    def _wake_sampler(self) -> None:
        """Wakes one. If it leaves any samples, it wakes the next."""
        if self._samplers and self.samples_allowed() >= 1:
            self._can_sample.notify()

    def _is_ready(self) -> bool:
        self.require_running()
        return self.samples_allowed() >= 1

    def sample(
        self,
        at_most: int,
        timeout: float | None = None,
        check: Callable[[Layout], object] = lambda layout: None,
    ) -> Samples | None:
        """Waits for one sample, and takes as many as are allowed then. None after a timeout.

        `check` may refuse a layout. If the table has only that one, no item is taken.
        """
        with LOCK:
            if not self._is_ready():
                self._samplers += 1
                try:
                    if not wait_until(self._is_ready, self._can_sample, timeout):
                        return None
                finally:
                    self._samplers -= 1
            is_mixed = len(self.items.groups) > 1
            if not is_mixed:
                check(next(iter(self.items.groups)))
            count = int(min(at_most, self.samples_allowed()))
            samples = self.items.sample(count, self._limiter.min_size_to_sample)
            self._admit_waiting()
        if is_mixed:
            check(samples.layout)
        return samples

    def mutate(self, updates: Iterable[tuple[int, float]], deletes: Iterable[int]) -> None:
        """Ignores keys that are gone. If any argument is refused, nothing changes."""
        updates = [(operator.index(key), float(priority)) for key, priority in updates]
        deletes = [operator.index(key) for key in deletes]
        with LOCK:
            items = self.items
            for key, priority in updates:
                if key in items.numbers:
                    items.check_priority(priority)
            for key in deletes:
                if key in items.numbers:
                    items.remove(items.numbers[key])
            for key, priority in updates:
                if key in items.numbers:
                    items.set_priority(items.numbers[key], priority)
            self._admit_waiting()

    def reset(self) -> None:
        with LOCK:
            self.items = self.new_items()
            release_dropped()
            self._admit_waiting()


@unconverted
class Table:
    """Items, the rules for sampling and removing them, and a rate limiter.

    Args:
        name: how clients refer to the table.
        sampler: picks the item for a sample.
        remover: picks the item to drop when there are more than `max_size`.
        max_size: how many items the table holds.
        rate_limiter: makes inserts and samples wait.
        max_times_sampled: if positive, an item goes when it has been sampled this often.
        extensions: must be empty.
        signature: a nest of `tf.TensorSpec` that items must fit.
    """

    def __init__(
        self,
        name: str,
        sampler: Selector,
        remover: Selector,
        max_size: int,
        rate_limiter: RateLimiter,
        max_times_sampled: int = 0,
        extensions: Sequence[object] = (),
        signature: Nest = None,
    ) -> None:
        if not name:
            raise ValueError("a table's name must not be empty")
        if max_size <= 0:
            raise ValueError(f"max_size must be 1 or more, got {max_size}")
        if extensions:
            raise left_out("table extensions")
        for label, value, kind, module in [
            ("sampler", sampler, Selector, "selectors"),
            ("remover", remover, Selector, "selectors"),
            ("rate_limiter", rate_limiter, RateLimiter, "rate_limiters"),
        ]:
            if not isinstance(value, kind):
                raise TypeError(f"{label} must be made by a call of reverb.{module}, got {value!r}")
        max_size, max_times_sampled = operator.index(max_size), operator.index(max_times_sampled)
        self._sampler, self._remover, self._rate_limiter = sampler, remover, rate_limiter
        self._max_size, self._max_times_sampled = max_size, max_times_sampled
        self._signature = _copy(signature or None)
        self.live = LiveTable(
            name,
            rate_limiter,
            Signature(signature, f"the signature of table {name!r}") if signature else None,
            lambda: Items(sampler, remover, max_size, max_times_sampled),
        )

    @classmethod
    def queue(
        cls, name: str, max_size: int, extensions: Sequence[object] = (), signature: Nest = None
    ) -> Table:
        """Gives each item once, oldest first. Inserts wait while it is full."""
        return cls(name, Fifo(), Fifo(), max_size, Queue(max_size), 1, extensions, signature)

    @classmethod
    def stack(
        cls, name: str, max_size: int, extensions: Sequence[object] = (), signature: Nest = None
    ) -> Table:
        """Gives each item once, newest first. Inserts wait while it is full."""
        return cls(name, Lifo(), Lifo(), max_size, Stack(max_size), 1, extensions, signature)

    @property
    def name(self) -> str:
        return self.live.name

    @property
    def info(self) -> TableInfo:
        limiter, signature = self._rate_limiter, _copy(self._signature)
        with LOCK:
            items = self.live.items
            return TableInfo(
                name=self.name,
                sampler_options=self._sampler,
                remover_options=self._remover,
                max_size=self._max_size,
                max_times_sampled=self._max_times_sampled,
                rate_limiter_info=RateLimiterInfo(
                    limiter.samples_per_insert,
                    limiter.min_size_to_sample,
                    limiter.min_diff,
                    limiter.max_diff,
                    CallStats(items.inserts),
                    CallStats(items.samples),
                ),
                signature=signature,
                current_size=len(items.numbers),
                num_episodes=len(items.episode_uses),
                num_deleted_episodes=items.deleted_episodes,
                num_unique_samples=items.unique_samples,
            )

    def can_sample(self, num_samples: int) -> bool:
        """Whether the rate limiter allows this many samples now."""
        with LOCK:
            return self.live.samples_allowed() >= max(num_samples, 1)

    def can_insert(self, num_inserts: int) -> bool:
        """Whether the rate limiter allows this many inserts now."""
        with LOCK:
            return self.live.allows_inserts(num_inserts)

    def replace(
        self,
        name: str | None = None,
        sampler: Selector | None = None,
        remover: Selector | None = None,
        max_size: int | None = None,
        rate_limiter: RateLimiter | None = None,
        max_times_sampled: int | None = None,
        extensions: Sequence[object] | None = None,
        signature: Nest = None,
    ) -> Table:
        """An empty table, which has this one's settings where no other is given."""
        return Table(
            self.name if name is None else name,
            sampler or self._sampler,
            remover or self._remover,
            self._max_size if max_size is None else max_size,
            rate_limiter or self._rate_limiter,
            self._max_times_sampled if max_times_sampled is None else max_times_sampled,
            extensions or (),
            self._signature if signature is None else signature,
        )

    def __repr__(self) -> str:
        return (
            f"Table(name={self.name!r}, sampler={self._sampler}, remover={self._remover}, "
            f"max_size={self._max_size}, rate_limiter={self._rate_limiter}, "
            f"max_times_sampled={self._max_times_sampled})"
        )


def _copy(signature: Nest) -> Nest:
    return tree.map_structure(lambda spec: spec, signature)
