"""Recognising the specs of any library, reading them, and making ours or TensorFlow's."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, is_tensor, private, tf
from tfspecs._types import Array, Bounds, Nest, Path, Shape, Spec
from tfspecs.nest._errors import map_leaves, with_path
from tfspecs.specs._array_spec import (
    ArraySpec,
    BoundedArraySpec,
    ChoiceArraySpec,
    TextArraySpec,
    TextLimits,
)
from tfspecs.specs._choices import Choices
from tfspecs.specs._describe import DENSE, Leaf, describe
from tfspecs.specs._dtypes import BOOL, DType
from tfspecs.specs._values import NUMPY, SCALARS, is_placeholder


def is_spec(candidate: Any) -> bool:
    """Whether this is a dense, sparse or ragged spec, or any library's array spec."""
    cls = type(candidate)
    if cls is classes.TensorSpec or cls is classes.BoundedTensorSpec:
        return True
    if cls is classes.EagerTensor:
        return False
    if isinstance(candidate, classes.TypeSpec):
        return isinstance(candidate, (tf.TensorSpec, tf.SparseTensorSpec, tf.RaggedTensorSpec))
    return isinstance(candidate, ArraySpec) or (
        all(hasattr(candidate, name) for name in ("shape", "dtype", "name"))
        and not hasattr(candidate, "__array__")
        and (type(candidate.shape) is tuple or not is_tensor(candidate))
    )


def not_a_spec(path: Path, candidate: object) -> Exception:
    return with_path(path, _not_a_spec(candidate))


def _not_a_spec(candidate: object) -> TypeError:
    advice = "convert other libraries' specs with tfspecs.to_tensor_spec or tfspecs.to_array_spec"
    if isinstance(candidate, NUMPY + SCALARS) or is_tensor(candidate) or is_placeholder(candidate):
        advice = "values come before specs in a call, and tfspecs.spec_of makes specs from them"
    elif isinstance(candidate, classes.TypeSpec):
        advice = "only dense, sparse and ragged specs describe arrays"
        if hasattr(candidate, "element_spec"):
            advice += ": use its element_spec for one element"
    elif candidate is None:
        advice = "() stands for an entry that holds nothing"
    return TypeError(f"expected a spec, found {type(candidate).__name__}; {advice}")


def map_specs(function: Callable[[Spec], object], specs: Nest) -> Nest:
    """`map_leaves` for a nest whose every leaf must be a spec."""

    def checked(spec: Spec) -> object:
        if not is_spec(spec):
            raise _not_a_spec(spec)
        return function(spec)

    return map_leaves(checked, specs)


def name_of(spec: Spec) -> str | None:
    """Sparse and ragged specs have no name."""
    return getattr(spec, "name", None)


def bounds_of(spec: object) -> Bounds | None:
    """The minimum and maximum as arrays, if `spec` has them."""
    if hasattr(spec, "minimum") and hasattr(spec, "maximum"):
        return np.asarray(spec.minimum), np.asarray(spec.maximum)
    return None


def fitted_bound(bound: Array, shape: Any) -> Array:
    """`BoundedTensorSpec` accepts a bound that would broadcast the value to a larger shape."""
    if bound.ndim == 0:
        return bound
    if bound.size == 1:
        return bound.reshape(())
    lead = bound.ndim - len(shape)
    if lead > 0 and math.prod(bound.shape[:lead]) == 1:
        bound = bound.reshape(bound.shape[lead:])
    if np.broadcast_shapes(bound.shape, shape) != shape:
        raise ValueError(f"bounds of shape {list(bound.shape)} exceed the shape {list(shape)}")
    return bound


def holds_text(spec: Spec) -> bool:
    """Whether a string spec is known to describe `str` and not `bytes`."""
    return getattr(spec, "string_type", None) is str


def text_limits(spec: Spec) -> TextLimits | None:
    limits = getattr(spec, "limits", None)
    return limits if isinstance(limits, TextLimits) else None


def own_choices(spec: Spec) -> Choices | None:
    """What a one-hot spec, or one with a mask, remembers."""
    choices = getattr(spec, "choices", None)
    return choices if isinstance(choices, Choices) else None


