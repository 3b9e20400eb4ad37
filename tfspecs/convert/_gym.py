"""Gymnasium's spaces, and Gym's, which have the same names."""

from __future__ import annotations

import functools
import inspect
import string
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._types import Array, Nest, Spec
from tfspecs.convert._space_spec import SpaceSpec
from tfspecs.convert._writing import dense_shape, to_library_containers
from tfspecs.specs._interface import TextArraySpec, TextLimits, as_dtype, bounds_of, text_limits

#: The limits of the `Text` space for a string spec that has none.
_ANY_TEXT = TextLimits(0, 1024, string.printable)


def _spaces(package: str) -> ModuleType:
    return _imports.require(f"{package}.spaces", f"Install it: pip install {package}")


def read(space: Any, package: str) -> object:
    """An array spec, or a dict or a tuple of the spaces inside `space`."""
    spaces = _spaces(package)
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    if isinstance(space, spaces.Tuple):
        return tuple(space.spaces)
    if isinstance(space, spaces.Box):
        return SpaceSpec(space.shape, space.dtype, space.low, space.high)
    if isinstance(space, spaces.MultiBinary):
        return SpaceSpec(space.shape, space.dtype, 0, 1)
    if isinstance(space, (spaces.Discrete, spaces.MultiDiscrete)):
        start = getattr(space, "start", 0)
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        # This uses Python's integers, since NumPy 1 gives a float for a uint64 minus 1.
        last = np.asarray(start).astype(object) + np.asarray(counts).astype(object) - 1
        return SpaceSpec(space.shape, space.dtype, start, np.asarray(last, space.dtype))
    if hasattr(spaces, "Text") and isinstance(space, spaces.Text):
        characters = "".join(sorted(space.character_set))
        return TextArraySpec((), limits=TextLimits(space.min_length, space.max_length, characters))
    raise TypeError(f"a {type(space).__name__} space has no equivalent spec")


def write(specs: Nest, package: str) -> object:
    """The space for a nest of any library's specs."""
    spaces = _spaces(package)
    return to_library_containers(
        specs,
        functools.partial(_leaf_space, spaces),
        # Only a list of pairs keeps its order in every version. Some sort even an OrderedDict.
        lambda entries: spaces.Dict(list(entries.items())),
        lambda items: spaces.Tuple(tuple(items)),
    )


def _leaf_space(spaces: ModuleType, spec: Spec) -> object:
    shape, dtype, bounds = dense_shape(spec, "a space"), as_dtype(spec.dtype), bounds_of(spec)
    if dtype.is_string and not shape and hasattr(spaces, "Text"):
        shortest, longest, characters = text_limits(spec) or _ANY_TEXT
        return spaces.Text(longest, min_length=shortest, charset=characters)
    if not dtype.is_real or dtype.numpy.kind not in "biuf":
        raise TypeError(f"no space holds {dtype.name} of shape {list(shape)}")
    widest = (-np.inf, np.inf) if dtype.is_floating else dtype.limits
    sizes = [size for size in shape if size is not None]
    low, high = (np.full(sizes, bound, dtype.numpy) for bound in bounds or widest)
    discrete = _discrete(spaces, low, high) if bounds and dtype.is_integer and low.size else None
    if discrete is not None:
        return discrete
    # Gym changes some infinite bounds, and does so in the arrays that it is given.
    box = spaces.Box(low.copy(), high.copy(), shape, dtype.as_numpy_dtype)
    if not np.array_equal([box.low, box.high], [low, high], equal_nan=True):
        raise ValueError("this version's Box would change these bounds")
    return box


def _discrete(spaces: ModuleType, low: Array, high: Array) -> object:
    """The discrete space with these bounds and their dtype, if this version has one."""
    if low.ndim and low.dtype == np.int8 and np.all((low == 0) & (high == 1)):
        return spaces.MultiBinary(low.shape[0] if low.ndim == 1 else list(low.shape))
    largest = np.iinfo(low.dtype).max
    if int(high.max()) - int(low.min()) >= largest or int(high.max()) == largest:
        return None
    if low.ndim and low.dtype != np.int64:
        return None  # An array of narrow integers more often holds pixels than choices.
    cls = spaces.MultiDiscrete if low.ndim else spaces.Discrete
    options: dict[str, object] = {"start": low if low.ndim else int(low)} if np.any(low) else {}
    if low.dtype != np.int64:
        options["dtype"] = low.dtype
    if not set(options) <= set(inspect.signature(cls).parameters):
        return None
    return cls(high - low + 1 if low.ndim else int(high) - int(low) + 1, **options)
