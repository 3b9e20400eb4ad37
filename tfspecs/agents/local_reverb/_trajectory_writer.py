"""The writer that makes items from any parts of its recent steps."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from types import TracebackType

import tree

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Path
from tfspecs.agents.local_reverb._addresses import service_at
from tfspecs.agents.local_reverb._errors import DeadlineExceededError, NoTableError, ReverbError
from tfspecs.agents.local_reverb._history import EXPIRED, Row, TrajectoryColumn
from tfspecs.agents.local_reverb._items import Item
from tfspecs.agents.local_reverb._layouts import ItemColumn, Layout, Piece, layout_for
from tfspecs.agents.local_reverb._signatures import name_of
from tfspecs.agents.local_reverb._step_buffer import StepBuffer
from tfspecs.agents.local_reverb._table import Backlog, LiveTable, new_id
from tfspecs.agents.local_reverb._waiting import LOCK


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
        self._address, self._validate_items = address, validate_items
        self._buffer = StepBuffer(num_keep_alive_refs)
        self._backlog = Backlog()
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
        if kind is None or (issubclass(kind, Exception) and not issubclass(kind, ReverbError)):
            self.flush()

    @property
    def history(self) -> Nest:
        """The structure of the steps, with a column at each leaf that can be sliced by step."""
        return self._buffer.history()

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
        self._buffer.keep = max(self._buffer.keep, num_keep_alive_refs)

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
                runs.append(column.rows)
            key += (column.column, runs.index(column.rows), column.is_squeezed)
        rows = runs[0] if len(runs) == 1 else list(itertools.chain.from_iterable(runs))
        live = self._table(table)
        key += (live, *map(len, runs), *[row.form for row in rows])
        layout = self._layouts.get(tuple(key)) or self._new_layout(tuple(key), live, columns, runs)
        self._insert(live, priority, layout, rows)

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
            live = self._table(table)
            key = (live, count, rows[0].form)
            layout = self._layouts.get(key) or self._new_layout(
                key, live, [column[-count:] for column in tree.flatten(self.history)], [rows]
            )
            self._insert(live, priority, layout, rows)
        return True

    def _new_layout(
        self,
        key: tuple[object, ...],
        live: LiveTable,
        columns: Sequence[TrajectoryColumn],
        runs: list[list[Row]],
    ) -> Layout:
        layout = _layout_of(columns, runs)
        self._check(live, layout)
        if len(self._layouts) >= 64:
            self._layouts.clear()
        self._layouts[key] = layout
        return layout

    def _insert(self, live: LiveTable, priority: float, layout: Layout, rows: list[Row]) -> None:
        priority = float(priority)
        episodes = tuple({row.episode for row in rows})
        with LOCK:
            live.items.check_priority(priority)
            slots = [row.slot for row in rows]
            if EXPIRED in slots:
                raise ValueError(
                    "the trajectory has a step that is no longer kept: it is older than "
                    f"num_keep_alive_refs ({self._buffer.keep}), or `end_episode` has cleared it"
                )
            live.insert(Item(new_id(), priority, layout, slots, episodes), self._backlog)

    def _table(self, name: str) -> LiveTable:
        try:
            return service_at(self._address).table(name).live
        except NoTableError as error:
            if self._validate_items:
                raise ValueError(str(error)) from None
            raise

    def _check(self, table: LiveTable, layout: Layout) -> None:
        if self._validate_items and table.signature is not None:
            table.signature.check(layout.leaves)

    def flush(self, block_until_num_items: int = 0, timeout_ms: int | None = None) -> None:
        """Waits until rate limiters hold back at most this many of the writer's items."""
        if block_until_num_items < 0:
            raise ValueError(f"block_until_num_items is negative: {block_until_num_items}")
        timeout = None if timeout_ms is None or timeout_ms < 0 else timeout_ms / 1000
        if self._backlog.counts and not self._backlog.wait(block_until_num_items, timeout):
            names = sorted(table.name for table in list(self._backlog.counts))
            raise DeadlineExceededError(
                f"after {timeout_ms} ms, items still wait for the rate limiters of {names}"
            )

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
    stretches = [
        [(form, len(list(rows))) for form, rows in itertools.groupby(run, lambda row: row.form)]
        for run in runs
    ]
    item_columns = []
    for column in columns:
        run = runs.index(column.rows)
        start, pieces = starts[run], []
        for form, length in stretches[run]:
            leaf = form.leaf_of[column.column.identity]
            pieces.append(Piece(form.pool, leaf, start, start + length))
            start += length
        item_columns.append(ItemColumn(tuple(pieces), column.is_squeezed))
    with LOCK:
        return layout_for(tuple(item_columns))
