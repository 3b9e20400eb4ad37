"""The one rule for float64, which NumPy and Gymnasium give where a spec has a narrower float.

A single number is rounded to its spec's dtype, as a Python float is, and is refused if it would
overflow. An array that is one leaf's value is never rounded: it needs a float64 spec.

`Store` and `records.Writer` also round a batch of single numbers, such as rewards.
"""

from __future__ import annotations

import numpy as np

from tfspecs._types import Array, Nest, Path
from tfspecs.checks._report import SpecError
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._dtypes import DType


def as_python_float(leaf: object) -> object:
    """An `np.float64` as a Python float, and any other leaf as it is."""
    return float(leaf) if type(leaf) is np.float64 else leaf


def with_python_floats(value: Nest) -> Nest:
    structure, leaves = flatten_with_structure(value)
    if np.float64 not in map(type, leaves):
        return value
    return structure.pack(list(map(as_python_float, leaves)))


def rounded(numbers: Array, dtype: DType, path: Path) -> Array:
    """float64 numbers in a narrower float dtype, which must have room for them."""
    sizes = np.abs(numbers)
    if not sizes.max(initial=0) <= dtype.limits[1]:
        too_large = np.asarray(numbers)[np.isfinite(sizes) & (sizes > dtype.limits[1])]
        if too_large.size:
            raise SpecError(
                f"{show_path(path)}: {dtype.name} cannot hold {too_large[0]}: rescale it, or"
                " declare a wider dtype"
            )
    return np.asarray(numbers, dtype.numpy)
