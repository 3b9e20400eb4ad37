"""A table as programs make it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NoReturn

import tree

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents.local_reverb._errors import left_out
from tfspecs.agents.local_reverb._info import CallStats, RateLimiterInfo, TableInfo
from tfspecs.agents.local_reverb._items import Items
from tfspecs.agents.local_reverb._live_table import LiveTable
from tfspecs.agents.local_reverb._rate_limiters import Queue, RateLimiter, Stack
from tfspecs.agents.local_reverb._selectors import Fifo, Lifo, Selector
from tfspecs.agents.local_reverb._signatures import Signature
from tfspecs.agents.local_reverb._waiting import LOCK


class TableExtensionBase:
    """The base of table extensions, which a local table does not take."""

    def build_internal_extensions(self, table_name: str) -> NoReturn:
        raise left_out("table extensions")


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
        return LOCK.run(self._info, _copy(self._signature))

    def _info(self, signature: Nest) -> TableInfo:
        limiter = self._rate_limiter
        items = self.live.items()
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
        return LOCK.run(self.live.samples_allowed) >= max(num_samples, 1)

    def can_insert(self, num_inserts: int) -> bool:
        """Whether the rate limiter allows this many inserts now."""
        return LOCK.run(self.live.allows_inserts, num_inserts)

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
