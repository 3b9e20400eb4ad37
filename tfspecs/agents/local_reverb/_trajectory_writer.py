"""The writer that makes items from any parts of its recent steps."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from types import TracebackType

import tree

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Path
from tfspecs.agents.local_reverb._history import Row, TrajectoryColumn
from tfspecs.agents.local_reverb._layouts import ItemColumn, Layout, Piece, layout_for
from tfspecs.agents.local_reverb._live_table import LiveTable
from tfspecs.agents.local_reverb._outbox import Outbox, flushes_on
from tfspecs.agents.local_reverb._signatures import name_of
from tfspecs.agents.local_reverb._step_buffer import StepBuffer


def require_positive(name: str, value: int) -> None:
    if value < 1:
        raise ValueError(f"{name} must be 1 or more, got {value}")


@unconverted
class TrajectoryWriter:
    """Takes steps, and makes items from the last of them. `Client.trajectory_writer` gives one.

    An item is in its table when `create_item` returns, unless the rate limiter holds it back.
    Then it goes in as soon as it may, and `flush` waits for that.
    """

    def __init__(self, address: str, num_keep_alive_refs: int, validate_items: bool) -> None:
        require_positive("num_keep_alive_refs", num_keep_alive_refs)
        self._outbox = Outbox(address, validate_items)
        self._buffer = StepBuffer(num_keep_alive_refs)
        #: The layouts that this writer has made, which have passed the checks for their table.
        self._layouts: dict[tuple[object, ...], Layout] = {}
        self._is_closed = False

    def __enter__(self) -> TrajectoryWriter:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if flushes_on(kind):
            self.flush()

    @property
    def history(self) -> Nest:
        """The structure of the steps, with a column at each leaf that can be sliced by step."""
        return self._buffer.columns.history()

    @property
    def episode_steps(self) -> int:
        """How many steps have been finished since the last `end_episode`."""
        return self._buffer.episode_steps

    def configure(
        self, path: Path, *, num_keep_alive_refs: int, max_chunk_length: int | None
    ) -> None:
        """Keeps at least this many steps, of every column. There are no chunks to configure."""
        require_positive("num_keep_alive_refs", num_keep_alive_refs)
        if max_chunk_length is not None and not 1 <= max_chunk_length <= num_keep_alive_refs:
            raise ValueError(
                f"max_chunk_length must be from 1 to {num_keep_alive_refs}, got {max_chunk_length}"
            )
        self._buffer.keep_at_least(num_keep_alive_refs)

    def append(self, data: Nest, *, partial_step: bool = False) -> None:
        """Copies a step in. After a partial step, the next call adds to the same step."""
        self._require_open()
        self._buffer.append(data, partial_step)

    def create_item(self, table: str, priority: float, trajectory: Nest) -> None:
        """Makes an item from a nest of slices of `history`. It does not wait."""
        self._require_open()
        runs: list[list[Row]] = []
        key: list[object] = []
        columns = tree.flatten(trajectory)
        for column in columns:
            if not isinstance(column, TrajectoryColumn):
                path, _ = next(x for x in tree.flatten_with_path(trajectory) if x[1] is column)
                raise TypeError(
                    "each leaf of a trajectory must be a slice of the writer's history, such as "
                    f"history['x'][-2:], but it has {column!r} at {name_of(path)}"
                )
            if column.rows not in runs:
                if column.has_expired():
                    raise ValueError(
                        "the trajectory has a step that is no longer kept: it is older than "
                        f"num_keep_alive_refs ({self._buffer.keep}), or `end_episode` cleared it"
                    )
                runs.append(column.rows)
            key += (column.source, runs.index(column.rows), column.is_squeezed)
        rows = runs[0] if len(runs) == 1 else list(itertools.chain.from_iterable(runs))
        live = self._outbox.table(table)
        key += (live, *map(len, runs), *[row.columns for row in rows])
        layout = self._layouts.get(tuple(key)) or self._new_layout(tuple(key), live, columns, runs)
        self._outbox.send(live, priority, layout, rows)

    def _create_items_of_last_steps(
        self, tables: Sequence[str], priority: float, count: int
    ) -> bool:
        """`create_item` with `column[-count:]` of every column, for each table.

        It does nothing, and gives False, unless all those steps were appended whole and alike.
        """
        rows = self._buffer.last_whole_steps(count)
        if rows is None:
            return False
        for table in tables:
            live = self._outbox.table(table)
            key = (live, count, rows[0].columns)
            layout = self._layouts.get(key) or self._new_layout(
                key, live, [column[-count:] for column in tree.flatten(self.history)], [rows]
            )
            self._outbox.send(live, priority, layout, rows)
        return True

    def _new_layout(
        self,
        key: tuple[object, ...],
        live: LiveTable,
        columns: Sequence[TrajectoryColumn],
        runs: list[list[Row]],
    ) -> Layout:
        layout = _layout_of(columns, runs)
        if self._outbox.validate_items and live.signature is not None:
            live.signature.check(layout.leaves)
        if len(self._layouts) >= 64:
            self._layouts.clear()
        self._layouts[key] = layout
        return layout

    def flush(self, block_until_num_items: int = 0, timeout_ms: int | None = None) -> None:
        """Waits until rate limiters hold back at most this many of the writer's items."""
        if block_until_num_items < 0:
            raise ValueError(f"block_until_num_items is negative: {block_until_num_items}")
        self._outbox.flush(block_until_num_items, timeout_ms)

    def end_episode(self, clear_buffers: bool = True, timeout_ms: int | None = None) -> None:
        """Flushes, and begins a new episode. `clear_buffers` empties the history."""
        self._require_open()
        self.flush(timeout_ms=timeout_ms)
        self._buffer.end_episode(clear_buffers)

    def close(self) -> None:
        """Drops the history without waiting. Items that are held back still go in later."""
        self._is_closed = True
        self._buffer.end_episode(clear=True)
        self._layouts.clear()

    def _require_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("the writer has been closed")


def _layout_of(columns: Sequence[TrajectoryColumn], runs: list[list[Row]]) -> Layout:
    """The layout of an item whose slots are those of `runs`, one run after the other."""
    if not columns or not all(runs):
        raise ValueError("a trajectory needs at least one column, and a step in each")
    starts = [0, *itertools.accumulate(map(len, runs))]
    pieces: list[list[Piece]] = [[] for _ in columns]
    run_of = [runs.index(column.rows) for column in columns]
    for index, (run, start) in enumerate(zip(runs, starts)):
        readers = [(x, own) for x, own, place in zip(columns, pieces, run_of) if place == index]
        # A new piece begins where the form of the rows changes, or the column that is read.
        mixed = [column.source for column, _ in readers if isinstance(column.source, tuple)]
        offset = 0
        for _, alike in itertools.groupby(zip([row.columns for row in run], *mixed)):
            end = offset + len(list(alike))
            for column, own in readers:
                cell = column.cell(offset)
                own.append(Piece(cell.row.form, cell.leaf, start + offset, start + end))
            offset = end
    return layout_for(
        tuple(ItemColumn(tuple(x), column.is_squeezed) for x, column in zip(pieces, columns))
    )
