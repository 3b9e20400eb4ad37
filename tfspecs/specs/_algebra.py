"""Making specs from values and from other specs."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import SupportsIndex

import numpy as np

from tfspecs._tensorflow import classes, is_available, tf, unconverted
from tfspecs._types import Array, Bounds, Nest, Shape, Shaped, Spec
from tfspecs.nest import flatten
from tfspecs.nest._errors import map_leaves
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._any_spec import (
    bounds_of,
    holds_text,
    make_array_spec,
    make_tensor_spec,
    make_text_tensor_spec,
    map_specs,
    name_of,
    own_choices,
    require_dense,
    text_limits,
    with_choices,
)
from tfspecs.specs._array_spec import ArraySpec, TextArraySpec, as_shape
from tfspecs.specs._choices import Choices
from tfspecs.specs._describe import DENSE, RAGGED, SPARSE, Leaf, describe, dims, show_shape
from tfspecs.specs._dtypes import STRING, DType, as_dtype, is_real
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._values import has_element_spec


def _gives_array_spec(source: object) -> bool:
    """Whether a spec that is made from this spec or value is an `ArraySpec`, not TensorFlow's."""
    if isinstance(source, ArraySpec) and not source._stands_in_for_tf_agents:
        return True
    return not is_available()


def spec_like(
    source: Shaped,
    leaf: Leaf,
    shape: Shape | None,
    dtype: DType | None,
    bounds: Bounds | None = None,
    name: str | None = None,
    *,
    array_spec: bool = False,
) -> Spec:
    """A spec of the same form as `source`, which `leaf` describes.

    A ragged spec gains or loses one partition for each dim that `shape` adds or removes.
    """
    if leaf.form is None:
        raise TypeError(f"expected a spec, found {type(source).__name__}")
    if dtype is None:
        raise TypeError(f"{source.dtype} is not a dtype that a spec can have")
    keeps_strings = dtype is STRING and leaf.dtype is STRING
    if array_spec or _gives_array_spec(source):
        require_dense(leaf)
        if keeps_strings and holds_text(source):
            return TextArraySpec(shape, object, name, text_limits(source))
        keeps_dtype = keeps_strings and not hasattr(source, "__array__") and leaf.scalar is None
        return make_array_spec(shape, source.dtype if keeps_dtype else dtype, bounds, name)
    if keeps_strings and isinstance(source, classes.TypeSpec) and holds_text(source):
        return make_text_tensor_spec(shape, name, text_limits(source))
    if leaf.form == DENSE:
        return make_tensor_spec(shape, dtype, bounds, name)
    if leaf.form == SPARSE:
        return tf.SparseTensorSpec(shape, dtype.tensorflow)
    ragged_rank = leaf.ragged_rank + len(shape or ()) - len(leaf.shape or ())
    if ragged_rank < 0 or shape == ():
        return make_tensor_spec(shape, dtype, bounds, name)
    return tf.RaggedTensorSpec(shape, dtype.tensorflow, ragged_rank, leaf.splits)


def _inner_shape(shape: Shape | None, outer_rank: int) -> Shape | None:
    if shape is not None and len(shape) < outer_rank:
        raise ValueError(f"shape {show_shape(shape)} has fewer than {outer_rank} dims to remove")
    return None if shape is None else shape[outer_rank:]


def as_rank(rank: SupportsIndex, name: str = "outer_rank") -> int:
    """The argument called `name` as an int of 0 or more."""
    if not hasattr(rank, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(rank).__name__}")
    if operator.index(rank) < 0:
        raise ValueError(f"{name} must not be negative, but is {rank}")
    return operator.index(rank)


