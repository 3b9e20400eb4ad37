"""Specs for NumPy arrays. They need no TensorFlow."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import classes, unconverted
from tfspecs._types import Array, Shape
from tfspecs.specs._dtypes import DType, as_dtype

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def as_shape(shape: Iterable[int | None] | int | None) -> Shape | None:
    """A shape as a tuple of sizes and Nones. None is a shape of unknown rank."""
    if isinstance(shape, classes.TensorShape):
        return None if shape.rank is None else tuple(shape.as_list())
    if shape is None:
        return None
    try:
        given = tuple(shape) if np.iterable(shape) else (shape,)  # type: ignore[arg-type]
        given = tuple(n.value if isinstance(n, classes.Dimension) else n for n in given)
        sizes = tuple(None if size is None else operator.index(size) for size in given)
    except TypeError:
        raise TypeError(f"a shape is a list of integers and Nones, not {shape!r:.60}") from None
    if any(size is not None and size < 0 for size in sizes):
        raise ValueError(f"a size cannot be negative, as in {list(sizes)}: None is any size")
    return sizes


@unconverted
@dataclasses.dataclass(frozen=True, init=False)
class ArraySpec:
    """Describes a NumPy array. It is a spec wherever a spec is taken, and needs no TensorFlow.

    Args:
        shape: the size of each dim. None is any size.
        dtype: a dtype of NumPy or TensorFlow, or its name.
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
        vars(self).update(shape=as_shape(shape), dtype=_numpy_dtype(dtype), name=name)


def _numpy_dtype(dtype: Any) -> np.dtype[Any]:
    if dtype is None or isinstance(dtype, (classes.DType, DType)):
        return as_dtype(dtype).numpy
    try:
        own = np.dtype(dtype)
    except TypeError:
        return as_dtype(dtype).numpy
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

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return (self.shape, self.dtype) == (other.shape, other.dtype) and bool(
            np.all(self.minimum == other.minimum) and np.all(self.maximum == other.maximum)
        )

    __hash__ = ArraySpec.__hash__

    def __setstate__(self, state: dict[str, Any]) -> None:
        BoundedArraySpec.__init__(self, **state)  # A copy's bounds are read-only arrays too.


def _as_bound(name: str, given: ArrayLike, dtype: DType, shape: Shape | None) -> Array:
    """A bound as a read-only array of `dtype`. One that the cast would change is refused."""
    bound = np.array(given)
    if bound.dtype != dtype.numpy:
        # Python's numbers compare exactly, whatever their types and sizes.
        numbers = np.array(given, object) if isinstance(given, (list, tuple)) else bound
        exact = [_as_number(name, number, dtype) for number in numbers.ravel().tolist()]
        bound = np.array(exact, dtype.numpy).reshape(bound.shape)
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
