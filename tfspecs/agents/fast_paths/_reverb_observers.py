"""Making an item of a Reverb writer's last steps, without building a nest of its history."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import StockMethods
from tfspecs.nest import flatten

_patch = Patch(__name__)

_LOCAL = "tfspecs.agents.local_reverb._trajectory_writer"
_REAL = "reverb.trajectory_writer"


def _home_of(writer: object) -> str | None:
    """The module of the writer's class, unless anything stands in for its `create_item`."""
    module = type(writer).__module__
    function = getattr(getattr(writer, "create_item", None), "__func__", None)
    return module if getattr(function, "__globals__", {}).get("__name__") == module else None


def _create_real_items(writer: Any, tables: list[str], priority: float, count: int) -> bool:
    """False if nothing was done, because the history lacks a step or has an unknown form."""
    try:
        history, create = writer._column_history, writer._writer.CreateItem
        # Reverb numbers its columns as it meets them. Only in its first step is that the order
        # of an item's columns.
        if flatten(writer._structure) != list(range(len(history))):
            return False
        columns = [column._data_references[-count:] for column in history]
    except (AttributeError, TypeError):
        return False
    if not columns or any(len(column) < count or None in column for column in columns):
        return False
    for table in tables:
        create(table, priority, columns, [False] * len(columns))
    return True


@_patch.replace(
    "tf_agents.replay_buffers.reverb_utils:ReverbAddTrajectoryObserver._write_cached_steps",
    with_owner=True,
)
def _fast_write(original: Callable[[object], None], owner: type) -> Callable[[object], None]:
    stock = StockMethods(owner, "_get_writer", "_sequence_lengths_reached")

    def _write_cached_steps(self: Any) -> None:
        writer: Any = getattr(self, "_writer", None)
        count = self._sequence_length
        home = _home_of(writer)
        if home not in (_LOCAL, _REAL) or not stock.are_used_by(self) or type(count) is not int:
            return original(self)
        if not self._sequence_lengths_reached():
            return None
        tables, priority = self._table_names, self._priority
        if home == _LOCAL:
            is_done = count > 0 and writer._create_items_of_last_steps(tables, priority, count)
        else:
            is_done = count > 0 and _create_real_items(writer, tables, priority, count)
        return None if is_done else original(self)

    return unconverted(_write_cached_steps)
