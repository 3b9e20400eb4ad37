"""Any number of items as one nest of arrays, in which each item is a row.

A leaf of the item gains a first dim of None. If it has one already, its arrays are joined, and it
becomes `{"values": ..., "lengths": ...}`, so that nothing is padded.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Union

import numpy as np

from tfspecs._types import Array, Nest, Spec
from tfspecs.convert._space_spec import SpaceSpec
from tfspecs.convert._writing import dense_shape
from tfspecs.specs import ArraySpec, BoundedArraySpec, add_outer_dims
from tfspecs.specs._any_spec import map_specs
from tfspecs.specs._describe import show_shape

#: One leaf of all the items.
Column = Union[Array, dict[str, Array]]
_LENGTHS = BoundedArraySpec([None], np.int64, 0, np.inf)


class Rows:
    """What a reader gives for any number of values of the space `item`."""

    def __init__(self, item: object) -> None:
        self.item = item


def column_specs(item_specs: Nest) -> Nest:
    return map_specs(_column_spec, item_specs)


def _column_spec(spec: Spec) -> Nest:
    shape = dense_shape(spec, "a sequence", allow_unknown=True)
    if None in shape[1:]:
        raise ValueError(
            f"in an item of a sequence only the first dim may be None, not {show_shape(shape)}"
        )
    if None in shape:
        return {"values": spec, "lengths": _LENGTHS}
    if isinstance(spec, SpaceSpec):
        return SpaceSpec((None, *shape), spec.dtype, spec.minimum, spec.maximum)
    return add_outer_dims(spec, [None])


def join(arrays: Sequence[Array], spec: ArraySpec) -> Column:
    """The column for arrays that fit `spec`."""
    shape = spec.shape or ()
    empty = np.empty([0, *(size for size in shape if size is not None)], spec.dtype)
    if None not in shape:
        return np.stack(arrays) if arrays else empty
    lengths = np.array(list(map(len, arrays)), np.int64)
    return {"values": np.concatenate([empty, *arrays]), "lengths": lengths}


def separate(column: Column) -> list[Array]:
    """The inverse of `join`."""
    if not isinstance(column, dict):
        return [column[index, ...] for index in range(len(column))]
    values, lengths = column["values"], column["lengths"]
    if np.any((lengths < 0) | (lengths > len(values))) or lengths.sum() != len(values):
        raise ValueError(f"{len(values)} values with the lengths {lengths!s:.40}")
    return np.split(values, np.cumsum(lengths))[:-1]
