"""Quick answers from `tf` and `np` for the modules that build time steps and run drivers.

Those modules spend their time asking `tf.is_tensor`, `tf.nest` and `np.sum` about single arrays.
Their global `tf` or `np` becomes a view of the library that answers such cases itself. Their own
functions stay in place, so a name that a program imported earlier is as fast, and still pickles.
A program gets a view by `import *`, so each replacement takes all that the library's function does.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from types import ModuleType

import numpy as np

from tfspecs._tensorflow import ARRAY_TYPES, classes, tf, unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._module_views import view

_patch = Patch(__name__)

_LEAVES = ARRAY_TYPES | {int, float, bool}
_ZERO, _ONE = np.sum(np.False_), np.sum(np.True_)


@_patch.replace("tf_agents.drivers.py_driver:np")
def _numpy_view(library: ModuleType) -> ModuleType:
    return view(library, sum=_sum)


@_patch.replace("tf_agents.trajectories.time_step:tf", "tf_agents.trajectories.trajectory:tf")
def _tensorflow_view(library: ModuleType) -> ModuleType:
    nest = view(library.nest, flatten=_flatten, map_structure=_map_structure)
    return view(library, is_tensor=_is_tensor, nest=nest)


@unconverted
def _is_tensor(x: object) -> bool:
    cls = type(x)
    return cls not in _LEAVES and (cls is classes.EagerTensor or tf.is_tensor(x))


@unconverted
def _flatten(structure: Nest, expand_composites: bool = False) -> list[object]:
    if type(structure) in _LEAVES:
        return [structure]
    return tf.nest.flatten(structure, expand_composites)


@unconverted
def _map_structure(func: Callable[..., object], *structures: Nest, **options: bool) -> Nest:
    if len(structures) == 1 and not options and type(structures[0]) in _LEAVES:
        return func(structures[0])
    return tf.nest.map_structure(func, *structures, **options)


@unconverted
def _sum(a: Array, *args: object, **kwargs: object) -> Array:
    if type(a) is np.bool_ and not (args or kwargs):
        return _ONE if a else _ZERO
    return np.sum(a, *args, **kwargs)  # type: ignore[call-overload]


@_patch.replace("tf_agents.trajectories.time_step:_as_array")
def _fast_as_array(original: Callable[..., Array]) -> Callable[..., Array]:
    @unconverted
    def _as_array(a: object, t: object = np.float32) -> Array:
        if type(a) in _LEAVES and (t is None or t is np.float32):
            array = np.asarray(a, np.float32)
            if not array.ndim and not math.isnan(array):
                return array
        return original(a, t)

    return _as_array
