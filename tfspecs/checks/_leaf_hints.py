"""Hints for a leaf whose form, dtype or shape is wrong: the likely cause and the fix.

The code in a hint is for the leaf's own library, so an array's hint needs no TensorFlow.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from tfspecs._tensorflow import classes, is_tensor
from tfspecs._types import Path, Shape
from tfspecs.checks._fit import DTYPE, FORM, RANK, SHAPE, Problem, dims_fit
from tfspecs.checks._report import Fault, FaultKind
from tfspecs.nest._paths import shorten, show_path
from tfspecs.specs._describe import DENSE, SPARSE, Leaf, show_shape
from tfspecs.specs._dtypes import FLOAT64, INT64, STRING, DType
from tfspecs.specs._values import MASKED, NUMPY, has_masked_elements, is_placeholder

_TO_DENSE = {SPARSE: "tf.sparse.to_dense(x)", "ragged": "x.to_tensor()"}
#: For each dtype that TensorFlow gives Python numbers, the one that NumPy gives them.
_NUMPY_DEFAULTS = {"float32": "float64", "int32": "int64"}

_Library = Literal["np", "tf", "keras.ops"]


def leaf_fault(
    problem: Problem,
    path: Path,
    raw: object,
    value: Leaf,
    spec: Leaf,
    outer: Shape | None,
    other: Path | None,
) -> Fault:
    """The fault for one of a verdict's problems.

    `raw` is the leaf itself, and `value` describes it. For a problem of size, `other` is the
    path of a leaf that has the `outer` dims. For one of shape or rank, it is the path of a
    faulty leaf whose spec this value would fit.
    """
    if problem == FORM:
        expected, found = form_name(spec), form_name(value)
        return Fault(path, "container", expected, found, _form_hint(value, spec))
    if problem == DTYPE:
        expected = "an array" if spec.dtype is None else spec.dtype.name
        if has_masked_elements(raw):
            return Fault(path, "dtype", expected, "masked elements", MASKED)
        hint = _dtype_hint(raw, value, spec.dtype)
        return Fault(path, "dtype", expected, dtype_name(raw, value), hint)
    shape, inner = value.shape or (), spec.shape or ()
    if outer is None:  # No leaf shows the outer dims, so guess that they are this one's spare dims.
        ranks = (k for k in range(len(shape) + 1) if _squeezed(shape[k:]) == _squeezed(inner))
        outer = shape[: next(ranks, max(len(shape) - len(inner), 0))]
    kind: FaultKind = "shape" if problem == SHAPE else "outer"
    if problem == SHAPE:
        hint = _shape_hint(_library(raw), value, shape, inner, outer)
    elif problem == RANK and spec.shape is None:
        hint = "it has too few dims: give every leaf the same leading axes"
    elif problem == RANK and len(shape) < len(outer) + len(inner):
        hint = _too_few_dims_hint(shape, inner, outer)
    elif problem == RANK:
        hint = _too_many_dims_hint(_library(raw), shape, inner, outer)
    else:
        hint = _size_hint(shape[: len(outer)], outer, other)
    if other is not None and problem in (SHAPE, RANK):
        name = shorten(show_path(other), 40)
        hint = f"it fits the spec of {name}: were they swapped? If not, {hint}"
    return Fault(path, kind, _expected(outer, spec.shape), show_shape(shape), hint)


def _library(raw: object) -> _Library:
    """The module whose functions take this leaf, or the values of this spec."""
    if is_tensor(raw) or isinstance(raw, classes.TypeSpec):
        return "tf"
    return "keras.ops" if is_placeholder(raw) else "np"


def numpy_name(dtype: DType) -> str:
    """How to spell a dtype in a call to NumPy."""
    if dtype.is_string or dtype.is_bool:
        return "object" if dtype.is_string else "bool"
    if hasattr(np, dtype.name):
        return f"np.{dtype.name}"
    if dtype.numpy.type.__module__ == "ml_dtypes":
        return f"ml_dtypes.{dtype.numpy.name}"
    return f"tf.{dtype.name}.as_numpy_dtype"


def _expected(outer: Shape, inner: Shape | None) -> str:
    names = ("batch", "time", *["any"] * len(outer))
    sizes = [name if size is None else size for size, name in zip(outer, names)]
    return show_shape([*sizes, *(["..."] if inner is None else inner)])


def dtype_name(raw: object, value: Leaf) -> str:
    """The dtype of the leaf `raw`, which `value` describes, or what it is if it has none."""
    if value.scalar is not None:
        return f"the Python {type(raw).__name__} {shorten(ascii(raw), 24)}"
    if value.form is None:
        return "None" if raw is None else f"a {type(raw).__name__}"
    if _is_object_array(raw):
        return "object"
    return str(getattr(raw, "dtype", None)) if value.dtype is None else value.dtype.name


def _is_object_array(raw: object) -> bool:
    return isinstance(raw, NUMPY) and raw.dtype == object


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
        options += ", row_splits_dtype=tf.int32" if spec.splits == "int32" else ""
        code = f"tf.RaggedTensor.from_tensor({code}{options})"
    own = "TensorSpec" if value.form == DENSE else f"{value.form} spec"
    return f"convert it with {code}, or declare a {own}"


def _dtype_hint(raw: object, value: Leaf, wanted: DType | None) -> str:
    if value.form is None or wanted is None:
        return "a leaf must be a tensor, an array or a scalar; () stands for an empty entry"
    name, found = wanted.name, value.dtype
    library = _library(raw)
    if value.scalar is not None:
        return f"a Python scalar must fit {name} as it is: pass one that does, or change the spec"
    if _is_object_array(raw):
        return f"NumPy makes an object array of uneven or mixed lists: build it as {name}"
    if found is None and not isinstance(getattr(raw, "dtype", None), np.dtype):
        return f"it is another library's array: convert it to a NumPy array or a tensor of {name}"
    if found is None:
        return f"no spec can have this dtype: convert it to {name}"
    if STRING in (found, wanted):
        return f"text and numbers do not cast: encode it as {name}, or change the spec's dtype"
    cast = {
        "np": f"x.astype({numpy_name(wanted)})",
        "tf": f"tf.cast(x, tf.{name})",
        "keras.ops": f"keras.ops.cast(x, {name!r})",
    }[library]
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
        also = "" if library == "np" else f", or use {cast}"
        fix = f"{proviso}create it with dtype={numpy_name(wanted)}{also}"
        return f"NumPy defaults to {found.name}: {fix}"
    if library != "np" and _NUMPY_DEFAULTS.get(found.name) == name:
        return f"TensorFlow defaults to {found.name}: use {cast}, or declare {found.name}"
    return f"{proviso}convert it with {cast}, or declare the spec as {found.name}"


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _count(shape: Shape) -> int:
    return math.prod(size for size in shape if size is not None)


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


def _shape_hint(library: _Library, value: Leaf, shape: Shape, inner: Shape, outer: Shape) -> str:
    if value.scalar is not None:
        hint = f"a Python scalar has no dims: pass an array of shape {_expected(outer, inner)}"
        return hint if outer else f"{hint}, or declare the spec with shape []"
    if len(shape) < len(outer) and not _permutation(shape, inner):
        return f"it lacks outer and inner dims: give it the shape {_expected(outer, inner)}"
    item = shape[len(outer) :]
    declare = f"or declare the spec with shape {show_shape(item)}"
    if order := _permutation(shape, outer + inner):
        return f"its dims are transposed: use {library}.transpose(x, {order}), {declare}"
    is_one_item = _permutation(shape, inner) or _squeezed(shape) == _squeezed(inner)
    if outer and _squeezed(item) != _squeezed(inner) and is_one_item:
        return f"it lacks the batch axis, and {_shape_hint(library, value, shape, inner, ())}"
    if _squeezed(item) == _squeezed(inner):
        change = "lacks an" if len(item) < len(inner) else "has a spare"
        return f"it {change} axis of size 1: reshape each item to {show_shape(inner)}, {declare}"
    if None not in item + inner and _count(item) == _count(inner):
        fix = f"reshape {'each item ' if outer else ''}to {show_shape(inner)}"
        return f"it has the right number of elements: {fix}, {declare}"
    return f"each item must have shape {show_shape(inner)}: fix the code that makes it, {declare}"


def _too_few_dims_hint(shape: Shape, inner: Shape, outer: Shape) -> str:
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


def _too_many_dims_hint(library: _Library, shape: Shape, inner: Shape, outer: Shape) -> str:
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
            f" {library}.squeeze(x, {axis}); {declare}"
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
