"""A saved store: a zip file without compression, written and read in small pieces.

docs/formats.md describes the format.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np

from tfspecs._storage.archive import Archive
from tfspecs._storage.rows import chunks, spans
from tfspecs._types import Array
from tfspecs.replay._bounds import ChangedLeaf, require_within
from tfspecs.replay._columns import Column
from tfspecs.replay._migration import Sources
from tfspecs.replay._ragged import Ragged
from tfspecs.replay._settings import SETTINGS_FILE, Settings
from tfspecs.replay._steps import NO_STEP, Steps

_STATE_FILE = "state.json"


def _rings(steps: Steps) -> dict[str, Array]:
    rings = {"previous": steps.previous, "marks": steps.marks}
    return rings if steps.priorities is None else {**rings, "priorities": steps.priorities}


def store_documents(
    settings: Settings, steps: Steps, random: np.random.Generator, drop_extra_keys: bool
) -> dict[str, object]:
    stored = steps.stored()
    state = {
        "first": stored.start,
        "count": len(stored),
        "tails": steps.unfinished(),
        "greatest_priority": float(steps.greatest_priority[0]),
        "random": random.bit_generator.state,
        "drop_extra_keys": drop_extra_keys,
    }
    return {SETTINGS_FILE: settings.to_json(), _STATE_FILE: state}


def store_parts(steps: Steps) -> dict[str, Iterable[Array]]:
    stored = steps.stored()
    parts: dict[str, Iterable[Array]] = {
        f"{name}.bin": spans(ring, stored) for name, ring in _rings(steps).items()
    }
    for index, column in enumerate(steps.columns):
        for name, arrays in column.saved_parts(stored).items():
            parts[f"leaf{index}_{name}.bin"] = arrays
    return parts


class SavedStore:
    """An open saved store. Every fault in the file is a ValueError."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._archive = archive = Archive(stream, "a saved store")
        self.settings = Settings.from_json(archive.document(SETTINGS_FILE))
        state = archive.document(_STATE_FILE)
        with archive.as_damage():
            if not isinstance(state, dict):
                raise TypeError(f"{_STATE_FILE} is no object")
            self._stored = range(state["first"], state["first"] + state["count"])
            self._tails = tuple(map(int, state["tails"]))
            self._greatest_priority = float(state["greatest_priority"])
            self.drop_extra_keys = bool(state["drop_extra_keys"])
            self.random = np.random.Generator(np.random.PCG64(0))
            self.random.bit_generator.state = state["random"]
        fits = 0 <= self._stored.start <= self._stored.stop < 2**62
        fits = fits and len(self._stored) <= self.settings.capacity
        fits = fits and all(NO_STEP <= tail < self._stored.stop for tail in self._tails)
        if not fits or len(self._tails) != self.settings.num_envs:
            raise ValueError(f"it is damaged: {_STATE_FILE} does not fit its settings")

    def verify(self) -> None:
        """Compares all the checksums, for a caller that cannot undo `load_into`."""
        self._archive.verify()

    def load_into(self, steps: Steps, sources: Sources, changed: Sequence[ChangedLeaf]) -> None:
        """Replaces the contents of `steps`, which is empty until all of it has been read."""
        stored = self._stored
        steps.make_room(stored)
        steps.replace_head(range(0), (NO_STEP,) * steps.num_envs)
        for name, ring in _rings(steps).items():
            self._archive.part(f"{name}.bin").read_into(spans(ring, stored))
        for column, source in zip(steps.columns, sources):
            if isinstance(source, int):
                self._load_column(column, source)
            else:
                _fill(column, stored, source)
        steps.greatest_priority[0] = self._greatest_priority
        steps.check(stored)
        require_within(steps, stored, changed)
        steps.replace_head(stored, self._tails)

    def _load_column(self, column: Column, index: int) -> None:
        column.load(self._stored, lambda name: self._archive.part(f"leaf{index}_{name}.bin"))
        column.attach(self._stored)


def _fill(column: Column, stored: range, value: Array | Ragged) -> None:
    arrays = [value.elements, *value.lengths] if isinstance(value, Ragged) else [value]
    for part in chunks(stored, max(sum(array.nbytes for array in arrays), 64)):
        if isinstance(value, Ragged):
            values = column.encode([value] * len(part))  # type: ignore[arg-type]
        else:
            values = column.encode(np.broadcast_to(value, (len(part), *value.shape)))
        column.make_room(part.start, values, stored.start)
        column.write(part.start, values, range(part.start - 1, part.stop - 1), stored.start)
