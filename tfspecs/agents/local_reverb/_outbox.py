"""What both writers do with an item: check it, hand it to its table, and wait until it is in."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from tfspecs.agents._stalls import INSERT
from tfspecs.agents.local_reverb._addresses import port_of, service_at
from tfspecs.agents.local_reverb._errors import DeadlineExceededError, NoTableError, ReverbError
from tfspecs.agents.local_reverb._layouts import Layout
from tfspecs.agents.local_reverb._live_table import LiveTable, as_priority, flushing
from tfspecs.agents.local_reverb._pools import Step
from tfspecs.agents.local_reverb._readers import samples_in_flight
from tfspecs.agents.local_reverb._waiting import LOCK


def flushes_on(kind: type[BaseException] | None) -> bool:
    """Whether a writer flushes when its `with` block ends with this kind of error, or none."""
    return kind is None or (issubclass(kind, Exception) and not issubclass(kind, ReverbError))


class Outbox:
    """The items of one writer."""

    def __init__(self, address: str, validate_items: bool) -> None:
        self._address, self.validate_items = address, validate_items
        #: For each table, the keys that its rate limiter held back at the last look, oldest first.
        self._held: dict[LiveTable, collections.deque[int]] = {}

    def table(self, name: str) -> LiveTable:
        try:
            return service_at(self._address).table(name).live
        except NoTableError as error:
            if self.validate_items:
                raise ValueError(str(error)) from None
            raise

    def send(
        self, table: LiveTable, priority: float, layout: Layout, steps: Sequence[Step]
    ) -> None:
        LOCK.run(self._insert, table, as_priority(priority), layout, steps)

    def _insert(
        self, table: LiveTable, priority: float, layout: Layout, steps: Sequence[Step]
    ) -> None:
        key = table.insert(priority, layout, steps)
        if key is not None:
            self._forget_admitted()
            self._held.setdefault(table, collections.deque()).append(key)

    def _forget_admitted(self) -> None:
        for table, keys in list(self._held.items()):
            held = table.items().held
            while keys and keys[0] not in held:
                keys.popleft()
            if not keys:
                del self._held[table]

    def flush(self, at_most: int = 0, timeout_ms: int | None = None) -> None:
        """Waits until rate limiters hold back at most this many of the items."""
        timeout = None if timeout_ms is None or timeout_ms < 0 else timeout_ms / 1000
        if self._held and not flushing.wait_for(
            timeout, self._note_blocked, self._are_few, at_most
        ):
            names = sorted(table.name for table in list(self._held))
            raise DeadlineExceededError(
                f"after {timeout_ms} ms, items still wait for the rate limiters of {names}"
            )

    def _note_blocked(self) -> None:
        for table in list(self._held):
            table.note_blocked(INSERT)

    def _are_few(self, at_most: int) -> bool | None:
        self._forget_admitted()
        count = sum(map(len, self._held.values()))
        for table, keys in self._held.items():
            if count > at_most:
                table.require_running()
                samples = samples_in_flight(port_of(self._address), table.name)
                count -= len(table.admitted_after(samples).intersection(keys)) if samples else 0
        return count <= at_most or None
