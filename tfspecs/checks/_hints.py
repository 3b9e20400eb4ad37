"""Words for each way in which a leaf can fail: both sides, the likely cause and the fix."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfspecs._tf import tf
from tfspecs.checks._fit import DTYPE, FORM, RANK, SHAPE, dims_fit
from tfspecs.checks._pairing import Pair, numpy_name
from tfspecs.checks._report import Fault
from tfspecs.nest._paths import Path, shorten, show
from tfspecs.specs._leaves import DENSE, NUMPY, SPARSE, Leaf, Shape, show_shape

_TO_DENSE = {SPARSE: "tf.sparse.to_dense(x)", "ragged": "x.to_tensor()"}
_FROM_DENSE = {SPARSE: "tf.sparse.from_dense", "ragged": "tf.RaggedTensor.from_tensor"}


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
        hint = f"it fits the spec of {shorten(show(other), 40)}: were they swapped? If not, {hint}"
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
    if value.form == DENSE:
        return f"convert it with {_FROM_DENSE[str(spec.form)]}, or declare a TensorSpec"
    return f"convert it ({_TO_DENSE[str(value.form)]}), or declare a {value.form} spec"


def _dtype_hint(raw: Any, value: Leaf, wanted: Any) -> str:
    if value.form is None or wanted is None:
        return "a leaf must be a tensor, an array or a scalar; () stands for an empty entry"
    name, found = wanted.name, value.dtype
    is_numpy = isinstance(raw, NUMPY)
    if value.scalar is not None:
        return f"a Python scalar must fit {name} as it is: pass one that does, or change the spec"
    if is_numpy and raw.dtype == object:
        return f"NumPy makes an object array of uneven or mixed lists: build it as {name}"
    if found is None:
        return f"TensorFlow has no such dtype: convert it to {name}"
    if tf.string in (found, wanted):
        return f"text and numbers do not cast: encode it as {name}, or change the spec's dtype"
    cast = f"x.astype({numpy_name(wanted)})" if is_numpy else f"tf.cast(x, tf.{name})"
    if found.is_floating and not wanted.is_floating:
        cause = "NumPy defaults to float64" if found == tf.float64 else "a cast drops fractions"
        return f"{cause}: if these are whole numbers use {cast}, else declare a float spec"
    can_wrap = wanted.is_integer and not np.can_cast(found.as_numpy_dtype, wanted.as_numpy_dtype)
    proviso = "if its values fit, " if can_wrap else ""
    if found in (tf.float64, tf.int64):
        also = "" if is_numpy else f", or use {cast}"
        fix = f"{proviso}create it with dtype={numpy_name(wanted)}{also}"
        return f"NumPy defaults to {found.name}: {fix}"
    if not is_numpy and (found, wanted) in ((tf.float32, tf.float64), (tf.int32, tf.int64)):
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
        return (
            f"a Python scalar has no dims: pass an array of shape {_expected(outer, inner)},"
            " or declare the spec with shape []"
        )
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
        return f"it has the right number of elements: reshape to {show_shape(inner)}, {declare}"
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
    if not inner and set(found[rank:]) == {1}:
        doubled = ", or the batch axis is doubled" if rank == 1 and found[0] == 1 else ""
        return f"it has a spare axis of size 1{doubled}: drop it with x[..., 0]; {declare}"
    if rank == 0:
        return f"it is batched, where one item is due: take x[0] or raise outer_rank; {declare}"
    if 1 in found:
        axis = rank if found[rank] == 1 else found.index(1)
        return (
            f"the batch axis looks doubled (was it batched twice?): drop the spare axis with"
            f" tf.squeeze(x, {axis}); {declare}"
        )
    return f"it has a spare outer axis, such as time: index or merge it; {declare}"


def _size_hint(found: Shape, outer: Shape, other: Path | None) -> str:
    if len(outer) == 1:
        own, due = f"batch size is {show_shape(found)[1:-1]}", str(outer[0])
    else:
        own, due = f"outer dims are {show_shape(found)}", show_shape(outer)
    due = f"{due} is due" if other is None else f"{shorten(show(other), 40)} has {due}"
    if len(outer) > 1 and _permutation(found, outer):
        return f"its {own}, where {due}: they are transposed, so put them in that order"
    return f"its {own}, where {due}: take every leaf from one batch; nothing is broadcast or cut"
