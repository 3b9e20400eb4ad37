"""The values of a Gymnasium space as arrays of its specs, and back."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Array, Nest, Spec
from tfspecs.checks import SpecError, conform
from tfspecs.checks._interface import checker_for, report_error
from tfspecs.convert import to_array_spec, to_tensor_spec
from tfspecs.nest import flatten, map_structure
from tfspecs.nest._interface import are_alike, flatten_with_structure


class SpaceValues:
    """Makes new arrays, of a space's dtypes, from any value that the space accepts.

    Bounds are not checked: many environments step a little outside their spaces.

    Args:
        name: what the values are called in an error.
        space: the space.
        spaces: the module `gymnasium.spaces`.
    """

    def __init__(self, name: str, space: Any, spaces: ModuleType) -> None:
        self._name, self._space = name, space
        self._dict, self._tuple = spaces.Dict, spaces.Tuple
        self._discrete, self._text = spaces.Discrete, spaces.Text
        self.specs = to_array_spec(map_structure(_without_bool_bounds, to_tensor_spec(space)))
        self._unbounded = map_structure(lambda s: tf.TensorSpec(s.shape, s.dtype), self.specs)
        self._checker = checker_for(self._unbounded)
        self._dtypes = [spec.dtype for spec in flatten(self.specs)]
        self._forms = list(map(self._converter_for, flatten(space)))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_checker"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._checker = checker_for(self._unbounded)

    def for_agent(self, values: Nest) -> Nest:
        """`values` as a nest of new arrays that fit the specs."""
        return self._checker.structure.pack(self._arrays(values))

    def for_environment(self, values: Nest) -> Nest:
        """A copy of `values`, in the types that the space's own `sample` gives."""
        arrays = self._arrays(values)
        return self._checker.structure.pack([form(x) for form, x in zip(self._forms, arrays)])

    def _converter_for(self, space: object) -> Callable[[Array], object]:
        if isinstance(space, self._discrete):
            return _as_scalar
        return _as_text if isinstance(space, self._text) else np.asarray

    def _arrays(self, values: Nest) -> list[Array]:
        leaves = self._fitting_leaves(values)
        if leaves is None:
            values = self._normalized(self._space, values)
            leaves = self._fitting_leaves(values)
        if leaves is None:
            try:
                leaves = flatten(conform(values, self._checker.nest, 0))
            except SpecError as error:
                raise report_error(
                    error.report, f"The {self._name} does not fit its space"
                ) from None
        # These are copies, because either side may write over an array that it has handed on.
        return list(map(np.array, leaves, self._dtypes))

    def _fitting_leaves(self, values: Nest) -> list[object] | None:
        structure, leaves = flatten_with_structure(values)
        fits = (
            are_alike(self._checker.structure, structure)
            and self._checker.verdict(leaves, 0).is_settled
        )
        return leaves if fits else None

    def _normalized(self, space: Any, value: Nest) -> Nest:
        """`value` in the containers and dtypes of the specs. What does not fit stays as it is."""
        if isinstance(space, self._dict):
            if not isinstance(value, Mapping) or not all(key in value for key in space.spaces):
                return value
            return {key: self._normalized(inner, value[key]) for key, inner in space.spaces.items()}
        if isinstance(space, self._tuple):
            has_items = isinstance(value, (tuple, list)) or getattr(value, "ndim", 0) > 0
            if not has_items or len(value) != len(space.spaces):
                return value
            return tuple(map(self._normalized, space.spaces, value))
        if isinstance(space, self._text):
            return str.__str__(value) if isinstance(value, str) else value
        try:
            array = _numbers(space, value)
        except (TypeError, ValueError, OverflowError):
            return value
        return array.reshape(()) if isinstance(space, self._discrete) and array.size == 1 else array


def _numbers(space: Any, value: object) -> Array:
    """`value` in the space's dtype, or a ValueError if that does more than round floats."""
    is_array = isinstance(value, (np.ndarray, np.generic)) or hasattr(value, "__array__")
    # A list is held as objects, so that one float in it does not round its large integers.
    given = np.asarray(value) if is_array else np.array(value, object)
    if given.dtype.kind == "O":
        if any(isinstance(element, (str, bytes)) for element in given.flat):
            return _numerals(space, value)
        if any(isinstance(element, complex) for element in given.flat):
            given = given.astype(complex)
    if given.dtype.kind == "c" and not given.imag.any():
        given = given.real
    if given.dtype.kind in "biufO" or np.can_cast(given.dtype, space.dtype):
        with np.errstate(all="ignore"):
            array = given.astype(space.dtype)
        is_kept = np.isfinite(array) if array.dtype.kind == "f" else False
        if np.all(is_kept) or np.all(is_kept | (array == given)):
            return array
    raise ValueError("the space's dtype cannot hold the value")


def _numerals(space: Any, value: object) -> Array:
    """Numbers that are written as text, which a `Box` contains."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A Box warns of every value that is not an array.
        if space.dtype == bool or not space.contains(value):
            raise ValueError("the space does not contain text")
    return np.array(value, space.dtype)


def _without_bool_bounds(spec: Any) -> Spec:
    """TF-Agents' array specs cannot bound a bool."""
    return tf.TensorSpec(spec.shape, spec.dtype, spec.name) if spec.dtype == tf.bool else spec


def _as_scalar(array: Array) -> object:
    return array[()]


def _as_text(array: Array) -> str:
    return str.__str__(tf.compat.as_text(array.item()))  # `str` would drop NumPy's trailing NULs.
