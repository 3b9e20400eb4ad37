"""`TFPyEnvironment` outside a graph, where it needs no op to reach its Python environment.

The replacements have no mark for AutoGraph, so inside a graph it converts the originals as before.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfspecs._tensorflow import ARRAY_TYPES, classes, tf, to_tensor, unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import StockMethods
from tfspecs.nest import flatten
from tfspecs.nest._structure import flatten_with_structure

_patch = Patch(__name__)
_MODULE = "tf_agents.environments.tf_py_environment"
_Method = Callable[..., Nest]


@_patch.replace(f"{_MODULE}:TFPyEnvironment._step", with_owner=True)
def _fast_step(original: _Method, owner: type) -> _Method:
    is_direct = _test_for_direct_calls(owner)

    def step(self: Any, actions: Nest) -> Nest:
        arrays = _action_arrays(self, actions) if is_direct(self) else None
        if arrays is None:
            return original(self, actions)
        structure = flatten_with_structure(self.action_spec())[0]
        if structure.num_leaves != len(arrays):
            return original(self, actions)
        with _alone(self, "step"):
            time_step = self._env.step(structure.pack(arrays))
            self._time_step = time_step
        return _as_tensors(self, time_step)

    return step


@_patch.replace(f"{_MODULE}:TFPyEnvironment._current_time_step", with_owner=True)
def _fast_current_time_step(original: _Method, owner: type) -> _Method:
    is_direct = _test_for_direct_calls(owner)

    def current_time_step(self: Any) -> Nest:
        if not is_direct(self) or self._time_step is None:
            return original(self)
        with sys.modules[_MODULE]._check_not_called_concurrently(self._lock):
            time_step = self._time_step
        return _as_tensors(self, time_step)

    return current_time_step


@_patch.replace(f"{_MODULE}:TFPyEnvironment._reset", with_owner=True)
def _fast_reset(original: _Method, owner: type) -> _Method:
    is_direct = _test_for_direct_calls(owner)

    def reset(self: Any) -> Nest:
        if not is_direct(self):
            return original(self)
        with _alone(self, "reset"):
            self._time_step = self._env.reset()
        return self.current_time_step()

    return reset


def _test_for_direct_calls(base: type) -> Callable[[Any], bool]:
    skipped = StockMethods(base, "_execute", "_time_step_from_numpy_function_outputs")

    @unconverted
    def is_direct(env: Any) -> bool:
        return tf.executing_eagerly() and not env._pool and skipped.are_used_by(env)

    return is_direct


@contextlib.contextmanager
def _alone(env: Any, scope: str) -> Iterator[None]:
    # The scope is part of the tag of any summary that the Python environment writes.
    with tf.name_scope(scope), sys.modules[_MODULE]._check_not_called_concurrently(env._lock):
        yield


def _is_numeric_array(leaf: Any) -> bool:
    return type(leaf) in ARRAY_TYPES and leaf.dtype.kind in "biuf" and leaf.dtype.isnative


@unconverted
def _action_arrays(env: Any, actions: Nest) -> list[Array] | None:
    """A new array for each leaf, or None if the original must convert or refuse one of them."""
    arrays = []
    for leaf in flatten(actions):
        if type(leaf) is not classes.EagerTensor and not _is_numeric_array(leaf):
            return None
        arrays.append(np.array(leaf, order="C"))
    if env._check_dims and any(array.shape[:1] != (env.batch_size,) for array in arrays):
        return None
    return arrays


@unconverted
def _as_tensors(env: Any, time_step: Nest) -> Nest:
    structure = flatten_with_structure(env.time_step_spec())[0]
    leaves = flatten(time_step)
    if len(leaves) == structure.num_leaves and all(map(_is_numeric_array, leaves)):
        return structure.pack(list(map(to_tensor, leaves)))
    return env._time_step_from_numpy_function_outputs(tf.numpy_function(lambda: leaves, [], []))
