"""Gymnasium's spaces, and Gym's, which have the same names."""

from __future__ import annotations

import functools
import inspect
import string
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._types import Array, Nest, Shape, Spec
from tfspecs.convert._registry import library_name
from tfspecs.convert._rows import Rows
from tfspecs.convert._space_spec import SpaceSpec
from tfspecs.convert._writing import dense_shape, to_library_containers
from tfspecs.nest import flatten
from tfspecs.specs import BoundedArraySpec
from tfspecs.specs._any_spec import bounds_of, text_limits
from tfspecs.specs._array_spec import TextArraySpec, TextLimits
from tfspecs.specs._describe import describe
from tfspecs.specs._dtypes import as_dtype

#: The limits of the `Text` space for a string spec that has none.
_ANY_TEXT = TextLimits(0, 1024, string.printable)
#: The two nodes that an edge of a `Graph` joins.
EDGE_LINK = BoundedArraySpec([2], np.int32, 0, np.iinfo(np.int32).max)
_GRAPH_FIELDS = ("nodes", "edges", "edge_links")


def _spaces(package: str) -> ModuleType:
    return _imports.require(f"{package}.spaces", f"Install it: pip install {package}")


def is_a(space: object, *names: str) -> bool:
    """Whether it is of a class of Gymnasium or Gym that has one of these names."""
    bases = map(library_name, type(space).__mro__)
    return any(package in ("gymnasium", "gym") and name in names for package, name in bases)


def read(space: Any, package: str) -> object:
    """An array spec, or `Rows` or a container of the spaces inside `space`."""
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
    if is_a(space, "Sequence"):
        return Rows(space.feature_space)
    if is_a(space, "Graph"):
        edges = ((), ()) if space.edge_space is None else (Rows(space.edge_space), Rows(EDGE_LINK))
        return spaces.graph.GraphInstance(Rows(space.node_space), *edges)
    name = type(space).__name__
    raise TypeError(
        f"a {name} space has no equivalent spec. Give it one with tfspecs.register_space({name},"
        " spec, encode, decode): spec(space) gives its specs, encode(value, space) a value's"
        " arrays, and decode(arrays, space) the value again"
    )


def write(specs: Nest, package: str) -> object:
    """The space for a nest of any library's specs."""
    spaces = _spaces(package)
    return _write(spaces, specs, _leaf_space)


def _write(
    spaces: ModuleType, specs: Nest, make_leaf: Callable[[ModuleType, Spec], object]
) -> object:
    return to_library_containers(
        specs,
        functools.partial(make_leaf, spaces),
        # Only a list of pairs keeps its order in every version. Some sort even an OrderedDict.
        lambda entries: spaces.Dict(list(entries.items())),
        lambda items: spaces.Tuple(tuple(items)),
        functools.partial(_graph, spaces) if make_leaf is _leaf_space else None,
    )


def _has_rows(spec: Spec) -> bool:
    """Whether its first dim, and no other, is None."""
    shape = describe(spec).shape or ()
    return shape[:1] == (None,) and None not in shape[1:]


def _graph(spaces: ModuleType, specs: Nest) -> object:
    """The `Graph` that these specs are read from, or None if there is none."""
    is_instance = type(specs).__name__ == "GraphInstance" and hasattr(spaces, "Graph")
    if not is_instance or getattr(specs, "_fields", None) != _GRAPH_FIELDS:
        return None
    edges, links = flatten(specs.edges), [describe(x).shape for x in flatten(specs.edge_links)]
    if links != ([(None, 2)] if edges else []) or not all(map(_has_rows, flatten(specs))):
        return None
    edge_space = _write(spaces, specs.edges, _row_space) if edges else None
    return spaces.Graph(_write(spaces, specs.nodes, _row_space), edge_space)


def _leaf_space(spaces: ModuleType, spec: Spec) -> object:
    if not (hasattr(spaces, "Sequence") and _has_rows(spec)):
        return _fixed_space(spaces, spec, dense_shape(spec, "a space"))
    can_stack = "stack" in inspect.signature(spaces.Sequence).parameters
    return spaces.Sequence(_row_space(spaces, spec), **({"stack": True} if can_stack else {}))


def _row_space(spaces: ModuleType, spec: Spec) -> object:
    return _fixed_space(spaces, spec, dense_shape(spec, "a space", allow_unknown=True)[1:])


def _fixed_space(spaces: ModuleType, spec: Spec, shape: Shape) -> object:
    dtype, bounds = as_dtype(spec.dtype), bounds_of(spec)
    if dtype.is_string and not shape and hasattr(spaces, "Text"):
        shortest, longest, characters = text_limits(spec) or _ANY_TEXT
        return spaces.Text(longest, min_length=shortest, charset=characters)
    if not dtype.is_real or dtype.numpy.kind not in "biuf":
        raise TypeError(f"no space holds {dtype.name} of shape {list(shape)}")
    widest = (-np.inf, np.inf) if dtype.is_floating else dtype.limits
    sizes = [size for size in shape if size is not None]
    low, high = (np.full([1, *sizes], bound, dtype.numpy)[0, ...] for bound in bounds or widest)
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