@per_replica
def spec_of(values: Nest, outer_rank: int = 0, *, array_specs: bool = False) -> Nest:
    """A spec for each value. A Python scalar gets the dtype that TensorFlow would give it.

    Args:
        values: a nest of arrays, tensors and Python scalars. A `tf.data.Dataset` in it counts as
            its elements stacked, with a first dim of None. It is not read.
        outer_rank: how many leading dims, such as batch and time, the specs leave out.
        array_specs: if true, the results are `ArraySpec`s and TensorFlow is not imported.
            Otherwise they are TensorFlow's specs, unless TensorFlow is not installed.

    >>> spec_of({"a": np.zeros((32, 3), np.float32)}, outer_rank=1)
    {'a': TensorSpec(shape=(3,), dtype=tf.float32, name=None)}
    >>> spec_of(np.zeros(3, np.uint8), array_specs=True)
    ArraySpec(shape=(3,), dtype=dtype('uint8'), name=None)
    """
    outer_rank = as_rank(outer_rank)

    def spec_of_leaf(value: Shaped) -> Spec:
        leaf = describe(value)
        if leaf.dtype is None:
            what = getattr(value, "dtype", type(value).__name__)
            raise TypeError(f"{what} has no spec: a leaf must be a tensor, an array or a scalar")
        shape = dims(value.shape) if leaf.form == RAGGED and leaf.shape else leaf.shape
        shape = _inner_shape(shape, outer_rank)
        return spec_like(value, leaf, shape, leaf.dtype, array_spec=array_specs)

    return map_leaves(spec_of_leaf, without_datasets(values))


def without_datasets(nest: Nest) -> Nest:
    """Each dataset, or spec of one, as the specs of its elements with a first dim of None."""
    if not any(map(has_element_spec, flatten_with_structure(nest)[1])):
        return nest

    def stacked(leaf: Nest) -> Nest:
        if not has_element_spec(leaf):
            return leaf
        return map_specs(lambda s: with_outer_dims(s, (None,)), without_datasets(leaf.element_spec))

    return map_leaves(stacked, nest)


@unconverted
def add_outer_dims(specs: Nest, outer_dims: Sequence[int | None] | int) -> Nest:
    """The specs with more dims in front of each shape. Names and bounds are kept.

    A `tfspecs.ArraySpec` gives an `ArraySpec`. Any other spec, also an array spec of TF-Agents
    or dm_env, gives TensorFlow's spec, or an `ArraySpec` if TensorFlow is not installed.

    Args:
        specs: a nest of specs.
        outer_dims: the new sizes, or one size. None in the list is an unknown size.

    >>> add_outer_dims(tf.TensorSpec([3]), [None, 2]).shape
    TensorShape([None, 2, 3])
    >>> add_outer_dims(tfspecs.ArraySpec([3], np.float32), 8).shape
    (8, 3)
    """
    outer = as_shape(outer_dims)
    if outer is None:
        raise ValueError("the number of outer dims must be known: [None] is one dim of any size")
    return map_specs(lambda spec: with_outer_dims(spec, outer), specs)


def with_outer_dims(spec: Spec, outer: Shape) -> Spec:
    leaf = describe(spec)
    shape = None if leaf.shape is None else outer + leaf.shape
    plain = spec_like(spec, leaf, shape, leaf.dtype, bounds_of(spec), name_of(spec))
    return with_choices(plain, own_choices(spec))


@unconverted
def remove_outer_dims(specs: Nest, outer_rank: int = 1) -> Nest:
    """The specs without their first dims. Bounds that vary along those dims become the widest.

    The results have the same classes as those of `add_outer_dims`.

    Args:
        specs: a nest of specs.
        outer_rank: how many dims to remove.

    >>> remove_outer_dims(tf.TensorSpec([8, 3])).shape
    TensorShape([3])
    """
    outer_rank = as_rank(outer_rank)
    return map_specs(lambda spec: without_outer_dims(spec, outer_rank), specs)


def without_outer_dims(spec: Spec, outer_rank: int) -> Spec:
    leaf, bounds = describe(spec), bounds_of(spec)
    shape = _inner_shape(leaf.shape, outer_rank)
    if bounds is not None and shape is not None:
        low, high = bounds
        bounds = (_reduced(np.min, low, len(shape)), _reduced(np.max, high, len(shape)))
    plain = spec_like(spec, leaf, shape, leaf.dtype, bounds, name_of(spec))
    choices = own_choices(spec)
    if choices is None or shape is None or len(shape) < choices.leaf_rank:
        return plain
    mask = choices.mask
    if mask is not None:
        mask = _reduced(np.any, mask, len(shape) - choices.leaf_rank + 1)
    return with_choices(plain, choices.changed(is_one_hot=choices.is_one_hot, mask=mask))


