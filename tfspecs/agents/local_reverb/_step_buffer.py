"""The steps that a writer keeps, so that items can still be made of them."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Mapping

import numpy as np
import tree

from tfspecs._types import Array, Nest, Path
from tfspecs.agents.local_reverb._history import EXPIRED, ColumnHistory, Row, RowForm
from tfspecs.agents.local_reverb._pools import (
    Leaf,
    pool_for,
    release_later,
    to_array,
    unless_exiting,
)
from tfspecs.agents.local_reverb._signatures import name_of
from tfspecs.agents.local_reverb._table import new_id
from tfspecs.agents.local_reverb._waiting import LOCK
from tfspecs.nest._interface import flatten_with_structure

#: An array of one of these dtypes is stored as it is.
_PLAIN_DTYPES = frozenset(map(np.dtype, "?bhilqBHILQefdFD"))


class _Appending:
    """What is worked out once for the steps of one structure, with the same dtypes and shapes."""

    def __init__(self, form: RowForm, columns: list[ColumnHistory]) -> None:
        self.form, self.columns = form, columns


class StepBuffer:
    """The last `keep` steps. A step that is refused changes nothing."""

    def __init__(self, keep: int) -> None:
        self.keep = keep
        self.episode, self.episode_steps = new_id(), 0
        self._steps: collections.deque[list[Row]] = collections.deque()
        self._dropped = 0
        self._is_open = False
        self._columns: dict[Path, ColumnHistory] = {}
        #: A nest with every path so far, and the last step's nest, both with None as leaves.
        self._union = self._skeleton = None
        self._paths: tuple[Path, ...] | None = None
        self._known: dict[tuple[object, ...], _Appending] = {}
        self._history: tuple[Nest, list[object]] | None = None

    @unless_exiting
    def __del__(self) -> None:
        for row in itertools.chain.from_iterable(self._steps):
            release_later(row.form.pool, [row.slot])
            row.slot = EXPIRED

    def history(self) -> Nest:
        if self._history is None:
            if not self._columns:
                raise RuntimeError("a writer has no history before its first `append`")
            columns = [self._columns[path] for path, _ in tree.flatten_with_path(self._union)]
            self._history = flatten_with_structure(tree.unflatten_as(self._union, columns))
        structure, leaves = self._history
        return structure.pack(leaves)

    def last_whole_steps(self, count: int) -> list[Row] | None:
        """The row of each of the last steps, if all have one form, which has every column."""
        steps = self._steps
        if len(steps) < count:
            return None
        rows = [steps[place][0] for place in range(-count, 0)]
        form = rows[0].form
        for row in rows:
            if row.form is not form:
                return None
        return rows if 0 < len(form.leaf_of) == len(self._columns) else None

    def append(self, data: Nest, is_partial: bool) -> None:
        paths = self._paths_of(data)
        values: list[Array] = []
        leaves: list[object] = [paths]
        for path, value in zip(paths, tree.flatten(data)):
            if value is None:
                leaves.append(None)
                continue
            if type(value) is not np.ndarray or value.dtype not in _PLAIN_DTYPES:
                value = _converted(value, path)
            values.append(value)
            leaves.append((value.dtype, value.shape))
        key = tuple(leaves)
        appending = self._known.get(key) or self._learn(key, data, paths, values)
        if self._is_open:
            for column in appending.columns:
                if column.rows[-1] is not None:
                    raise ValueError(
                        f"{column.name} was already set by a partial `append` of this step"
                    )
        with LOCK:
            row = Row(appending.form, appending.form.pool.add(values), self.episode)
            if not self._is_open:
                self._begin_step()
            self._steps[-1].append(row)
            for column in appending.columns:
                column.rows[-1] = row
        self._is_open = is_partial
        self.episode_steps += not is_partial

    def _paths_of(self, data: Nest) -> tuple[Path, ...]:
        if self._paths is not None:
            try:
                tree.assert_same_structure(self._skeleton, data)
                return self._paths
            except (TypeError, ValueError):
                pass
        paths = tuple(path for path, _ in tree.flatten_with_path(data))
        self._skeleton, self._paths = tree.map_structure(lambda _: None, data), paths
        return paths

    def _learn(
        self, key: tuple[object, ...], data: Nest, paths: tuple[Path, ...], values: list[Array]
    ) -> _Appending:
        """Checks a step of a new form, and makes its new columns."""
        given = [path for path, leaf in zip(paths, key[1:]) if leaf is not None]
        leaves = tuple(Leaf(value.dtype, value.shape) for value in values)
        for path, leaf in zip(given, leaves):
            column = self._columns.get(path)
            if column is not None and column.leaf not in (None, leaf):
                raise ValueError(
                    f"{column.name} is {leaf} in this step, but was {column.leaf} in the "
                    "writer's earlier steps"
                )
        if any(path not in self._columns for path in paths):
            skeleton = self._skeleton
            self._union = _merged(self._union, skeleton, ()) if self._columns else skeleton
            self._history = None
            for path in paths:
                if path not in self._columns:
                    self._columns[path] = ColumnHistory(path, self._dropped, len(self._steps))
        columns = [self._columns[path] for path in given]
        for column, leaf in zip(columns, leaves):
            column.leaf = leaf
        if len(self._known) > 256:
            self._known.clear()
        with LOCK:
            appending = self._known[key] = _Appending(RowForm(pool_for(leaves), columns), columns)
        return appending

    def _begin_step(self) -> None:
        self._steps.append([])
        is_over = len(self._steps) > self.keep
        if is_over:
            self._dropped += 1
            _release(self._steps.popleft())
        for column in self._columns.values():
            column.rows.append(None)
            if is_over:
                del column.rows[0]
                column.dropped += 1

    def end_episode(self, clear: bool) -> None:
        self.episode, self.episode_steps, self._is_open = new_id(), 0, False
        if clear:
            with LOCK:
                while self._steps:
                    _release(self._steps.popleft())
            self._dropped = 0
            for column in self._columns.values():
                column.rows, column.dropped = [], 0


def _converted(value: object, path: Path) -> Array:
    try:
        return to_array(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot store the value at {name_of(path)}: {error}") from None


def _release(rows: list[Row]) -> None:
    for row in rows:
        slot, row.slot = row.slot, EXPIRED
        row.form.pool.release((slot,))


def _merged(old: Nest, new: Nest, path: Path) -> Nest:
    """A nest with the paths of both. The leaves of all three are None."""
    if old is None and new is None:
        return None
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        both = {key: _merged(old[key], new[key], (*path, key)) for key in old if key in new}
        merged = {**old, **new, **both}
        return collections.OrderedDict(merged) if type(old) is collections.OrderedDict else merged
    fields = getattr(old, "_fields", None)
    if isinstance(old, (list, tuple)) and isinstance(new, (list, tuple)):
        if fields == getattr(new, "_fields", None):
            keys = fields or range(len(old))
            parts = [_merged(a, b, (*path, key)) for key, a, b in zip(keys, old, new)]
            parts += [*old[len(parts) :], *new[len(parts) :]]
            return type(old)(*parts) if fields else type(old)(parts)
    elif type(old) is type(new) and tree.flatten_with_path(old) == tree.flatten_with_path(new):
        return old
    raise ValueError(
        f"this step has {new!r} at {name_of(path)}, but the writer's earlier steps have {old!r} "
        "(None stands for a leaf)"
    )
