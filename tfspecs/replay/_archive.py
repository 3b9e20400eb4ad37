"""A saved store: a zip file without compression, written and read in small pieces.

docs/formats.md describes the format.
"""

from __future__ import annotations

import contextlib
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from tfspecs._types import Array
from tfspecs.replay._columns import CHUNK_BYTES, Column, chunks, spans
from tfspecs.replay._migration import Sources
from tfspecs.replay._ragged import Ragged
from tfspecs.replay._settings import SETTINGS_FILE, Settings
from tfspecs.replay._steps import NO_STEP, Steps

_STATE_FILE = "state.json"
_MAX_JSON_BYTES = 256 * 2**20
#: For each compression that is read, how many bytes one byte of the file can stand for.
_MAX_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


def _pieces(arrays: Iterable[Array]) -> Iterator[Array]:
    """The bytes of contiguous arrays, as views of a modest size."""
    for array in arrays:
        data = array.reshape(-1).view(np.uint8)
        yield from (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def _rings(steps: Steps) -> dict[str, Array]:
    rings = {"previous": steps.previous, "marks": steps.marks}
    return rings if steps.priorities is None else {**rings, "priorities": steps.priorities}


def write_archive(
    stream: IO[bytes],
    settings: Settings,
    steps: Steps,
    random: np.random.Generator,
    drop_extra_keys: bool,
) -> None:
    stored = steps.stored()
    state = {
        "first": stored.start,
        "count": len(stored),
        "tails": steps.head[2],
        "greatest_priority": float(steps.greatest_priority[0]),
        "random": random.bit_generator.state,
        "drop_extra_keys": drop_extra_keys,
    }
    parts: dict[str, Iterable[Array]] = {
        name: spans(ring, stored) for name, ring in _rings(steps).items()
    }
    for index, column in enumerate(steps.columns):
        parts.update({f"leaf{index}_{k}": part for k, part in column.saved_parts(stored).items()})
    with zipfile.ZipFile(stream, "w") as archive:
        # A ZipInfo has a fixed date, so equal stores give equal files.
        archive.writestr(zipfile.ZipInfo(SETTINGS_FILE), json.dumps(settings.to_json(), indent=1))
        archive.writestr(zipfile.ZipInfo(_STATE_FILE), json.dumps(state))
        for name, arrays in parts.items():
            with archive.open(zipfile.ZipInfo(f"{name}.bin"), "w", force_zip64=True) as member:
                for piece in _pieces(arrays):
                    member.write(piece.data)


@contextlib.contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        struct.error,
        EOFError,
        KeyError,
        OSError,
        OverflowError,
        RuntimeError,
        TypeError,
        UnicodeError,
    ) as error:
        raise ValueError(f"it is cut or damaged, or is not a saved store ({error})") from None


class _Member:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        with _as_damage():
            self._archive, self._info = archive, archive.getinfo(name)
        self.size = self._info.file_size

    def read_into(self, arrays: Iterable[Array]) -> None:
        """Reading to the end is what verifies the checksum."""
        with _as_damage(), self._archive.open(self._info) as member:
            for piece in _pieces(arrays):
                data = member.read(len(piece))
                if len(data) < len(piece):
                    raise EOFError(f"{self._info.filename} is too short")
                piece[:] = np.frombuffer(data, np.uint8)
            if member.read(1):
                raise EOFError(f"{self._info.filename} is too long")

    def read_json(self) -> object:
        if self.size > _MAX_JSON_BYTES:
            raise ValueError(f"it is damaged: {self._info.filename} is too large")
        data = np.empty(self.size, np.uint8)
        self.read_into([data])
        with _as_damage():
            return json.loads(data.tobytes())


class Archive:
    """An open saved store. Every fault in the file is a ValueError."""

    def __init__(self, stream: IO[bytes]) -> None:
        with _as_damage():
            size = stream.seek(0, io.SEEK_END)
            self._zip = zipfile.ZipFile(stream)
        # Memory is reserved by a part's size, before its checksum can be compared.
        for info in self._zip.infolist():
            if info.file_size > size * _MAX_RATIOS.get(info.compress_type, -1):
                raise ValueError(f"it is damaged: {info.filename} has a wrong size or compression")
        self.settings = Settings.from_json(_Member(self._zip, SETTINGS_FILE).read_json())
        state = _Member(self._zip, _STATE_FILE).read_json()
        with _as_damage():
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
        with _as_damage():
            if (name := self._zip.testzip()) is not None:
                raise zipfile.BadZipFile(f"{name} has a wrong checksum")

    def load_into(self, steps: Steps, sources: Sources) -> None:
        """Replaces the contents of `steps`, which is empty until all of it has been read."""
        stored = self._stored
        steps.replace_head(range(0), (NO_STEP,) * steps.num_envs)
        for name, ring in _rings(steps).items():
            _Member(self._zip, f"{name}.bin").read_into(spans(ring, stored))
        for column, source in zip(steps.columns, sources):
            if isinstance(source, int):
                self._load_column(column, source)
            else:
                _fill(column, stored, source)
        steps.greatest_priority[0] = self._greatest_priority
        steps.check(stored)
        steps.replace_head(stored, self._tails)

    def _load_column(self, column: Column, index: int) -> None:
        column.load(self._stored, lambda name: _Member(self._zip, f"leaf{index}_{name}.bin"))
        column.attach(self._stored)


def _fill(column: Column, stored: range, value: Array | Ragged) -> None:
    arrays = [value.elements, *value.lengths] if isinstance(value, Ragged) else [value]
    for part in chunks(stored, max(sum(array.nbytes for array in arrays), 64)):
        if isinstance(value, Ragged):
            values = column.encode([value] * len(part))  # type: ignore[arg-type]
        else:
            values = column.encode(np.broadcast_to(value, (len(part), *value.shape)))
        column.write(part.start, values, range(part.start - 1, part.stop - 1), stored.start)
