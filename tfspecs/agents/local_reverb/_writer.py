"""Reverb's older writer, whose items are the last few whole steps."""

from __future__ import annotations

import collections
import functools
import itertools

import tree

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents.local_reverb._addresses import service_at
from tfspecs.agents.local_reverb._layouts import ItemColumn, Layout, Piece, layout_for
from tfspecs.agents.local_reverb._leaves import Leaf
from tfspecs.agents.local_reverb._outbox import Outbox, flushes_on
from tfspecs.agents.local_reverb._pools import Step, StepForm, form_for
from tfspecs.agents.local_reverb._random import source
from tfspecs.agents.local_reverb._step_buffer import converted
from tfspecs.agents.local_reverb._trajectory_writer import require_positive


@functools.lru_cache(maxsize=256)
def _whole_steps(form: StepForm, count: int) -> Layout:
    leaves = range(len(form.leaves))
    return layout_for(tuple(ItemColumn((Piece(form, leaf, 0, count),), False) for leaf in leaves))


@unconverted
class Writer:
    """Takes whole steps, and makes items from the last of them. `Client.writer` gives one."""

    def __init__(self, address: str, max_sequence_length: int, max_in_flight_items: int) -> None:
        service_at(address)
        self._outbox = Outbox(address, validate_items=True)
        self._steps: collections.deque[Step] = collections.deque(maxlen=int(max_sequence_length))
        self._episode = source.new_id()
        self._max_in_flight_items = max_in_flight_items
        self._is_closed = False

    def __enter__(self) -> Writer:
        if self._is_closed:
            raise ValueError("the writer has been closed")
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if flushes_on(kind):
                self.flush()
        finally:
            self._is_closed = True
            self._steps.clear()

    def append(self, data: Nest) -> None:
        """Copies a step in. Only the order of its leaves counts, not their keys."""
        self._require_open()
        leaves = tree.flatten(data)
        if not leaves or any(leaf is None for leaf in leaves):
            raise ValueError(
                "a step needs leaves, and only a `trajectory_writer` takes None as one"
            )
        values = [converted(leaf, (index,)) for index, leaf in enumerate(leaves)]
        form = form_for(tuple([Leaf(value.dtype, value.shape) for value in values]))
        self._steps.append(Step(form, values, self._episode))

    def append_sequence(self, sequence: Nest) -> None:
        """Appends each step along the first axis of the leaves."""
        leaves = [converted(leaf, (index,)) for index, leaf in enumerate(tree.flatten(sequence))]
        lengths = {leaf.shape[:1] for leaf in leaves}
        if len(lengths) != 1 or () in lengths:
            shapes = [leaf.shape for leaf in leaves]
            raise ValueError(f"all leaves need a first axis of one length, but have {shapes}")
        for step in range(len(leaves[0])):
            self.append([leaf[step, ...] for leaf in leaves])

    def create_item(self, table: str, num_timesteps: int, priority: float) -> None:
        """Makes an item of the last steps. It waits if too many items are held back."""
        require_positive("num_timesteps", num_timesteps)
        self._require_open()
        steps = list(itertools.islice(reversed(self._steps), num_timesteps))[::-1]
        if len(steps) < num_timesteps:
            raise ValueError(
                f"num_timesteps is {num_timesteps}, but the writer has {len(steps)} steps. "
                f"Its max_sequence_length is {self._steps.maxlen}."
            )
        form = steps[0].form
        for step in steps:
            if step.form.leaves != form.leaves:
                first, other = (", ".join(map(str, x.leaves)) for x in (form, step.form))
                raise ValueError(f"the steps of one item must be alike, got {first} and {other}")
        live = self._outbox.table(table)
        if live.signature is not None:  # For this writer it describes one step.
            live.signature.check(form.leaves)
        self._outbox.send(live, priority, _whole_steps(form, len(steps)), steps)
        self._outbox.flush(self._max_in_flight_items)

    def flush(self) -> None:
        """Waits until all items are in their tables."""
        self._outbox.flush()

    def close(self, retry_on_unavailable: bool = True) -> None:
        """Flushes, and drops the steps."""
        self.__enter__().__exit__(None)

    def _require_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("the writer has been closed")