def _reduced(reduce: Callable[..., Array], bound: Array, rank: int) -> Array:
    return reduce(bound, axis=tuple(range(bound.ndim - rank))) if bound.ndim > rank else bound


@unconverted
def with_dtype(specs: Nest, dtype: object) -> Nest:
    """The specs with another dtype. Bounds are clipped to what it can hold.

    The results have the same classes as those of `add_outer_dims`.

    Args:
        specs: a nest of specs.
        dtype: a dtype of NumPy or TensorFlow, or its name. As in TensorFlow, `float` is
            float32. Strings and complex numbers have no order, so they drop the bounds.

    >>> int(with_dtype(tfspecs.BoundedTensorSpec([], tf.int32, -1, 300), tf.uint8).maximum)
    255
    """
    described = as_dtype(dtype)
    return map_specs(lambda spec: with_other_dtype(spec, described), specs)


def with_other_dtype(spec: Spec, dtype: object) -> Spec:
    described = as_dtype(dtype)
    if type(spec) is classes.TensorSpec:
        return tf.TensorSpec(spec.shape, described.tensorflow, name_of(spec))
    leaf, bounds = describe(spec), bounds_of(spec)
    if bounds is not None and leaf.dtype is not described:
        is_kept = described.is_real and is_real(leaf.dtype)
        bounds = (clipped(bounds[0], dtype), clipped(bounds[1], dtype)) if is_kept else None
    plain = spec_like(spec, leaf, leaf.shape, described, bounds, name_of(spec))
    choices = own_choices(spec)
    if choices is None or bounds is None:
        return plain
    if choices.is_one_hot or leaf.dtype is described:
        return with_choices(plain, choices)
    if not described.is_integer or not all(map(np.array_equal, bounds, bounds_of(spec) or ())):
        raise ValueError(f"a spec with a mask needs integers that hold its bounds, not {described}")
    retyped = Choices(choices.shape, described, choices.bounds)
    return with_choices(plain, retyped.changed(is_one_hot=False, mask=choices.mask))


def clipped(bound: object, dtype: object) -> Array:
    """`bound` as an array of `dtype`, clipped to that dtype's range. Floats keep infinities."""
    described = as_dtype(dtype)
    low, high = described.limits

    def clip(number: float) -> float:
        # Python's numbers compare exactly, whatever their types and sizes.
        is_kept = described.is_floating and abs(number) == math.inf
        return number if is_kept else min(max(number, low), high)

    array = np.asarray(bound)
    if array.ndim == 0:
        return np.array(clip(array.item()), described.numpy)
    has_numbers = array.dtype.kind in "biuf" and array.size
    if has_numbers and low <= array.min().item() and array.max().item() <= high:
        return array.astype(described.numpy)
    distinct, places = np.unique(array, return_inverse=True)
    converted = np.array([clip(number) for number in distinct.tolist()], described.numpy)
    return converted[places].reshape(array.shape)


@unconverted
def nbytes(specs: Nest) -> int:
    """The bytes that one value of a nest of specs takes.

    A spec with no fixed size (string, sparse, ragged or with an unknown dim) is a ValueError.

    >>> nbytes({"a": tf.TensorSpec([3], tf.float32), "b": tf.TensorSpec([], tf.int64)})
    20
    """

    def bytes_of_leaf(spec: Spec) -> int:
        size = fixed_bytes(describe(spec))
        if size is None:
            raise ValueError(
                "a string, sparse or ragged leaf, or an unknown dim, has no fixed size"
            )
        return size

    return sum(flatten(map_specs(bytes_of_leaf, specs)))


def fixed_bytes(leaf: Leaf) -> int | None:
    """The bytes that a value of this leaf takes, or None if they vary."""
    if leaf.form in (SPARSE, RAGGED) or leaf.shape is None or None in leaf.shape:
        return None
    if leaf.dtype is None or not (leaf.dtype.is_real or leaf.dtype.is_complex):
        return None
    return math.prod(size or 0 for size in leaf.shape) * leaf.dtype.size
