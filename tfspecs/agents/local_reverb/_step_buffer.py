"""The steps that a writer keeps, so that items can still be made of them.

They are the writer's own, so no lock guards them. Each call takes effect with one assignment or one
operation on a deque, so an interrupted call has happened or has not.
"""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tree

from tfspecs._types import Array, Nest, Path
from tfspecs.agents.local_reverb._history import ColumnHistory, Row, RowForm, Window
from tfspecs.agents.local_reverb._leaves import PLAIN_DTYPES, Leaf, to_array
from tfspecs.agents.local_reverb._pools import form_for
from tfspecs.agents.local_reverb._random import source
from tfspecs.agents.local_reverb._signatures import name_of
from tfspecs.nest import Structure
from tfspecs.nest._structure import flatten_with_structure


class _StepNest(NamedTuple):
    """The containers of a step, as dm-tree sees them.

    Attributes:
        skeleton: the step with None as its leaves.
        structure: the step's, if that has the same paths. It is much faster to match.
    """

    skeleton: Nest
    paths: tuple[Path, ...]
    structure: Structure | None


class _Columns:
    """Every column so far, and a nest that has their paths and None as its leaves."""

    def __init__(self, by_path: dict[Path, ColumnHistory], union: Nest) -> None:
        self.by_path, self.union = by_path, union
        self._history: functools.partial[Nest] | None = None

    def history(self) -> Nest:
        if self._history is None:
            if not self.by_path:
                raise RuntimeError("a writer has no history before its first `append`")
            columns = [self.by_path[path] for path, _ in tree.flatten_with_path(self.union)]
            structure, leaves = flatten_with_structure(tree.unflatten_as(self.union, columns))
            self._history = functools.partial(structure.pack, leaves)
        return self._history()


class StepBuffer:
    """The last `keep` steps. A step that is refused changes nothing."""

    def __init__(self, keep: int) -> None:
        self._window = Window(operator.index(keep))
        self._episode = source.new_id()
        self.columns = _Columns({}, None)
        self._last_nest = _StepNest(None, ((),), None)
        self._leaf_types: set[type] = set()
        self._known: dict[tuple[object, ...], RowForm] = {}

    @property
    def keep(self) -> int:
        return self._window.rows.maxlen or 0

    def keep_at_least(self, keep: int) -> None:
        self._window.rows = collections.deque(self._window.rows, int(max(self.keep, keep)))

    @property
    def episode_steps(self) -> int:
        rows = self._window.rows
        return rows[-1].episode_steps if rows and rows[-1].episode == self._episode else 0

    def last_whole_steps(self, count: int) -> list[Row] | None:
        """The row of each of the last steps, if all have one form, which has every column."""
        rows = self._window.last(count)
        if len(rows) < count:
            return None
        columns = rows[0].columns
        for row in rows:
            if row.columns is not columns:
                return None
        return rows if 0 < len(columns.leaf_of) == len(self.columns.by_path) else None

    def append(self, data: Nest, is_partial: bool) -> None:
        (skeleton, paths, _), flat = self._flatten(data)
        values: list[Array] = []
        leaves: list[object] = [paths]
        for path, value in zip(paths, flat):
            if value is None:
                leaves.append(None)
                continue
            if type(value) is not np.ndarray or value.dtype not in PLAIN_DTYPES:
                value = converted(value, path)
            values.append(value)
            leaves.append((value.dtype, value.shape))
        key = tuple(leaves)
        columns = self._known.get(key) or self._learn(key, skeleton, paths, values)
        row, rows = Row(columns.form, values, self._episode), self._window.rows
        row.columns, row.is_partial = columns, is_partial
        last = rows[-1] if rows else None
        goes_on = last is not None and last.episode == row.episode
        row.episode_steps = (last.episode_steps if last and goes_on else 0) + (not is_partial)
        if last and goes_on and last.is_partial:
            for column in self.columns.by_path.values():
                if column.identity in columns.leaf_of and column.part_of(last):
                    raise ValueError(
                        f"{column.name} was already set by a partial `append` of this step"
                    )
            row.earlier, row.begun, row.length = last, last.begun, last.length
            rows[-1] = row
        else:
            row.earlier, row.begun, row.length = None, row.serial, last.length + 1 if last else 1
            rows.append(row)

    def _flatten(self, data: Nest) -> tuple[_StepNest, list[Nest]]:
        nest = self._last_nest
        try:
            structure, leaves = flatten_with_structure(data)
        except (TypeError, ValueError):  # dm-tree judges what is a nest.
            structure, leaves = None, []
        if structure is nest.structure is not None and self._leaf_types.issuperset(
            map(type, leaves)
        ):
            return nest, leaves
        leaves = tree.flatten(data)
        self._leaf_types.update(map(type, leaves))
        try:
            tree.assert_same_structure(nest.skeleton, data)
            skeleton, paths = nest.skeleton, nest.paths
        except (TypeError, ValueError):
            skeleton = tree.map_structure(lambda _: None, data)
            paths = tuple(path for path, _ in tree.flatten_with_path(data))
        is_alike = structure is not None and tuple(structure.paths) == paths
        nest = self._last_nest = _StepNest(skeleton, paths, structure if is_alike else None)
        return nest, leaves

    def _learn(
        self, key: tuple[object, ...], skeleton: Nest, paths: tuple[Path, ...], values: list[Array]
    ) -> RowForm:
        """Checks a step of a new form, and makes its new columns."""
        given = [path for path, leaf in zip(paths, key[1:]) if leaf is not None]
        leaves = tuple(Leaf(value.dtype, value.shape) for value in values)
        old = self.columns.by_path
        for path, leaf in zip(given, leaves):
            if path in old and old[path].leaf not in (None, leaf):
                raise ValueError(
                    f"{old[path].name} is {leaf} in this step, but was {old[path].leaf} in the "
                    "writer's earlier steps"
                )
        if new := {path: ColumnHistory(path, self._window) for path in paths if path not in old}:
            union = _merged(self.columns.union, skeleton, ()) if old else skeleton
            self.columns = _Columns({**old, **new}, union)
        columns = [self.columns.by_path[path] for path in given]
        for column, leaf in zip(columns, leaves):
            column.leaf = leaf
        if len(self._known) > 256:
            self._known.clear()
        form = self._known[key] = RowForm(form_for(leaves), columns)
        return form

    def end_episode(self, clear: bool) -> None:
        if clear:  # Without rows the next step begins anew, even if this call ends here.
            self._window.rows.clear()
        self._episode = source.new_id()


def converted(value: object, path: Path) -> Array:
    if isinstance(value, np.generic) and value.dtype in PLAIN_DTYPES:
        return np.asarray(value)
    try:
        return to_array(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot store the value at {name_of(path)}: {error}") from None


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
