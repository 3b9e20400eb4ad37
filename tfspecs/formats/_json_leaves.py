"""One spec as JSON data, and back."""

from __future__ import annotations

import json
import math
import re
from typing import Any, Literal

import numpy as np

from tfspecs import _imports
from tfspecs._tensorflow import is_available, pass_through, tf
from tfspecs._types import Array, Bounds, Shape, Spec
from tfspecs.formats._json_data import expect, expect_fields, only_entry
from tfspecs.formats._ragged import ragged_spec
from tfspecs.specs._any_spec import (
    bounds_of,
    holds_text,
    is_spec,
    make_array_spec,
    make_tensor_spec,
    make_text_tensor_spec,
    own_choices,
    text_limits,
    with_choices,
)
from tfspecs.specs._array_spec import TextArraySpec, TextLimits
from tfspecs.specs._choices import Choices
from tfspecs.specs._describe import RAGGED, SPARSE, describe
from tfspecs.specs._dtypes import DType, as_dtype, dtype_of

#: Whose specs a reader gives: TensorFlow's; `ArraySpec`s, with an error for any other leaf; or
#: `ArraySpec`s, with TensorFlow's for the leaves that need them.
SpecTypes = Literal["tensors", "arrays", "arrays where possible"]

#: For each form of leaf, the fields that it may have besides its dtype and shape.
LEAF_FIELDS: dict[str, tuple[str, ...]] = {
    "tensor": ("name", "minimum", "maximum", "text", "choices"),
    SPARSE: (),
    RAGGED: ("ragged_rank", "row_splits_dtype", "flat_values"),
}
_BOOL = as_dtype("bool")
_NOT_FINITE = ("inf", "-inf", "nan")
_INTEGER = re.compile(r"-?[0-9]{1,20}")


def encode_leaf(spec: Spec, largest_number: float = math.inf) -> dict[str, dict[str, object]]:
    """One spec as JSON data. An integer bound beyond `largest_number` becomes a string."""
    if not is_spec(spec):
        raise TypeError(f"a spec file cannot hold a {type(spec).__name__}")
    leaf, dtype = describe(spec), as_dtype(spec.dtype)
    fields: dict[str, object] = {"dtype": dtype.name}
    fields["shape"] = None if leaf.shape is None else list(leaf.shape)
    if leaf.splits is not None:
        fields.update(ragged_rank=leaf.ragged_rank, row_splits_dtype=leaf.splits.name)
    if (flat_values := getattr(spec, "flat_values_spec", None)) is not None:
        fields["flat_values"] = encode_leaf(flat_values, largest_number)
    if (name := getattr(spec, "name", None)) is not None:
        fields["name"] = name
    if holds_text(spec):
        limits = text_limits(spec)
        fields["text"] = limits._asdict() if limits else {}
    for field, bound in zip(("minimum", "maximum"), bounds_of(spec) or ()):
        if not dtype.is_real:
            raise TypeError(f"a spec file cannot hold bounds of {dtype.name}")
        fields[field] = _encode_bound(bound, dtype, largest_number)
    if choices := own_choices(spec):
        fields["choices"] = _encode_choices(choices, largest_number)
    return {leaf.form if leaf.form in LEAF_FIELDS else "tensor": fields}


def _encode_choices(choices: Choices, largest_number: float) -> dict[str, object]:
    low, high = (_encode_bound(bound, choices.dtype, largest_number) for bound in choices.bounds)
    fields = {"dtype": choices.dtype.name, "shape": list(choices.shape)}
    mask = None if choices.mask is None else _encode_bound(choices.mask, _BOOL, largest_number)
    return {**fields, "minimum": low, "maximum": high, "one_hot": choices.is_one_hot, "mask": mask}


def _encode_bound(bound: Array, dtype: DType, largest_number: float) -> object:
    if not bound.size and bound.ndim > 1:
        return {"empty": list(bound.shape)}
    if not dtype.is_floating:
        exact = [str(n) if abs(n) > largest_number else n for n in bound.ravel().tolist()]
        return np.array(exact, object).reshape(bound.shape).tolist()

    def number(value: Any) -> float | str:
        if not math.isfinite(value):
            return str(float(value))
        short = float(str(value))  # For a float32, this is 0.1 and not 0.10000000149011612.
        return (
            short if abs(short) <= dtype.limits[1] and type(value)(short) == value else float(value)
        )

    return np.array([number(value) for value in bound.flat], object).reshape(bound.shape).tolist()


@pass_through
class _NoArraySpec(ValueError):
    """The leaf may be valid, but only a spec of TensorFlow could describe it."""


def decode_leaf(form: str, body: object, types: SpecTypes) -> Spec:
    """The spec for `{form: body}`."""
    if types != "tensors":
        try:
            return _decode(form, body, as_array=True)
        except _NoArraySpec:
            if types == "arrays" or not is_available():
                raise
    return _decode(form, body, as_array=False)


