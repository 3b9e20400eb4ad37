"""The file of a saved store, which is written and read in small pieces.

A saved store is a zip file (with ZIP64) without compression. A directory has its members as files.
A `.bin` member is a raw little-endian array in C order, with no header. Both have `store.json`:

- `format`, `version`: `"tfspecs.replay"`; `1` in a saved file and `2` in a directory. A directory
  of version 1 lacks `checksums.bin`, and becomes version 2 when it is opened.
- `capacity`, `num_envs`, `alpha`: as the store was made.
- `leaves`: for each leaf: `path`, a list of keys and indexes; `dtype`, a name such as `"float32"`
  or `"string"`; `shape`, with `null` for a `None` dim; `frame_axis`, from 0, or `null`;
  `ragged_rank` and `row_splits_dtype`, which are `null` or absent unless its spec is ragged.
- `spec_json`: a string that holds the spec file, or `null` if the spec has a container that such a
  file cannot hold. A ragged leaf has a dense spec of its shape there.
- `leaves_json`: absent or `null`, unless `spec_json` is `null`: then a spec file with a dict of the
  leaves' specs, by the `ascii()` of each path as a tuple.

Steps are numbered from 0 in the order of their arrival, and that number is a step's key. These
arrays have one row for each step. `N` is the leaf's index in `leaves`.

- `previous.bin`: int64: the number of the step before it in its episode, which may have left the
  store; -1 at an episode's start; -2 if that step was never stored.
- `marks.bin`: int32: twice the environment's index, plus 1 if the step ends its episode.
- `priorities.bin`: float64: `priority ** alpha`. It exists only with `alpha`.
- `leafN_rows.bin`, with a `frame_axis`: int64 `[shape[frame_axis]]`: indexes into
  `leafN_frames.bin`, an array of frames that have the leaf's dtype, and its shape without that
  axis.
- `leafN_rows.bin`, for strings or with a `None` dim: int64: the start and the end of the value's
  bytes in `leafN_bytes.bin`, and then the size of each `None` dim.
- `leafN_rows.bin`, otherwise: the value.

In `leafN_bytes.bin`, a value of numbers is its raw array. A value of strings has an int64 for each
string, and then the bytes of all of them. That int64 is twice the length in bytes, plus 1 for a
`str`, which is UTF-8 with lone surrogates allowed.

A ragged leaf with a `None` dim after its first has more. Its bytes start with an int64 for the
length of each row along each `None` dim, outermost dim first; a first dim has one row. All its
elements follow as one value, in C order. The size of a `None` dim in `leafN_rows.bin` is the sum of
those lengths.

**A saved file** has only the rows of the stored steps, oldest first, and `state.json`:

- `first`, `count`: the number of the oldest step, and how many there are.
- `tails`: for each environment, the number of the last step of its unfinished episode, or a
  negative number.
- `greatest_priority`: `priority ** alpha` for a new step.
- `random`: the `state` of NumPy's `PCG64`.
- `drop_extra_keys`: as the store was made.

>>> import json, zipfile, numpy as np, tfspecs
>>> store = tfspecs.replay.Store({"observation": tfspecs.ArraySpec([2], np.float32)}, 10)
>>> store.extend({"observation": np.float32([[0, 0], [1, 0], [2, 0]])})
>>> store.save("steps.replay")
>>> with zipfile.ZipFile("steps.replay") as archive:
...     leaf = json.loads(archive.read("store.json"))["leaves"][0]
...     rows = np.frombuffer(archive.read("leaf0_rows.bin"), leaf["dtype"])
>>> leaf["path"], rows.reshape(-1, *leaf["shape"])[:, 0].tolist()
(['observation'], [0.0, 1.0, 2.0])

**A `tf.train.Checkpoint`** has a saved file's bytes in the store's entry `contents`, as a uint8
vector or as one string. A pickled store has them beside its pickled spec.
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
