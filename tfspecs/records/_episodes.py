"""An item in RLDS's shape, with each `tf.data.Dataset` as its elements, stacked."""

from __future__ import annotations

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Path
from tfspecs.nest._errors import with_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._describe import DENSE, describe
from tfspecs.specs._values import is_dataset

_BATCH = 1024


def with_stacked_steps(item: Nest) -> Nest | None:
    """None if the item has no dataset."""
    structure, leaves = flatten_with_structure(item)
    if not any(map(is_dataset, leaves)):
        return None
    pairs = zip(structure.paths, leaves)
    return structure.pack([_stacked(x, path) if is_dataset(x) else x for path, x in pairs])


def _stacked(steps: Nest, path: Path) -> Nest:
    """Each leaf is one array, or a list of rows if their shapes may differ."""
    if steps.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise with_path(path, ValueError("the dataset never ends: write a part, with take()"))
    structure, specs = flatten_with_structure(steps.element_spec)
    is_even = all(
        leaf.form == DENSE and leaf.shape is not None and None not in leaf.shape
        for leaf in map(describe, specs)
    )
    rows = [structure.flatten(part) for part in (steps.batch(_BATCH) if is_even else steps)]
    columns = [[row[index] for row in rows] for index in range(len(specs))]
    if not (is_even and rows):
        return structure.pack(columns)
    return structure.pack([np.concatenate([part.numpy() for part in own]) for own in columns])
