"""How many samples the datasets of a table may have in flight.

The workers of the real Reverb take those samples while an iterator is idle, which makes room for a
writer. Here the items stay with the table, so none is lost with an iterator, and the writer goes on
as if they had been taken.
"""

from __future__ import annotations

import functools
import weakref

from tfspecs.agents.local_reverb._random import source

#: An owner, the port and name of its table, and its number of samples.
_Entry = tuple["weakref.ref[object]", tuple[int, str], int]


class _Readers:
    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}

    def add(self, owner: object, port: int, table: str, samples: int) -> None:
        """Counts these samples for as long as `owner` lives."""
        key = source.new_id()
        reference = weakref.ref(owner, functools.partial(self._entries.pop, key))
        self._entries[key] = reference, (port, table), samples

    def samples(self, port: int, table: str) -> int:
        entries = self._entries.copy().values()
        return sum(samples for _, place, samples in entries if place == (port, table))


#: TensorFlow does not tell of an iterator before its first element, so datasets count too.
datasets, iterators = _Readers(), _Readers()


def samples_in_flight(port: int, table: str) -> int:
    return max(datasets.samples(port, table), iterators.samples(port, table))
