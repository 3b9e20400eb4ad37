"""Equality of nests whose leaves may be arrays, tensors or specs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, is_loaded, is_tensor, tf
from tfspecs._types import Nest
from tfspecs.nest._structure import are_alike, flatten_with_structure
from tfspecs.nest._tf_nest import components


def is_equal(first: Nest, second: Nest) -> bool:
    """Whether two nests have the same structure and exactly equal leaves."""
    return first is second or is_among(second, [first])


def is_among(wanted: object, nests: Iterable[object]) -> bool:
    """Whether any of `nests` is equal to `wanted`, which is walked only once."""
    structure, leaves = flatten_with_structure(wanted)
    return any(
        are_alike(other, structure) and all(map(_leaves_equal, other_leaves, leaves))
        for other, other_leaves in map(flatten_with_structure, nests)
    )


def _leaves_equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    pair = (first, second)
    if any(isinstance(leaf, classes.SPARSE_OR_RAGGED) for leaf in pair):
        return type(first) is type(second) and is_equal(components([first]), components([second]))
    if any(isinstance(leaf, np.ndarray) or is_tensor(leaf) for leaf in pair):
        return not (is_loaded() and any(map(tf.is_symbolic_tensor, pair))) and np.array_equal(
            first, second
        )
    if hasattr(first, "minimum") != hasattr(second, "minimum"):
        return False
    # A BoundedTensorSpec's own `==` lets bounds differ a little.
    return bool(first == second) and all(
        np.all(getattr(first, bound, 0) == getattr(second, bound, 0))
        for bound in ("minimum", "maximum")
    )
