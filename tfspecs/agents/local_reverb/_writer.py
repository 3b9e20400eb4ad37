"""Reverb's older writer, whose items are the last few whole steps."""

from __future__ import annotations

import tree

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents.local_reverb._addresses import service_at
from tfspecs.agents.local_reverb._layouts import Layout
from tfspecs.agents.local_reverb._pools import to_array
from tfspecs.agents.local_reverb._table import LiveTable
from tfspecs.agents.local_reverb._trajectory_writer import TrajectoryWriter, require_positive


class _WholeStepWriter(TrajectoryWriter):
    def _check(self, table: LiveTable, layout: Layout) -> None:
        """For this writer a signature describes one step, without the time axis."""
        if table.signature is not None:
            table.signature.check(layout.step_leaves())


@unconverted
class Writer:
    """Takes whole steps, and makes items from the last of them. `Client.writer` gives one."""

    def __init__(self, address: str, max_sequence_length: int, max_in_flight_items: int) -> None:
        service_at(address)
        self._writer = _WholeStepWriter(address, max_sequence_length, validate_items=True)
        self._max_in_flight_items = max_in_flight_items
        self._width: int | None = None
        self._is_closed = False

    def __enter__(self) -> Writer:
        self._require_open()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            self._writer.__exit__(kind, None, None)
        finally:
            self._is_closed = True
            self._writer.close()

    def append(self, data: Nest) -> None:
        """Copies a step in. Only the order of its leaves counts, not their keys."""
        leaves = tree.flatten(data)
        if any(leaf is None for leaf in leaves):
            raise ValueError("a step must not have None as a leaf; `trajectory_writer` allows it")
        if self._width not in (None, len(leaves)):
            raise ValueError(f"this step has {len(leaves)} leaves, the first had {self._width}")
        self._writer.append(leaves)
        self._width = len(leaves)

    def append_sequence(self, sequence: Nest) -> None:
        """Appends each step along the first axis of the leaves."""
        leaves = [to_array(leaf) for leaf in tree.flatten(sequence)]
        lengths = {leaf.shape[:1] for leaf in leaves}
        if len(lengths) != 1 or () in lengths:
            shapes = [leaf.shape for leaf in leaves]
            raise ValueError(f"all leaves need a first axis of one length, but have {shapes}")
        for step in range(len(leaves[0])):
            self.append([leaf[step, ...] for leaf in leaves])

    def create_item(self, table: str, num_timesteps: int, priority: float) -> None:
        """Makes an item of the last steps. It waits if too many items are held back."""
        require_positive("num_timesteps", num_timesteps)
        if self._width is None:
            raise ValueError("an item needs steps, but none has been appended")
        columns = [column[-num_timesteps:] for column in self._writer.history]
        self._writer.create_item(table, priority, columns)
        self._writer.flush(self._max_in_flight_items)

    def flush(self) -> None:
        """Waits until all items are in their tables."""
        self._writer.flush()

    def close(self, retry_on_unavailable: bool = True) -> None:
        """Flushes, and drops the steps."""
        self._require_open()
        self.__exit__(None)

    def _require_open(self) -> None:
        if self._is_closed:
            raise ValueError("the writer has been closed")
