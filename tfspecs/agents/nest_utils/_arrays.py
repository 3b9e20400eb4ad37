"""The batch operations on nests of NumPy arrays."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents.nest_utils._conversions import require_unchanged
from tfspecs.nest import Structure, map_structure
from tfspecs.nest._alike import flatten_all
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import container_kinds, flatten_with_structure
from tfspecs.ops._dense import are_plain_arrays, stack_columns
from tfspecs.ops._operands import require_same_outer_dims
from tfspecs.ops._stack import unstack_leaves
from tfspecs.specs._values import has_masked_elements

#: The keys from the root to a leaf, each with whether it is a mapping's key.
_Route = list[tuple[Hashable, bool]]

_DTYPE = operator.attrgetter("dtype")
#: NumPy promotes to these only the dtypes whose every value they hold.
_EXACT_DTYPES = frozenset(map(np.dtype, "?efFO" + np.typecodes["AllInteger"]))


@unconverted
def batch_nested_array(nested_array: Nest) -> Nest:
    """Adds a first axis of size 1 to each leaf.

    >>> batch_nested_array({"a": np.zeros((2, 3))})["a"].shape
    (1, 2, 3)
    """
    structure, leaves = flatten_with_structure(nested_array)
    return structure.pack([np.asanyarray(leaf)[None] for leaf in leaves])


def _squeeze(leaf: Array) -> Array:
    return leaf.squeeze(0) if type(leaf) is np.ndarray else np.squeeze(leaf, 0)


@unconverted
def unbatch_nested_array(nested_array: Nest) -> Nest:
    """Removes a first axis of size 1 from each leaf.

    >>> unbatch_nested_array({"a": np.zeros((1, 3))})["a"].shape
    (3,)
    """
    structure, leaves = flatten_with_structure(nested_array)
    return structure.pack(map_flat(structure, _squeeze, leaves))


@unconverted
def unbatch_nested_tensors_to_arrays(nested_tensors: Nest) -> Nest:
    """`unbatch_nested_array` for eager tensors.

    >>> unbatch_nested_tensors_to_arrays({"a": tf.constant([[1, 2]])})
    {'a': array([1, 2], dtype=int32)}
    """
    structure, leaves = flatten_with_structure(nested_tensors)
    return structure.pack(map_flat(structure, _squeeze, [leaf.numpy() for leaf in leaves]))


def _unstack(structure: Structure, leaves: list[Any]) -> Iterable[tuple[object, ...]]:
    if {np.ndarray, classes.EagerTensor}.issuperset(map(type, leaves)) or any(
        isinstance(x, classes.SPARSE_OR_RAGGED) for x in leaves
    ):
        return unstack_leaves(structure, leaves, 0)
    # Any leaf that has a length and takes an index will do, whatever its dtype.
    columns = map_flat(structure, lambda leaf: [leaf[index] for index in range(len(leaf))], leaves)
    require_same_outer_dims(structure, [np.empty((len(column), 0)) for column in columns], 1)
    return zip(*columns)


@unconverted
def unstack_nested_arrays(nested_array: Nest) -> list[Nest]:
    """A nest for each item of the batch.

    >>> unstack_nested_arrays({"a": np.array([[1], [2]])})
    [{'a': array([1])}, {'a': array([2])}]
    """
    structure, leaves = flatten_with_structure(nested_array)
    return list(map(structure.pack, _unstack(structure, leaves)))


@unconverted
def unstack_nested_arrays_into_flat_items(nested_array: Nest) -> list[tuple[object, ...]]:
    """A tuple of leaves for each item of the batch.

    >>> list(unstack_nested_arrays_into_flat_items({"a": np.array([[1], [2]])}))
    [(array([1]),), (array([2]),)]
    """
    return list(_unstack(*flatten_with_structure(nested_array)))


@unconverted
def stack_nested_arrays(nested_arrays: Iterable[Nest]) -> Nest:
    """`np.stack` for each leaf of the first nest, and the same leaf of the others.

    As in TF-Agents, containers may differ in type, and keys that the first nest lacks are
    left out. Leaves are paired by key, so each key of the first nest must be in the others.
    A nest that is None gives None in each leaf.

    >>> stack_nested_arrays([{"a": np.zeros(3)}, {"a": np.ones(3)}])["a"].shape
    (2, 3)
    """
    nests = list(nested_arrays)
    try:
        structure, rows = flatten_all(nests)
    except (TypeError, ValueError):
        if not nests:
            raise
        nests = _with_none_filled(nests)
        structure, first = flatten_with_structure(nests[0])
        others = [_leaves_for(structure, nest) for nest in nests[1:]]
        rows = [first, *(leaves for leaves in others if leaves is not None)]
        if len(rows) < len(nests):
            raise
    stacked = stack_columns(rows) if are_plain_arrays(rows) else None
    if stacked is None:
        return structure.pack(map_flat(structure, _stack, zip(*rows)))
    if not _EXACT_DTYPES.issuperset(map(_DTYPE, stacked)):
        stacked = map_flat(structure, _stack_again_if_cast, stacked, zip(*rows))
    return structure.pack(stacked)


def _with_none_filled(nests: list[Nest]) -> list[Nest]:
    """A gym environment's `info` is None after a reset. It gets None for each element here."""
    model = next((nest for nest in nests if nest is not None), None)
    filled = map_structure(lambda leaf: np.full(np.shape(leaf), None), model)
    return [filled if nest is None else nest for nest in nests]


def _stack(column: Sequence[Array]) -> Array:
    # `np.stack` would give a masked array that hides nothing.
    stacked = np.ma.stack(column) if any(map(has_masked_elements, column)) else np.stack(column)
    if stacked.dtype not in _EXACT_DTYPES:
        require_unchanged(map(np.asarray, column), stacked.dtype)
    return stacked


def _stack_again_if_cast(stacked: Array, column: Sequence[Array]) -> Array:
    """`stacked` if no leaf had to be cast for it, and else what `_stack` gives."""
    with contextlib.suppress(AttributeError):  # A Python scalar has no dtype.
        if stacked.dtype.isnative and list(map(_DTYPE, column)).count(stacked.dtype) == len(column):
            return stacked
    return _stack(column)


def _leaves_for(first: Structure, nest: object) -> list[Any] | None:
    """The leaves that pair with those of `first`, or None unless `nest` only adds keys."""
    other, leaves = flatten_with_structure(nest)
    wanted, known = _routes(first), {*container_kinds(first), *first.paths}
    kept: list[object] = []
    for route, path, leaf in zip(_routes(other), other.paths, leaves):
        new = (step for depth, step in enumerate(route, 1) if path[:depth] not in known)
        if len(kept) < len(wanted) and _is_same_route(wanted[len(kept)], route):
            kept.append(leaf)
        elif wanted and not next(new, (None, False))[1]:
            return None
    return kept if len(kept) == len(wanted) else None


def _routes(structure: Structure) -> list[_Route]:
    kinds = container_kinds(structure)
    return [
        [(key, kinds[path[:depth]].is_mapping) for depth, key in enumerate(path)]
        for path in structure.paths
    ]


def _is_same_route(first: _Route, second: _Route) -> bool:
    """Keys must be equal, except that a plain sequence may stand for one with field names."""
    return len(first) == len(second) and all(
        key == other or not (is_mapping or is_other_mapping or type(key) is type(other))
        for (key, is_mapping), (other, is_other_mapping) in zip(first, second)
    )
