"""The one rule for casts: which dtypes a caller may change, and which elements survive."""

from __future__ import annotations

import enum
import functools
from typing import Any

import numpy as np

from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Array, Path
from tfspecs.checks import _assertions, _elements
from tfspecs.checks._fit import dtype_fits
from tfspecs.checks._float64 import as_python_float
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import Fault
from tfspecs.nest._paths import show_path
from tfspecs.specs._dense_math import cast, first_false
from tfspecs.specs._describe import describe
from tfspecs.specs._dtypes import FLOAT64, DType, dtype_of, is_real
from tfspecs.specs._values import NUMPY, as_plain


class CastPolicy(enum.Enum):
    """Which pairs of dtypes may be cast. Each policy allows all that those above it allow.

    Under every policy, a cast is refused if an element would overflow or an integer
    would change.
    """

    #: No cast.
    EXACT = 0
    #: An integer to an integer or a float, and a float to a wider float.
    LOSSLESS = 1
    #: A single float64 number, which counts as a Python float.
    FOR_STORAGE = 2
    #: A float to any float.
    ROUND_FLOATS = 3
    #: A bool to any number, and any number to a complex one.
    INTO_VECTOR = 4
    #: Any number to any number. A float is rounded to the nearest integer.
    FROM_VECTOR = 5


def _least_policy(source: DType, target: DType) -> CastPolicy | None:
    """The strictest policy that allows this cast, or None if no policy does."""
    if not all(is_real(dtype) or dtype.is_complex for dtype in (source, target)):
        return None
    if source.is_integer and (target.is_integer or target.is_floating):
        return CastPolicy.LOSSLESS
    if source.is_floating and target.is_floating:
        return CastPolicy.LOSSLESS if target.size > source.size else CastPolicy.ROUND_FLOATS
    if source.is_bool or target.is_complex:
        return CastPolicy.INTO_VECTOR
    return CastPolicy.FROM_VECTOR


@functools.lru_cache(maxsize=1024)
def _is_allowed(policy: CastPolicy, source: DType, target: DType) -> bool:
    least = _least_policy(source, target)
    return least is not None and least.value <= policy.value


def _always_survives(source: DType, target: DType) -> bool:
    """Whether `target` holds every value of `source`."""
    # NumPy calls the cast from int64 to float64 safe, though it rounds large integers.
    is_wide_integer = source.is_integer and source.size == 8
    return not is_wide_integer and np.can_cast(source.as_numpy_dtype, target.as_numpy_dtype)


def _survives(array: Any, source: DType, target: DType) -> Any:
    """Which elements a cast keeps: floats may round but not overflow, integers stay exact."""
    xp = tf.math if is_tensor(array) else np
    if source.is_complex:
        real, imaginary = xp.real(array), xp.imag(array)
        kept = _survives(real, source.real_dtype, target)
        if target.is_complex:
            return kept & _survives(imaginary, source.real_dtype, target)
        return kept & xp.equal(imaginary, 0)
    target = target.real_dtype
    if source.is_integer and not target.is_floating:
        (low, high), (least, most) = source.limits, target.limits
        number = source.as_numpy_dtype
        return (array >= number(max(low, least))) & (array <= number(min(high, most)))
    if not target.is_floating:
        return _is_in_range(_rounded(array), target)
    result = cast(array, target)
    if source.is_integer:
        return _is_in_range(result, source) & xp.equal(cast(result, source), array)
    is_finite = tf.math.is_finite if is_tensor(array) else np.isfinite
    return is_finite(result) | ~is_finite(array)


def _is_in_range(floats: object, dtype: DType) -> Any:
    """Which whole floats an integer dtype holds. Both limits are exact in float64."""
    (low, high), wide = dtype.limits, cast(floats, FLOAT64)
    return (wide >= float(low)) & (wide < float(high + 1))


def _rounded(floats: object) -> Any:
    return (tf.round if is_tensor(floats) else np.round)(cast(floats, FLOAT64))


def _converted(value: Any, source: DType, target: DType) -> Any:
    """`value` in the dtype `target`, for elements that survive the cast."""
    if source.is_complex and not target.is_complex:
        value, source = tf.math.real(value) if is_tensor(value) else value.real, source.real_dtype
    if source.is_floating and (target.is_integer or target.is_bool):
        value = _rounded(value)
    if target.is_complex and not source.is_complex:
        value = cast(value, target.real_dtype)
    return cast(value, target)


def changed_by_cast(array: Array, dtype: np.dtype[Any]) -> Array:
    """Which numbers `astype` changes, by the rule for casts. It may round a float."""
    source, target = _as_number_dtype(array.dtype), _as_number_dtype(dtype)
    if source is None or target is None:
        # NumPy writes numbers as text to join them with text. Objects keep their values.
        return np.full(array.shape, source is not None and dtype.kind in "SU")
    if source.is_bool:
        return np.zeros(array.shape, bool)
    with np.errstate(invalid="ignore"):
        is_kept = _survives(array, source, target)
        if source.is_floating and (target.is_integer or target.is_bool):
            is_kept &= array == np.trunc(array)  # The rule would round a fraction.
    return ~np.asarray(is_kept)


def _as_number_dtype(dtype: np.dtype[Any]) -> DType | None:
    described = dtype_of(dtype)
    return described if described and (described.is_real or described.is_complex) else None


class Caster:
    """Brings leaves to their specs' dtypes. A leaf that `policy` refuses stays as it is.

    Attributes:
        faults: by path, the leaves with an element that the cast would change.
        assertions: ops for the casts whose elements are not known yet.
    """

    def __init__(self, policy: CastPolicy) -> None:
        self._policy = policy
        self.faults: dict[Path, Fault] = {}
        self.assertions: list[object] = []

    def __call__(self, pair: Pair) -> Pair:
        if self._policy is CastPolicy.FOR_STORAGE:
            pair = pair._replace(value=as_python_float(pair.value))
        leaf, target = describe(pair.value), describe(pair.spec).dtype
        if target is None:
            return pair
        if leaf.scalar is not None and dtype_fits(leaf, target):
            return pair._replace(value=np.array(leaf.scalar, target.as_numpy_dtype))
        source = leaf.dtype
        if leaf.scalar is not None or source is None or source == target:
            return pair
        if not _is_allowed(self._policy, source, target) or _elements.stands_for_a_value(
            pair.value
        ):
            return pair
        value = as_plain(pair.value)
        if not (_always_survives(source, target) or source.is_bool):
            array = _elements.elements(value)
            with np.errstate(invalid="ignore"):
                mask = _survives(array, source, target)
            if not isinstance(array, np.ndarray):
                message = f"{show_path(pair.path)} does not fit in {target.name}"
                self.assertions.append(_assertions.element_assertion(mask, array, message))
            elif not np.all(mask):
                self.faults[pair.path] = _cast_fault(pair, array, mask, source, target)
                return pair
        result = _converted(value, source, target)
        return pair._replace(value=np.asarray(result) if isinstance(value, NUMPY) else result)

    def reworded(self, faults: list[Fault]) -> list[Fault]:
        """`faults`, with the element named for each cast that was refused."""
        return [self.faults.get(f.path, f) if f.kind == "dtype" else f for f in faults]


def _cast_fault(pair: Pair, array: Array, mask: Array, source: DType, target: DType) -> Fault:
    found = f"{source.name} {_elements.show_element(array, first_false(mask))}"
    hint = f"{target.name} cannot hold that value: rescale it, or declare a wider dtype"
    return Fault(pair.path, "dtype", target.name, found, hint)