def _decode(form: str, body: object, as_array: bool) -> Spec:
    fields = expect_fields(body, ("dtype", "shape"), LEAF_FIELDS[form])
    if as_array and form in (SPARSE, RAGGED):
        raise _NoArraySpec(f"a {form} spec needs TensorFlow: no ArraySpec can describe it")
    dtype = _numpy_dtype(fields["dtype"]) if as_array else _tensorflow_dtype(fields["dtype"])
    shape = None if fields["shape"] is None else tuple(expect(fields["shape"], list, "a shape"))
    for size in shape or ():
        if size is not None and not 0 <= expect(size, int, "a size or null") < 2**63:
            raise ValueError(f"{size} is not a size")
    if form == SPARSE:
        return tf.SparseTensorSpec(shape, dtype.tensorflow)
    if form == RAGGED:
        splits = _tensorflow_dtype(fields.get("row_splits_dtype", "int64"))
        flat_values = fields.get("flat_values")
        if flat_values is not None:
            flat_values = _decode(*only_entry(flat_values, [*LEAF_FIELDS]), as_array=False)
        return ragged_spec(shape, dtype, fields.get("ragged_rank"), splits, flat_values)
    name = None if fields.get("name") is None else expect(fields["name"], str, "a name")
    if "text" in fields:
        limits = _decode_text_limits(fields, dtype)
        if as_array:
            return TextArraySpec(shape, object, name, limits)
        return make_text_tensor_spec(shape, name, limits)
    bounds = _decode_bounds(fields, dtype)
    choices = _decode_choices(fields["choices"], shape, bounds) if "choices" in fields else None
    if not as_array:
        return with_choices(make_tensor_spec(shape, dtype, bounds, name), choices)
    try:
        return with_choices(make_array_spec(shape, dtype, bounds, name), choices)
    except ValueError as error:  # TensorFlow's specs take more bounds than ours, such as NaN.
        raise _NoArraySpec(error) from None


def _tensorflow_dtype(name: object) -> DType:
    dtype = dtype_of(expect(name, str, "the name of a dtype"))
    if dtype is None or dtype.name != name:
        raise ValueError(f"{name!r:.40} is not the name of a dtype")
    return dtype


def _numpy_dtype(data: object) -> DType:
    """The dtype of this name. `dtype_of` would import TensorFlow for a name that NumPy lacks."""
    name = expect(data, str, "the name of a dtype")
    scalar_type: type | None = np.object_ if name == "string" else np.sctypeDict.get(name)
    if name == "bfloat16":
        scalar_type = getattr(_imports.optional("ml_dtypes"), name, None)
    elif scalar_type is not None and scalar_type.__module__ != "numpy":
        scalar_type = None
    dtype = None if scalar_type is None else dtype_of(scalar_type)
    if dtype is None or dtype.name != name:
        raise _NoArraySpec(f"{name!r:.40} is not the name of a dtype that NumPy has")
    return dtype


def _decode_text_limits(fields: dict[str, object], dtype: DType) -> TextLimits | None:
    if not dtype.is_string or "minimum" in fields or "maximum" in fields:
        raise ValueError("'text' is only for a string spec without bounds")
    if fields["text"] == {}:
        return None
    text = expect_fields(fields["text"], TextLimits._fields)
    shortest, longest = (expect(text[key], int, key) for key in ("min_length", "max_length"))
    return TextLimits(shortest, longest, expect(text["characters"], str, "characters"))


def _decode_choices(data: object, shape: Shape | None, bounds: Bounds | None) -> Choices:
    fields = expect_fields(data, ("dtype", "shape", "minimum", "maximum", "one_hot", "mask"))
    dtype, is_one_hot = _numpy_dtype(fields["dtype"]), expect(fields["one_hot"], bool, "a bool")
    if shape is None or bounds is None or not (dtype.is_integer or dtype.is_bool):
        raise ValueError("'choices' are integers, and only for a bounded spec of known rank")
    inner = [expect(size, int, "a size") for size in expect(fields["shape"], list, "a shape")]
    low, high = (_decode_bound(fields[key], dtype) for key in ("minimum", "maximum"))
    mask = None if fields["mask"] is None else _decode_bound(fields["mask"], _BOOL)
    choices = Choices(inner, dtype, (low, high)).changed(is_one_hot=is_one_hot, mask=mask)
    if not choices.fit(shape):
        raise ValueError("'choices' do not fit the spec's shape")
    return choices


def _decode_bounds(fields: dict[str, object], dtype: DType) -> Bounds | None:
    if "minimum" not in fields and "maximum" not in fields:
        return None
    expect_fields(fields, ("minimum", "maximum"), tuple(fields))
    return _decode_bound(fields["minimum"], dtype), _decode_bound(fields["maximum"], dtype)


def _decode_bound(data: object, dtype: DType) -> Array:
    if not dtype.is_real:
        raise ValueError(f"{dtype.name} cannot have bounds")
    if isinstance(data, dict):
        return np.zeros(0, dtype.numpy).reshape(
            expect(expect_fields(data, ("empty",))["empty"], list, "a shape")
        )
    array, (low, high) = np.array(data, object), dtype.limits
    if dtype.is_floating:  # float32's largest value prints as 3.4028235e38, which is above it.
        low, high = low * (1 + 2**-25), high * (1 + 2**-25)
    allowed = (int, float) if dtype.is_floating else (bool if dtype.is_bool else int,)
    values = array.ravel().tolist()
    if dtype.is_integer:
        values = [int(v) if type(v) is str and _INTEGER.fullmatch(v) else v for v in values]
    for value in values:
        is_special = dtype.is_floating and str(value) in _NOT_FINITE
        if not is_special and (type(value) not in allowed or not low <= value <= high):
            raise ValueError(f"the bound {json.dumps(value):.40} is not a {dtype.name}")
    array = np.array(values, object).reshape(array.shape)
    return (array.astype(np.float64) if dtype.is_floating else array).astype(dtype.numpy)
