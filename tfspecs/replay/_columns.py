"""The storage of one leaf: a ring of rows, in which step `n` has the slot `n % len(rows)`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from tfspecs._types import Array
from tfspecs.replay._ragged import Ragged

#: Large arrays are copied and written in pieces of about this size.
CHUNK_BYTES = 2**20


class Part(Protocol):
    """One array of a saved store, which is read once, from its start."""

    size: int  # In bytes.

    def read_into(self, arrays: Iterable[Array]) -> None:
        """Fills these contiguous arrays. Together they must have the part's size."""


class Parts(Protocol):
    def __call__(self, name: str) -> Part: ...


def damaged(*names: str) -> ValueError:
    """The error for arrays, one of which was read from a file that is not as it was written."""
    return ValueError(f"{' or '.join(f'{name}.bin' for name in names)} is cut or damaged")


def spans(ring: Array, numbers: range) -> list[Array]:
    """The one or two views of `ring` that hold the rows with these numbers, in order."""
    slot, count = numbers.start % len(ring), len(numbers)
    wrapped = slot + count - len(ring)
    return [ring[slot:], ring[:wrapped]] if wrapped > 0 else [ring[slot : slot + count]]


def read_rows(ring: Array, numbers: range) -> Array:
    """The rows with these numbers. The result may be a view."""
    views = spans(ring, numbers)
    return views[0] if len(views) == 1 else np.concatenate(views)


def write_rows(ring: Array, first: int, rows: Array) -> None:
    """Writes at most `len(ring)` rows, the first of which has the number `first`."""
    slot = first % len(ring)
    room = len(ring) - slot
    if len(rows) <= room:
        ring[slot : slot + len(rows)] = rows
    else:
        ring[slot:], ring[: len(rows) - room] = rows[:room], rows[room:]


def chunks(numbers: range, row_bytes: int) -> Iterator[range]:
    step = max(CHUNK_BYTES // max(row_bytes, 1), 1)
    return (numbers[start : start + step] for start in range(0, len(numbers), step))


class Column:
    """A leaf of fixed size, whose rows are its values. Subclasses keep the values elsewhere."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows

    def encode(self, values: Array) -> Array:
        """What `write` takes for these values. Whatever can be refused is refused here."""
        return values

    def write(
        self, first: int, encoded: Array, previous: Sequence[int] | Array, oldest: int
    ) -> None:
        """Stores the steps from number `first` on, and leaves those from `oldest` on as they are.

        `previous` has, for each step, the number of the step before it in its episode.
        """
        write_rows(self.rows, first, encoded)

    def read(self, slots: Array) -> Array:
        """Copies of the values in these slots, with the slots' shape in front."""
        return self.rows.take(slots, 0)

    def read_ragged(self, slots: Array) -> Ragged:
        """The same values, without padding."""
        return Ragged(self.read(slots).reshape(-1), [])

    def lengths(self, slots: Array) -> Array | tuple[Array, ...] | None:
        """The sizes of the None dims, if the leaf has any."""
        return None

    def attach(self, stored: range) -> None:
        """Checks rows that were found in files, and works out what else it needs from them."""

    def saved_parts(self, stored: range) -> dict[str, Iterable[Array]]:
        """Each array of a saved store, by name, as a series of pieces."""
        return {"rows": spans(self.rows, stored)}

    def load(self, stored: range, parts: Parts) -> None:
        """The inverse of `saved_parts`."""
        parts("rows").read_into(spans(self.rows, stored))
