"""The specs of one-hot leaves, and of the discrete leaves that they stand for."""

from __future__ import annotations

import numpy as np

from tfspecs._types import Shape, Spec
from tfspecs.specs._algebra import spec_like
from tfspecs.specs._any_spec import bounds_of, choices_of, name_of, own_choices, with_choices
from tfspecs.specs._choices import Choices
from tfspecs.specs._describe import describe
from tfspecs.specs._dtypes import FLOAT32, INT8, UINT8, DType


def is_categorical(spec: Spec) -> bool:
    """Whether `to_one_hot` converts this leaf: bounded integers, but no pixels or flags."""
    leaf, bounds = describe(spec), bounds_of(spec)
    if own_choices(spec) is not None:
        return True
    if bounds is None or leaf.dtype is None or not leaf.dtype.is_integer:
        return False
    (low, high), (least, greatest) = bounds, leaf.dtype.limits
    if leaf.dtype.size > 1:  # An infinite bound is stored as the dtype's limit.
        return not (np.any(high == greatest) or (least < 0 and np.any(low == least)))
    if leaf.shape == () or np.any(low):
        return True
    return not np.all(high == {UINT8: 255, INT8: 1}.get(leaf.dtype))


def row_dims(spec: Spec, choices: Choices) -> Shape:
    """The dims of a spec that come before those of its choices."""
    shape = describe(spec).shape or ()
    return shape[: len(shape) - choices.leaf_rank]


def one_hot_spec(spec: Spec, dtype: DType | None) -> Spec:
    """The one-hot form of a spec. Without a dtype, a one-hot spec keeps its own."""
    if not is_categorical(spec):
        return spec
    leaf, choices = describe(spec), choices_of(spec)
    dtype = dtype or (leaf.dtype if choices.is_one_hot else None) or FLOAT32
    shape = (*row_dims(spec, choices), choices.size)
    bounds = np.zeros((), dtype.numpy), np.ones((), dtype.numpy)
    plain = spec_like(spec, leaf, shape, dtype, bounds, name_of(spec))
    return with_choices(plain, choices.changed(is_one_hot=True, mask=choices.mask))


def discrete_spec(spec: Spec) -> Spec:
    """The spec that a one-hot spec stands for. Any other spec gives itself."""
    choices = own_choices(spec)
    if choices is None or not choices.is_one_hot:
        return spec
    shape, bounds = row_dims(spec, choices) + choices.shape, choices.bounds
    plain = spec_like(spec, describe(spec), shape, choices.dtype, bounds, name_of(spec))
    return with_choices(plain, choices.changed(is_one_hot=False, mask=choices.mask))
