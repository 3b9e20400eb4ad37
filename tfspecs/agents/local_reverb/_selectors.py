"""The rules by which a table picks the item to sample, or to remove.

A `Selector` is only a setting, so several tables can share one. Each table makes an `Index` from
it, which knows the items by their small numbers in that table.
"""

from __future__ import annotations

import collections
import dataclasses
import heapq
import itertools
import math
from types import SimpleNamespace

import numpy as np

from tfspecs._storage.rows import grown
from tfspecs._types import Array
from tfspecs.agents.local_reverb._random import source
from tfspecs.replay._sum_tree import SumTree


class Index:
    def check(self, priority: float) -> None:
        """Refuses a priority that `add` and `update` could not take."""
        if priority != priority:
            raise ValueError("a priority must not be NaN")

    def fill(self, priorities: Array) -> None:
        """`add` for the items from 0 on, in an empty index."""
        raise NotImplementedError

    def add(self, item: int, priority: float) -> None:
        raise NotImplementedError

    def update(self, item: int, priority: float) -> None:
        """Gives an item a new priority."""

    def remove(self, item: int) -> None:
        raise NotImplementedError

    def pick(self) -> tuple[int, float]:
        """An item, and the probability that it had."""
        raise NotImplementedError

    def draw(self, count: int) -> tuple[Array, Array]:
        """The results of `count` calls of `pick`."""
        item, probability = self.pick()
        return np.full(count, item), np.full(count, probability)


class _ByAge(Index):
    def __init__(self, newest_first: bool) -> None:
        self._items: collections.OrderedDict[int, None] = collections.OrderedDict()
        self._newest_first = newest_first

    def fill(self, priorities: Array) -> None:
        self._items = collections.OrderedDict.fromkeys(range(len(priorities)))

    def add(self, item: int, priority: float) -> None:
        self._items[item] = None

    def remove(self, item: int) -> None:
        del self._items[item]

    def pick(self) -> tuple[int, float]:
        return next(reversed(self._items) if self._newest_first else iter(self._items)), 1.0


class _Heap(Index):
    """Of equal priorities, the one that was set first wins. Old entries are dropped lazily."""

    def __init__(self, sign: int) -> None:
        self._sign = sign
        self._heap: list[tuple[float, int, int]] = []
        self._entries: dict[int, tuple[float, int, int]] = {}
        self._clock = itertools.count()

    def fill(self, priorities: Array) -> None:
        items = list(range(len(priorities)))
        self._heap = list(zip((self._sign * priorities).tolist(), items, items))
        self._entries, self._clock = dict(zip(items, self._heap)), itertools.count(len(items))
        heapq.heapify(self._heap)

    def add(self, item: int, priority: float) -> None:
        entry = self._entries[item] = (self._sign * priority, next(self._clock), item)
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries) + 16:
            self._heap = sorted(self._entries.values())

    update = add

    def remove(self, item: int) -> None:
        del self._entries[item]

    def pick(self) -> tuple[int, float]:
        while self._entries.get(self._heap[0][2]) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0][2], 1.0


class _Uniform(Index):
    def __init__(self) -> None:
        self._items = np.zeros(16, np.int64)
        self._places = np.zeros(16, np.int64)
        self._size = 0

    def fill(self, priorities: Array) -> None:
        self._size = len(priorities)
        self._items = np.arange(self._size + 16, dtype=np.int64)
        self._places = self._items.copy()

    def add(self, item: int, priority: float) -> None:
        if item >= len(self._places):
            self._items, self._places = grown(self._items, 2 * item), grown(self._places, 2 * item)
        self._items[self._size], self._places[item] = item, self._size
        self._size += 1

    def remove(self, item: int) -> None:
        self._size -= 1
        place, last = self._places.item(item), self._items.item(self._size)
        self._items[place], self._places[last] = last, place

    def pick(self) -> tuple[int, float]:
        return self._items.item(int(source.generator.random() * self._size)), 1 / self._size

    def draw(self, count: int) -> tuple[Array, Array]:
        places = (source.generator.random(count) * self._size).astype(np.int64)
        return self._items.take(places), np.full(count, 1 / self._size)


