"""The storage of one leaf: a ring of rows, in which step `n` has the slot `n % len(rows)`."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tfspecs._storage.archive import Part
from tfspecs._storage.rows import chunks, read_rows, spans, write_rows
from tfspecs._types import Array
from tfspecs.replay._ragged import Ragged

#: Gives a column's part of a saved store by its name.
Parts = Callable[[str], Part]


def damaged(*names: str) -> ValueError:
    """The error for arrays, one of which was read from a file that is not as it was written."""
    return ValueError(f"{' or '.join(f'{name}.bin' for name in names)} is cut or damaged")


def row_checksums(rows: Array, numbers: range) -> list[int]:
    """The CRC-32 of each row of a contiguous array, which starts from that row's number."""
    size = rows[:1].nbytes
    data = rows.reshape(-1).view(np.uint8).view(f"V{size}").tolist() if size else [b""] * len(rows)
    seeds = np.arange(numbers.start, numbers.stop, dtype=np.int64) % 2**32
    return list(map(zlib.crc32, data, seeds.tolist()))


class Column:
    """A leaf of fixed size, whose rows are its values. Subclasses keep the values elsewhere."""

    def __init__(self, rows: Array, *files: str) -> None:
        self.rows, self.files = rows, files

    def encode(self, values: Array) -> Array:
        """What `write` takes for these values. Whatever can be refused is refused here."""
        return values

    def make_room(self, first: int, encoded: Array, oldest: int) -> None:
        """Takes the memory or the room on disk that `write` will need, and changes no step."""

    def write(
        self, first: int, encoded: Array, previous: Sequence[int] | Array, oldest: int
    ) -> None:
        """Stores the steps from number `first` on, and leaves those from `oldest` on as they are.

        `previous` has, for each step, the number of the step before it in its episode.
        """
        write_rows(self.rows, first, encoded)

    def read(self, slots: Array) -> Array:
        """Copies of the values in these slots, with the slots' shape in front."""
        return self.rows.take(slots, 0, None, "clip")  # All are in range, and "clip" is fastest.

    def read_ragged(self, slots: Array) -> Ragged:
        """The same values, without padding."""
        return Ragged(self.read(slots).reshape(-1), [])

    def lengths(self, slots: Array) -> Array | tuple[Array, ...] | None:
        """The sizes of the None dims, if the leaf has any."""
        return None

    def checksums(self, numbers: range) -> list[int]:
        """One for each of these steps, which starts from its number. The rows may be damaged."""
        parts = chunks(numbers, self.rows[:1].nbytes)
        return [x for part in parts for x in row_checksums(read_rows(self.rows, part), part)]

    def attach(self, stored: range) -> None:
        """Checks rows that were found in files, and works out what else it needs from them."""

    def saved_parts(self, stored: range) -> dict[str, Iterable[Array]]:
        """Each array of a saved store, by name, as a series of pieces."""
        return {"rows": spans(self.rows, stored)}

    def load(self, stored: range, parts: Parts) -> None:
        """The inverse of `saved_parts`."""
        parts("rows").read_into(spans(self.rows, stored))
