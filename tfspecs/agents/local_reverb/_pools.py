"""Where a table keeps its steps: once each, for as long as one of its items uses them."""

from __future__ import annotations

import array
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from tfspecs._storage.rows import UNWRITTEN_ROWS_ARE_FREE
from tfspecs._types import Array
from tfspecs.agents.local_reverb._columns import Column, column_class
from tfspecs.agents.local_reverb._interning import interned
from tfspecs.agents.local_reverb._leaves import Leaf

_new_serial = itertools.count(1).__next__


class StepForm:
    """The leaves of a step. `form_for` gives one object for each form."""

    def __init__(self, leaves: tuple[Leaf, ...]) -> None:
        self.leaves = leaves
        self.column_classes = list(map(column_class, leaves))
        self._encoders = [kind.encode for kind in self.column_classes]

    def encode(self, values: Sequence[Array]) -> list[object]:
        return [encode(value) for encode, value in zip(self._encoders, values)]


form_for = interned(StepForm)


class Step:
    """A step that a writer keeps. It enters a pool with the first item that uses it.

    Attributes:
        values: each leaf, encoded.
        slots: by the serial number of a pool, the slot that the step last had there.
    """

    __slots__ = ("episode", "form", "serial", "slots", "values")

    def __init__(self, form: StepForm, values: Sequence[Array], episode: int) -> None:
        self.form, self.values, self.episode = form, form.encode(values), episode
        self.serial = _new_serial()
        self.slots: dict[int, int] = {}

    def value(self, index: int) -> Array:
        """A copy of one leaf."""
        leaf = self.form.leaves[index]
        column = self.form.column_classes[index].empty(leaf, 1)
        column.put(0, self.values[index])
        return column.decode(leaf, column.rows)[0, ...]


class Pool:
    """One table's steps of one form. A step has a slot, which is free when no item uses it."""

    def __init__(self, form: StepForm, capacity: int = 1) -> None:
        self.form, self.capacity = form, capacity
        self.columns = [
            kind.empty(leaf, capacity) for kind, leaf in zip(form.column_classes, form.leaves)
        ]
        self._serial = _new_serial()
        self._objects = [i for i, kind in enumerate(form.column_classes) if kind is not Column]
        self._uses: list[int] = []
        self._free: list[int] = []
        #: For each slot, the serial number of its step, or 0 if no writer knows it.
        self._steps = array.array("q")

    def __len__(self) -> int:
        return len(self._uses) - len(self._free)

    def retain(self, steps: Iterable[Step]) -> list[int]:
        """Counts one more use of each step, and gives their slots."""
        slots = []
        for step in steps:
            slot = step.slots.get(self._serial)
            if slot is None or self._steps[slot] != step.serial:
                slot = step.slots[self._serial] = self._add(step)
            self._uses[slot] += 1
            slots.append(slot)
        return slots

    def _add(self, step: Step) -> int:
        if self._free:
            slot = self._free.pop()
        else:
            slot = len(self._uses)
            if slot == self.capacity:
                capacity = slot + 4 + (slot if UNWRITTEN_ROWS_ARE_FREE else slot // 4)
                self.columns = [column.grown(capacity) for column in self.columns]
                self.capacity = capacity
            self._steps.append(0)
            self._uses.append(0)
        for column, value in zip(self.columns, step.values):
            column.put(slot, value)
        self._steps[slot] = step.serial
        return slot

    def release(self, slots: Iterable[int]) -> None:
        uses = self._uses
        for slot in slots:
            uses[slot] -= 1
            if not uses[slot]:
                self._steps[slot] = 0
                self._free.append(slot)
                for index in self._objects:
                    self.columns[index].rows[slot] = None

    def recount(self, slots: Array) -> None:
        """Takes `slots` for all the uses that there are."""
        uses = np.bincount(slots)
        free = np.flatnonzero(uses == 0)
        self._serial, self._steps = _new_serial(), array.array("q", bytes(8 * len(uses)))
        self._uses, self._free = uses.tolist(), free.tolist()
        for index in self._objects:
            rows = self.columns[index].rows
            rows[free] = rows[len(uses) :] = None
