"""Specs for NumPy arrays. They need no TensorFlow."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Iterable, Mapping, Set
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import classes, unconverted
from tfspecs._types import Array, Shape
from tfspecs.specs._choices import Choices, are_same_choices
from tfspecs.specs._dtypes import DType, as_dtype

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_INEXACT = np.float64(2**53)  # From here on, a float64 cannot hold every integer.


def as_shape(shape: Iterable[int | None] | int | None) -> Shape | None:
    """A shape as a tuple of sizes and Nones. None is a shape of unknown rank."""
    if isinstance(shape, classes.TensorShape):
        return None if shape.rank is None else tuple(shape.as_list())
    if shape is None:
        return None
    try:
        if isinstance(shape, (str, bytes, Set, Mapping)):
            raise TypeError
        given = tuple(shape) if np.iterable(shape) else (shape,)
        given = tuple(n.value if isinstance(n, classes.Dimension) else n for n in given)
        sizes = tuple(None if size is None else operator.index(size) for size in given)
    except TypeError:
        raise TypeError(f"a shape is a list of integers and Nones, not {shape!r:.60}") from None
    if any(size is not None and size < 0 for size in sizes):
        raise ValueError(f"a size cannot be negative, as in {list(sizes)}: None is any size")
    return sizes


@unconverted
@dataclasses.dataclass(frozen=True, init=False, eq=False)
class ArraySpec:
    """Describes a NumPy array. It is a spec wherever a spec is taken, and needs no TensorFlow.

    Args:
        shape: the size of each dim. None is any size.
        dtype: a dtype of NumPy or TensorFlow, or its name. `object` stands for strings.
            As in NumPy, `float` is float64.
        name: a label, which comparisons ignore.

    >>> spec = ArraySpec([None, 3], np.float32)
    >>> spec
    ArraySpec(shape=(None, 3), dtype=dtype('float32'), name=None)
    >>> tfspecs.contains(np.zeros((5, 3), np.float32), spec)
    True
    """

    shape: Shape | None
    dtype: np.dtype[Any]
    name: str | None = dataclasses.field(compare=False)

    # A subclass sets this if it replaces TF-Agents' class where that is not installed. As for
    # that class, `add_outer_dims` and the like then give TensorFlow's specs.
    _stands_in_for_tf_agents = False

    def __init__(
        self, shape: Iterable[int | None] | int | None, dtype: object, name: str | None = None
    ) -> None:
        if not (name is None or isinstance(name, str)):
            raise TypeError(f"a spec's name is a string or None, not {name!r:.60}")
        vars(self).update(shape=as_shape(shape), dtype=_numpy_dtype(dtype), name=name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ArraySpec):
            return NotImplemented
        if (self.shape, self.dtype) != (other.shape, other.dtype):
            return False
        if isinstance(self, BoundedArraySpec) and isinstance(other, BoundedArraySpec):
            choices = getattr(self, "choices", None), getattr(other, "choices", None)
            return (
                _is_same(self.minimum, other.minimum)
                and _is_same(self.maximum, other.maximum)
                and (not any(choices) or are_same_choices(*choices, self.shape))
            )
        return not isinstance(self, BoundedArraySpec) and not isinstance(other, BoundedArraySpec)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))


def _is_same(bound: Array, other: Array) -> bool:
    try:
        return bool(np.equal(bound, other).all())
    except ValueError:  # Under a shape of unknown rank, bounds may have any shapes.
        return False


def _numpy_dtype(dtype: Any) -> np.dtype[Any]:
    try:
        is_for_numpy = dtype is not None and not isinstance(dtype, (classes.DType, DType))
        own = np.dtype(dtype) if is_for_numpy else None
    except TypeError:
        own = None
    if own is None or (own.kind == "O" and isinstance(dtype, type)):
        described = as_dtype(dtype)
        if described.numpy.hasobject and not described.is_string:
            raise TypeError(f"an array cannot hold {described.name} values")
        return described.numpy
    # NumPy's kinds of string stay apart, so that `zeros` and `sample` give the one asked for.
    return own if as_dtype(own).is_string else as_dtype(own).numpy


@unconverted
@dataclasses.dataclass(frozen=True, init=False, eq=False)
class BoundedArraySpec(ArraySpec):
    """An `ArraySpec` whose elements lie between two inclusive bounds.

    Args:
        shape: the size of each dim. None is any size.
        dtype: a bool, integer or float dtype.
        minimum: a scalar, or an array that broadcasts to `shape`. For an integer dtype, an
            infinite bound stands for the dtype's own limit.
        maximum: the same, for the upper bound.
        name: a label, which comparisons ignore.

    >>> action = BoundedArraySpec([], np.int64, 0, 3)
    >>> tfspecs.contains(np.int64(3), action), tfspecs.contains(np.int64(4), action)
    (True, False)
    """

    minimum: Array
    maximum: Array

    def __init__(
        self,
        shape: Iterable[int | None] | int | None,
        dtype: object,
        minimum: ArrayLike,
        maximum: ArrayLike,
        name: str | None = None,
    ) -> None:
        super().__init__(shape, dtype, name)
        described = as_dtype(self.dtype)
        if not described.is_real:
            raise TypeError(f"{described.name} values have no order, so they cannot have bounds")
        low = _as_bound("minimum", minimum, described, self.shape)
        high = _as_bound("maximum", maximum, described, self.shape)
        if np.any(low > high):
            raise ValueError(f"the minimum {low!s:.60} is above the maximum {high!s:.60}")
        vars(self).update(minimum=low, maximum=high)

    def __setstate__(self, state: dict[str, Any]) -> None:
        BoundedArraySpec.__init__(self, **state)  # A copy's bounds are read-only arrays too.


def _as_bound(name: str, given: ArrayLike, dtype: DType, shape: Shape | None) -> Array:
    """A bound as a read-only array of `dtype`. One that the cast would change is refused."""
    bound = np.array(given.numpy() if isinstance(given, classes.EagerTensor) else given)
    if bound.dtype != dtype.numpy:
        is_number = bound.dtype.kind in "biuf"
        if isinstance(given, (list, tuple)) and not (is_number and _is_exact(bound)):
            bound = np.array(given, object)
        bound = _cast_bound(name, bound, dtype)
    if np.any(bound != bound):
        raise ValueError(f"the {name} is NaN")
    if shape is not None:
        pairs = zip(reversed(bound.shape), reversed(shape))
        if bound.ndim > len(shape) or any(own not in (1, size) for own, size in pairs):
            raise ValueError(
                f"the {name}, of shape {list(bound.shape)}, does not broadcast to {list(shape)}"
            )
    bound.flags.writeable = False
    return bound


def _is_exact(numbers: Array) -> bool:
    """Whether no large integer of a list can have been rounded in making this array of it."""
    return numbers.dtype.kind != "f" or not np.any(
        np.isfinite(numbers) & (abs(numbers) >= _INEXACT)
    )


def _cast_bound(name: str, bound: Array, dtype: DType) -> Array:
    if bound.ndim == 0 or bound.dtype.kind not in "biuf":
        # Python's numbers compare exactly, whatever their types and sizes.
        exact = [_as_number(name, number, dtype) for number in bound.ravel().tolist()]
        return np.array(exact, dtype.numpy).reshape(bound.shape)
    is_infinite = np.isinf(bound)
    finite = np.where(is_infinite, np.zeros_like(bound), bound)
    # If the dtype holds the least, the greatest and the first fraction, it holds them all.
    fractions = finite[finite != np.floor(finite)][:1] if bound.dtype.kind == "f" else ()
    for number in (finite.min(initial=0), finite.max(initial=0), *fractions):
        _as_number(name, number, dtype)
    result = finite.astype(dtype.numpy)
    for infinity in (-np.inf, np.inf) if is_infinite.any() else ():
        result[bound == infinity] = _as_number(name, infinity, dtype)
    return result


def _as_number(name: str, number: object, dtype: DType) -> float:
    number = number.item() if isinstance(number, (np.generic, np.ndarray)) else number
    if not isinstance(number, (int, float)):
        raise TypeError(f"the {name} must be numbers, not {number!r:.40}")
    low, high = dtype.limits
    if number != number:
        raise ValueError(f"the {name} is NaN")
    if abs(number) == float("inf"):
        return number if dtype.is_floating else (low if number < 0 else high)
    if not low <= number <= high or not (dtype.is_floating or number == int(number)):
        raise ValueError(f"{dtype.name} cannot hold the {name} {number}")
    return number


@dataclasses.dataclass(frozen=True, init=False, eq=False)
class ChoiceArraySpec(BoundedArraySpec):
    """A spec that is one-hot or has a mask. `sample` and checks of bounds keep to its choices."""

    choices: Choices | None

    def __init__(
        self,
        shape: Iterable[int | None] | int | None,
        dtype: object,
        minimum: ArrayLike,
        maximum: ArrayLike,
        name: str | None = None,
        choices: Choices | None = None,
    ) -> None:
        super().__init__(shape, dtype, minimum, maximum, name)
        vars(self).update(choices=choices)

    def __setstate__(self, state: dict[str, Any]) -> None:
        ChoiceArraySpec.__init__(self, **state)


class TextLimits(NamedTuple):
    """Which texts a Gym `Text` space allows."""

    min_length: int
    max_length: int
    characters: str


@dataclasses.dataclass(frozen=True, init=False, eq=False)
class TextArraySpec(ArraySpec):
    """A spec of `str` objects. `sample` keeps to its limits, and checks ignore them."""

    limits: TextLimits | None
    string_type = str  # The attribute by which dm_env's specs tell `str` from `bytes`.

    def __init__(
        self,
        shape: Iterable[int | None] | None,
        dtype: object = object,
        name: str | None = None,
        limits: TextLimits | None = None,
    ) -> None:
        super().__init__(shape, dtype, name)
        vars(self).update(limits=limits)
