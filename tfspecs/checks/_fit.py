"""The rule that decides whether leaves fit their specs in form, dtype and shape."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import Final, Literal, NamedTuple, Union

from tfspecs._types import Shape
from tfspecs.specs._describe import DENSE, RAGGED, UNEVEN, Leaf
from tfspecs.specs._dtypes import DType

#: What is asked of the outer dims: their sizes, their number, or only that they agree.
Outer = Union[Shape, int, None]

#: The ways in which a leaf can fail to fit its spec.
Problem = Literal["form", "dtype", "shape", "rank", "size"]
FORM: Final = "form"  # One is dense, sparse or ragged, and the other is not.
DTYPE: Final = "dtype"
SHAPE: Final = "shape"  # Its last dims are not the spec's.
RANK: Final = "rank"  # It has the wrong number of outer dims.
SIZE: Final = "size"  # Its outer dims have the wrong sizes.


class Verdict(NamedTuple):
    problems: tuple[tuple[int, Problem], ...]  # The index of a leaf, and how it fails.
    outer: Shape | None  # The outer dims that most leaves have, or None if no leaf shows them.
    is_settled: bool  # No problem, and no unknown size that could turn out to be one.


def judge(values: Sequence[Leaf], specs: Sequence[Leaf], wanted: Outer) -> Verdict:
    """Compares each value with its spec, and the values' outer dims with `wanted`."""
    problems: list[tuple[int, Problem]] = []
    outers: dict[int, Shape] = {}
    any_rank = []  # Leaves whose spec has no rank, so that any dims may be outer ones.
    is_known = True
    for index, (value, spec) in enumerate(zip(values, specs)):
        if value.form is None:
            problems.append((index, DTYPE))
            continue
        if not _form_fits(value, spec):
            problems.append((index, FORM))
        if not dtype_fits(value, spec.dtype):
            problems.append((index, DTYPE))
        if value.shape is None:
            is_known = False
            continue
        is_known = is_known and None not in value.shape
        if spec.shape is None:
            any_rank.append((index, value.shape))
            continue
        split = len(value.shape) - len(spec.shape)
        if split >= 0 and dims_fit(value.shape[split:], spec.shape):
            outers[index] = value.shape[:split]
        else:
            problems.append((index, SHAPE))
    rank = len(wanted) if isinstance(wanted, tuple) else wanted
    if rank is None and outers:
        counts = collections.Counter(map(len, outers.values()))
        rank = max(counts, key=lambda number: (counts[number], number))
    if rank is None:
        return Verdict(tuple(problems), None, is_known and not problems)
    outers.update((index, shape[:rank]) for index, shape in any_rank)
    outer = _most_common_dims([dims for dims in outers.values() if len(dims) == rank], rank)
    if isinstance(wanted, tuple):
        outer = tuple(usual if size is None else size for size, usual in zip(wanted, outer))
    for index, dims in outers.items():
        if dims != outer and not dims_fit(dims, outer):
            problems.append((index, SIZE if len(dims) == rank else RANK))
    problems.sort(key=lambda problem: problem[0])
    return Verdict(tuple(problems), outer, is_known and not problems)


def _most_common_dims(outers: list[Shape], rank: int) -> Shape:
    """The sizes that most of `outers` have. The first wins a tie."""
    counts = collections.Counter(outers)
    known = [dims for dims in counts if None not in dims]
    if known:
        return max(known, key=lambda dims: (UNEVEN not in dims, counts[dims]))
    columns = ([dims[axis] for dims in outers if dims[axis] is not None] for axis in range(rank))
    return tuple(collections.Counter(c).most_common(1)[0][0] if c else None for c in columns)


def dims_fit(found: Shape, wanted: Shape) -> bool:
    """Whether two shapes can be the same."""
    return found == wanted or (
        len(found) == len(wanted)
        and all(a is None or b is None or a == b for a, b in zip(found, wanted))
    )


def _form_fits(value: Leaf, spec: Leaf) -> bool:
    if value.form == spec.form == RAGGED and value.shape and spec.shape:
        dense_ranks = {len(leaf.shape or ()) - leaf.ragged_rank for leaf in (value, spec)}
        return value.splits == spec.splits and len(dense_ranks) == 1
    # One row of a ragged tensor of rank 2 is dense.
    is_row = spec.form == RAGGED and spec.ragged_rank == 0 and value.form == DENSE
    return spec.form in (None, value.form) or is_row


def dtype_fits(value: Leaf, dtype: DType | None) -> bool:
    """Arrays need exactly that dtype. A Python number takes any that can hold its kind and size."""
    scalar = value.scalar
    if dtype is None:
        return value.dtype is not None
    if scalar is None or isinstance(scalar, (bool, str, bytes)):
        return value.dtype is not None and value.dtype == dtype
    if dtype.is_complex:
        parts = (scalar.real, scalar.imag)
        return all(dtype_fits(value._replace(scalar=part), dtype.real_dtype) for part in parts)
    if isinstance(scalar, complex):
        return False
    if not (dtype.is_floating or (dtype.is_integer and isinstance(scalar, int))):
        return False
    low, high = dtype.limits
    if isinstance(scalar, float):
        return low <= scalar <= high or not math.isfinite(scalar)
    if not low <= scalar <= high:
        return False
    return dtype.is_integer or int(dtype.as_numpy_dtype(float(scalar))) == scalar
