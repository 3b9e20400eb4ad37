"""The batch operations on nests of NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._tf import unconverted
from tfspecs.nest._structure import scan
from tfspecs.ops import _dense
from tfspecs.ops._join import unstack_leaves
from tfspecs.ops._operands import each, scan_all


@unconverted
def batch_nested_array(nested_array: Any) -> Any:
    """Adds a first axis of size 1 to each leaf."""
    found, leaves = scan(nested_array)
    return found.pack([np.asanyarray(leaf)[None] for leaf in leaves])


def _squeeze(leaf: Any) -> Any:
    return leaf.squeeze(0) if type(leaf) is np.ndarray else np.squeeze(leaf, 0)


@unconverted
def unbatch_nested_array(nested_array: Any) -> Any:
    """Removes a first axis of size 1 from each leaf."""
    found, leaves = scan(nested_array)
    return found.pack(each(found, _squeeze, leaves))


@unconverted
def unbatch_nested_tensors_to_arrays(nested_tensors: Any) -> Any:
    """`unbatch_nested_array` for eager tensors."""
    found, leaves = scan(nested_tensors)
    return found.pack(each(found, _squeeze, [leaf.numpy() for leaf in leaves]))


@unconverted
def unstack_nested_arrays(nested_array: Any) -> list[Any]:
    """A nest for each item of the batch."""
    found, leaves = scan(nested_array)
    return list(map(found.pack, unstack_leaves(found, leaves, 0)))


@unconverted
def unstack_nested_arrays_into_flat_items(nested_array: Any) -> list[tuple[Any, ...]]:
    """A tuple of leaves for each item of the batch."""
    return list(unstack_leaves(*scan(nested_array), 0))


@unconverted
def stack_nested_arrays(nested_arrays: Any) -> Any:
    """`np.stack` for each leaf of some like nests."""
    found, rows = scan_all(nested_arrays)
    stacked = _dense.stack_columns(rows)
    return found.pack(stacked or each(found, np.stack, zip(*rows)))
