"""Where a store's arrays live. This module keeps them in memory, and `_directory` in files."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._storage.rows import grown, zeros
from tfspecs._types import Array


class Memory:
    """Gives arrays of zeros that take memory only as they are written."""

    is_persistent = False

    def array(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], *, may_grow: bool = False
    ) -> Array:
        """The array of this name. One that `may_grow` can have more rows than `shape` says."""
        try:
            return zeros(shape, dtype)
        except MemoryError as error:
            raise MemoryError(f"{error}: lower the capacity, or give a directory") from None

    def grown(self, name: str, array: Array, rows: int) -> Array:
        """`array` with more rows. The old one stays valid."""
        return grown(array, rows)

    def reserve(self, name: str, rows: int) -> object:
        """Makes sure that this many rows of the array can be written. In memory they can."""
