"""`NumpyStorage` stores an array of one number where its spec has a scalar."""

from __future__ import annotations

import numpy as np

from tfspecs._types import Array
from tfspecs.agents.compat._numpy import is_numpy2
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy 2 refuses an array of one number for a scalar, which the Python buffer is given"

is_needed = is_numpy2


def _as_row(storage: Array, element: object) -> object:
    is_one_number = isinstance(element, np.ndarray) and element.size == 1
    if is_one_number and storage.ndim == 1 and storage.dtype.kind in "biufc":
        return np.asarray(element).reshape(())
    return element


def apply() -> None:
    pattern = r"(self\._array\(nest_idx\))(\[table_idx\]) = (element)"
    edit("tf_agents.utils.numpy_storage", pattern, r"\1\2 = {helper}(\1, \3)", _as_row)