def choices_of(spec: Spec) -> Choices:
    """The choices of a discrete spec. Its dims up to the last unknown one count rows."""
    if choices := own_choices(spec):
        return choices
    leaf, bounds = describe(spec), bounds_of(spec)
    if leaf.form != DENSE or leaf.shape is None:
        raise ValueError("a mask or a one-hot vector needs a dense spec of known rank")
    if leaf.dtype is BOOL:
        bounds = bounds or (np.array(False), np.array(True))
    if bounds is None or leaf.dtype is None or not (leaf.dtype.is_integer or leaf.dtype is BOOL):
        kind = "an unbounded" if bounds is None else "a bounded"
        raise TypeError(f"a mask needs bounded integers or bools, and this is {kind} {leaf.dtype}")
    shape: list[int] = []
    for size in leaf.shape:
        shape = [] if size is None else [*shape, size]
    low, high = (fitted_bound(bound, tuple(shape)) for bound in bounds)
    return Choices(shape, leaf.dtype, (low, high))


def with_choices(spec: Spec, choices: Choices | None) -> Spec:
    """A dense spec that remembers `choices`, if they are one-hot or have a mask."""
    if choices is None or not (choices.is_one_hot or choices.mask is not None):
        return spec
    low, high = bounds_of(spec) or choices.bounds
    if not isinstance(spec, classes.TypeSpec):
        return ChoiceArraySpec(spec.shape, spec.dtype, low, high, name_of(spec), choices)
    from tfspecs.specs._choice_spec import ChoiceTensorSpec  # That module imports TensorFlow.

    return ChoiceTensorSpec(spec.shape, spec.dtype, low, high, name_of(spec), choices)


def make_tensor_spec(
    shape: Shape | None, dtype: object, bounds: Bounds | None, name: str | None = None
) -> Spec:
    dtype = dtype.tensorflow if type(dtype) is DType else dtype
    if bounds is None:
        return tf.TensorSpec(shape, dtype, name)
    return private.BoundedTensorSpec(shape, dtype, *bounds, name)


def make_text_tensor_spec(shape: Shape | None, name: str | None, limits: TextLimits | None) -> Spec:
    from tfspecs.specs._text_spec import TextSpec  # That module imports TensorFlow.

    return TextSpec(shape, tf.string, name, limits)


def make_array_spec(
    shape: Shape | None, dtype: object, bounds: Bounds | None, name: str | None = None
) -> ArraySpec:
    if bounds is None:
        return ArraySpec(shape, dtype, name)
    return BoundedArraySpec(shape, dtype, *bounds, name)


def as_type_spec(spec: Spec) -> Spec:
    """One spec of any library as TensorFlow's."""
    if isinstance(spec, classes.TypeSpec):
        return spec
    leaf = describe(spec)
    if leaf.dtype is None:
        raise TypeError(f"TensorFlow has no dtype for {spec.dtype}")
    if holds_text(spec):
        return make_text_tensor_spec(leaf.shape, name_of(spec), text_limits(spec))
    plain = make_tensor_spec(leaf.shape, leaf.dtype, bounds_of(spec), name_of(spec))
    return with_choices(plain, own_choices(spec))


def require_dense(leaf: Leaf) -> None:
    if leaf.form != DENSE:
        raise ValueError(f"an array spec cannot describe a {leaf.form} tensor")


def as_array_spec(spec: Spec) -> ArraySpec:
    """One dense spec of any library as a `tfspecs.ArraySpec`."""
    if isinstance(spec, ArraySpec):
        return spec
    leaf = describe(spec)
    require_dense(leaf)
    if holds_text(spec):
        return TextArraySpec(leaf.shape, object, name_of(spec), text_limits(spec))
    bounds = bounds_of(spec)
    if bounds and (choices := own_choices(spec)):
        return ChoiceArraySpec(leaf.shape, spec.dtype, *bounds, name_of(spec), choices)
    return make_array_spec(leaf.shape, spec.dtype, bounds, name_of(spec))
