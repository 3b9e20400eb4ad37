"""Words for each way in which a leaf can fail: both sides, the likely cause and the fix."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Path, Shape
from tfspecs.checks._fit import DTYPE, FORM, RANK, SHAPE, dims_fit
from tfspecs.checks._pairing import Pair, numpy_name
from tfspecs.checks._report import Fault
from tfspecs.nest._interface import shorten, show_path
from tfspecs.specs._interface import (
    DENSE,
    FLOAT32,
    FLOAT64,
    INT64,
    NUMPY,
    SPARSE,
    STRING,
    Leaf,
    is_placeholder,
    show_shape,
)

_TO_DENSE = {SPARSE: "tf.sparse.to_dense(x)", "ragged": "x.to_tensor()"}


def leaf_fault(
    problem: str, pair: Pair, value: Leaf, spec: Leaf, outer: Shape | None, other: Path | None
) -> Fault:
    """The fault for one of a verdict's problems.

    For a problem of size, `other` is a leaf that has the `outer` dims. For one of shape or
    rank, it is a faulty leaf whose spec this value would fit.
    """
    if problem == FORM:
        expected, found = form_name(spec), form_name(value)
        return Fault(pair.path, "container", expected, found, _form_hint(value, spec))
    if problem == DTYPE:
        expected = "an array" if spec.dtype is None else spec.dtype.name
        hint = _dtype_hint(pair.value, value, spec.dtype)
        return Fault(pair.path, "dtype", expected, dtype_name(pair.value, value), hint)
    shape, inner = value.shape or (), spec.shape or ()
    if outer is None:  # No leaf tells, so this one's spare dims are the best guess.
        ranks = (k for k in range(len(shape) + 1) if _squeezed(shape[k:]) == _squeezed(inner))
        outer = shape[: next(ranks, max(len(shape) - len(inner), 0))]
    if problem == SHAPE:
        kind, hint = "shape", _shape_hint(value, shape, inner, outer)
    elif problem == RANK and spec.shape is None:
        kind, hint = "outer", "it has too few dims: give every leaf the same leading axes"
    elif problem == RANK:
        is_short = len(shape) < len(outer) + len(inner)
        kind, hint = "outer", (_too_few if is_short else _too_many)(shape, inner, outer)
    else:
        kind, hint = "outer", _size_hint(shape[: len(outer)], outer, other)
    if other is not None and problem in (SHAPE, RANK):
        hint = f"it fits the spec of {shorten(show_path(other), 40)}: were they swapped? If not, {hint}"
    return Fault(pair.path, kind, _expected(outer, spec.shape), show_shape(shape), hint)


def _expected(outer: Shape, inner: Shape | None) -> str:
    names = ("batch", "time", *["any"] * len(outer))
    sizes = [name if size is None else size for size, name in zip(outer, names)]
    return show_shape([*sizes, *(["..."] if inner is None else inner)])


def dtype_name(raw: Any, value: Leaf) -> str:
    if value.scalar is not None:
        return f"the Python {type(raw).__name__} {shorten(ascii(raw), 24)}"
    if value.form is None:
        return "None" if raw is None else f"a {type(raw).__name__}"
    is_object = isinstance(raw, NUMPY) and raw.dtype == object
    return str(raw.dtype) if value.dtype is None or is_object else value.dtype.name


def form_name(leaf: Leaf) -> str:
    if leaf.splits is None:
        return str(leaf.form)
    return f"ragged (rank {leaf.ragged_rank}, {leaf.splits.name} splits)"


def _form_hint(value: Leaf, spec: Leaf) -> str:
    if value.form == spec.form:
        return "give it the spec's row_splits_dtype, and the spec's ragged rank plus its outer dims"
    code = _TO_DENSE.get(str(value.form), "x")
    if spec.form == SPARSE:
        code = f"tf.sparse.from_dense({code})"
    elif spec.form != DENSE:
        outer_rank = 0 if spec.shape is None else len(value.shape or ()) - len(spec.shape)
        rank = spec.ragged_rank + max(outer_rank, 0)
        options = f", ragged_rank={rank}" if rank > 1 else ""
        options += ", row_splits_dtype=tf.int32" if spec.splits == tf.int32 else ""
        code = f"tf.RaggedTensor.from_tensor({code}{options})"
    own = "TensorSpec" if value.form == DENSE else f"{value.form} spec"
    return f"convert it with {code}, or declare a {own}"


def _dtype_hint(raw: Any, value: Leaf, wanted: Any) -> str:
    if value.form is None or wanted is None:
        return "a leaf must be a tensor, an array or a scalar; () stands for an empty entry"
    name, found = wanted.name, value.dtype
    is_numpy = isinstance(raw, NUMPY)
    if value.scalar is not None:
        return f"a Python scalar must fit {name} as it is: pass one that does, or change the spec"
    if is_numpy and raw.dtype == object:
        return f"NumPy makes an object array of uneven or mixed lists: build it as {name}"
    if found is None and not is_numpy:
        return f"it is another library's array: convert it to a NumPy array or a tensor of {name}"
    if found is None:
        return f"TensorFlow has no such dtype: convert it to {name}"
    if STRING in (found, wanted):
        return f"text and numbers do not cast: encode it as {name}, or change the spec's dtype"
    cast = f"x.astype({numpy_name(wanted)})" if is_numpy else f"tf.cast(x, tf.{name})"
    if is_placeholder(raw) and not is_tensor(raw):
        cast = f"keras.ops.cast(x, {name!r})"
    if found.is_complex and not wanted.is_complex:
        fix = f"if there are none use {cast}, else declare the spec as {found.name}"
        return f"a cast drops imaginary parts: {fix}"
    if wanted.is_bool:
        return f"if its values are 0 and 1 use {cast}, else declare the spec as {found.name}"
    if found.is_floating and not (wanted.is_floating or wanted.is_complex):
        cause = "NumPy defaults to float64" if found == FLOAT64 else "a cast drops fractions"
        return f"{cause}: if these are whole numbers use {cast}, else declare a float spec"
    can_wrap = wanted.is_integer and not np.can_cast(found.as_numpy_dtype, wanted.as_numpy_dtype)
    proviso = "if its values fit, " if can_wrap else ""
    if found in (FLOAT64, INT64):
        also = "" if is_numpy else f", or use {cast}"
        fix = f"{proviso}create it with dtype={numpy_name(wanted)}{also}"
        return f"NumPy defaults to {found.name}: {fix}"
    if not is_numpy and (found, wanted) in ((FLOAT32, FLOAT64), (tf.int32, INT64)):
        return f"TensorFlow defaults to {found.name}: use {cast}, or declare {found.name}"
    return f"{proviso}convert it with {cast}, or declare the spec as {found.name}"


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _permutation(found: Shape, wanted: Shape) -> list[int] | None:
    """How to transpose `found` into `wanted`, if that is all that it takes."""
    if len(found) != len(wanted):
        return None
    free, order = dict(enumerate(found)), {}
    for axis in sorted(range(len(wanted)), key=lambda axis: wanted[axis] is None):
        fitting = [i for i, size in free.items() if wanted[axis] in (None, size)]
        if not fitting:
            return None
        order[axis] = axis if axis in fitting else fitting[0]
        del free[order[axis]]
    return [order[axis] for axis in range(len(wanted))]


def _shape_hint(value: Leaf, shape: Shape, inner: Shape, outer: Shape) -> str:
    if value.scalar is not None:
        hint = f"a Python scalar has no dims: pass an array of shape {_expected(outer, inner)}"
        return hint if outer else f"{hint}, or declare the spec with shape []"
    if len(shape) < len(outer) and not _permutation(shape, inner):
        return f"it lacks outer and inner dims: give it the shape {_expected(outer, inner)}"
    item = shape[len(outer) :]
    declare = f"or declare the spec with shape {show_shape(item)}"
    if order := _permutation(shape, outer + inner):
        return f"its dims are transposed: use tf.transpose(x, {order}), {declare}"
    is_one_item = _permutation(shape, inner) or _squeezed(shape) == _squeezed(inner)
    if outer and _squeezed(item) != _squeezed(inner) and is_one_item:
        return f"it lacks the batch axis, and {_shape_hint(value, shape, inner, ())}"
    if _squeezed(item) == _squeezed(inner):
        change = "lacks an" if len(item) < len(inner) else "has a spare"
        return f"it {change} axis of size 1: reshape each item to {show_shape(inner)}, {declare}"
    if None not in item + inner and math.prod(item) == math.prod(inner):  # type: ignore[arg-type]
        fix = f"reshape {'each item ' if outer else ''}to {show_shape(inner)}"
        return f"it has the right number of elements: {fix}, {declare}"
    return f"each item must have shape {show_shape(inner)}: fix the code that makes it, {declare}"


def _too_few(shape: Shape, inner: Shape, outer: Shape) -> str:
    count = len(shape) - len(inner)
    if len(outer) == 1:
        hint = "it lacks the batch axis: add it with x[None] or tfspecs.batch"
        if outer[0] not in (None, 1):
            hint = f"it lacks the batch axis: stack {outer[0]} items, as the other leaves have"
    elif len(outer) == 2 and count == 1:
        hint = "it lacks the time axis (x[:, None]) or the batch axis (x[None])"
    else:
        names = "the batch and time axes" if len(outer) == 2 else f"{len(outer) - count} outer axes"
        hint = f"it lacks {names}: add them in front"
    item = shape[len(outer) :]
    if len(shape) < len(outer) or not dims_fit(shape[: len(outer)], outer):
        return hint
    if _squeezed(item) == _squeezed(inner):
        return (
            f"{hint}; or it is a batch of {show_shape(item)} that lacks an inner axis of size 1:"
            f" add that, or declare the spec as {show_shape(item)}"
        )
    if None not in outer:
        return f"{hint}; or the spec includes an outer dim: declare it as {show_shape(item)}"
    return hint


def _too_many(shape: Shape, inner: Shape, outer: Shape) -> str:
    found, rank = shape[: len(shape) - len(inner)], len(outer)
    declare = f"or each item is {show_shape(shape[rank:])}: declare the spec with that shape"
    spare = len(found) - rank
    if not inner and set(found[rank:]) == {1}:
        doubled = ", or the batch axis is doubled" if rank == 1 and found[0] == 1 else ""
        what = "a spare axis" if spare == 1 else f"{spare} spare axes"
        fix = f"drop {'it' if spare == 1 else 'them'} with x[...{', 0' * spare}]"
        return f"it has {what} of size 1{doubled}: {fix}; {declare}"
    if rank == 0:
        first = f"x[{', '.join('0' * spare)}]"
        return f"it is batched, where one item is due: take {first} or raise outer_rank; {declare}"
    if spare == 1 and 1 in found:
        axis = rank if found[rank] == 1 else found.index(1)
        return (
            f"the batch axis looks doubled (was it batched twice?): drop the spare axis with"
            f" tf.squeeze(x, {axis}); {declare}"
        )
    if spare > 1:
        return f"it has {spare} spare outer axes: index or merge them; {declare}"
    return f"it has a spare outer axis, such as time: index or merge it; {declare}"


def _size_hint(found: Shape, outer: Shape, other: Path | None) -> str:
    if len(outer) == 1:
        own, due = f"batch size is {show_shape(found)[1:-1]}", str(outer[0])
    else:
        own, due = f"outer dims are {show_shape(found)}", show_shape(outer)
    due = f"{due} is due" if other is None else f"{shorten(show_path(other), 40)} has {due}"
    if len(outer) > 1 and _permutation(found, outer):
        return f"its {own}, where {due}: they are transposed, so put them in that order"
    return f"its {own}, where {due}: take every leaf from one batch; nothing is broadcast or cut"