class _Prioritized(_Uniform):
    """Draws uniformly while all weights are 0. Changes reach the tree together, before a draw."""

    def __init__(self, exponent: float) -> None:
        super().__init__()
        self._exponent = exponent
        self._tree = SumTree(16)
        self._changes: dict[int, float] = {}
        #: The sum of the weights, and the sum of all terms that it was last computed from.
        self._total = self._turnover = 0.0

    def check(self, priority: float) -> None:
        super().check(priority)
        if priority < 0:
            raise ValueError(f"a Prioritized selector takes no negative priority, got {priority}")
        if priority > 1 and not self._exponent * math.log(priority) < 690:
            raise ValueError(f"the priority {priority} ** {self._exponent} is too large to add up")

    def fill(self, priorities: Array) -> None:
        super().fill(priorities)
        items = np.flatnonzero(priorities)
        self._tree = SumTree(len(self._places))
        self._tree.set(items, priorities.take(items) ** self._exponent)
        self._total = self._turnover = float(np.sum(self._tree.weights))

    def add(self, item: int, priority: float) -> None:
        super().add(item, priority)
        self.update(item, priority)

    def update(self, item: int, priority: float) -> None:
        self._changes[item] = priority**self._exponent if priority else 0.0

    def remove(self, item: int) -> None:
        super().remove(item)
        self._changes[item] = 0.0

    def _apply_changes(self) -> None:
        if len(self._tree.weights) < len(self._places):
            old, self._tree = self._tree.weights, SumTree(len(self._places))
            self._tree.set(np.arange(len(old)), old)
        items = np.fromiter(self._changes, np.int64)
        weights = np.fromiter(self._changes.values(), np.float64)
        added, removed = float(weights.sum()), float(self._tree.weights.take(items).sum())
        self._tree.set(items, weights)
        self._changes = {}
        self._turnover += self._total + added
        self._total += added - removed
        if self._turnover > 1e5 * self._total:  # Rounding errors could begin to show.
            self._total = self._turnover = float(np.sum(self._tree.weights))

    def pick(self) -> tuple[int, float]:
        items, probabilities = self.draw(1)
        return items.item(), probabilities.item()

    def draw(self, count: int) -> tuple[Array, Array]:
        if self._changes:
            self._apply_changes()
        items = self._tree.draw(source.generator, count)
        if items is None:
            return super().draw(count)
        return items, self._tree.weights.take(items) / self._total


@dataclasses.dataclass(frozen=True)
class Selector:
    """Also what `TableInfo` gives as options, so it has the fields of Reverb's message."""

    kind = ""
    is_deterministic = True

    def new_index(self) -> Index:
        raise NotImplementedError

    def WhichOneof(self, name: str) -> str:
        return self.kind

    def HasField(self, name: str) -> bool:
        return name == self.kind

    fifo = property(lambda self: self.kind == "fifo")
    lifo = property(lambda self: self.kind == "lifo")
    uniform = property(lambda self: self.kind == "uniform")
    heap = property(lambda self: SimpleNamespace(min_heap=getattr(self, "min_heap", False)))
    prioritized = property(
        lambda self: SimpleNamespace(priority_exponent=getattr(self, "priority_exponent", 0.0))
    )


class Fifo(Selector):
    """Picks the oldest item."""

    kind = "fifo"

    def new_index(self) -> Index:
        return _ByAge(newest_first=False)


class Lifo(Selector):
    """Picks the newest item."""

    kind = "lifo"

    def new_index(self) -> Index:
        return _ByAge(newest_first=True)


class Uniform(Selector):
    """Picks any item, each with the same probability."""

    kind = "uniform"
    is_deterministic = False

    def new_index(self) -> Index:
        return _Uniform()


@dataclasses.dataclass(frozen=True)
class Prioritized(Selector):
    """Picks an item in proportion to `priority ** priority_exponent`."""

    priority_exponent: float
    kind = "prioritized"
    is_deterministic = False

    def __post_init__(self) -> None:
        if not 0 <= self.priority_exponent < math.inf:
            raise ValueError(f"priority_exponent must be 0 or more, got {self.priority_exponent}")

    def new_index(self) -> Index:
        return _Prioritized(float(self.priority_exponent))


@dataclasses.dataclass(frozen=True)
class Heap(Selector):
    """Picks the item with the least priority, or with the greatest."""

    min_heap: bool
    kind = "heap"

    def new_index(self) -> Index:
        return _Heap(1 if self.min_heap else -1)


def MinHeap() -> Heap:
    """Picks the item with the least priority."""
    return Heap(min_heap=True)


def MaxHeap() -> Heap:
    """Picks the item with the greatest priority."""
    return Heap(min_heap=False)


SelectorType = Selector
