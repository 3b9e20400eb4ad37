"""The work that Python environments and their wrappers do at every step.

The cost of `TimeLimit` and most other wrappers is in `should_reset` and `TimeStep.is_last`. The
rest of `BatchedPyEnvironment`'s is in `nest_utils`. Its threads stay, because environments may wait
for each other.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.nest import is_nested
from tfspecs.nest._structure import are_alike, flatten_with_structure

_patch = Patch(__name__)
_Method = Callable[..., Nest]


@_patch.replace("tf_agents.environments.py_environment:PyEnvironment.should_reset")
def _should_reset(_: _Method) -> _Method:
    def should_reset(self: object, current_time_step: Nest) -> object:
        is_automatic = getattr(self, "_handle_auto_reset", False)
        if not is_automatic:
            return is_automatic
        is_last = current_time_step.is_last()
        return is_last if type(is_last) is np.bool_ else np.all(is_last)

    return should_reset


@_patch.replace("tf_agents.environments.batched_py_environment:unstack_actions")
def _unstack_actions(original: _Method) -> _Method:
    def unstack_actions(batched_actions: Nest) -> list[Nest]:
        structure, leaves = flatten_with_structure(batched_actions)
        if set(map(type, leaves)) != {np.ndarray}:
            return original(batched_actions)
        return list(map(structure.pack, zip(*leaves)))

    return unstack_actions


@_patch.replace("tf_agents.environments.wrappers:ActionClipWrapper._step", with_owner=True)
def _clip_one_array(original: _Method, owner: type) -> _Method:
    bounded_spec = sys.modules[owner.__module__].array_spec.BoundedArraySpec

    def step(self: Any, action: Nest) -> Nest:
        if not is_nested(action):
            spec = self._env.action_spec()
            if type(spec) is bounded_spec:
                return self._env.step(np.clip(action, spec.minimum, spec.maximum))
        return original(self, action)

    return step


@_patch.replace(
    "tf_agents.environments.gym_wrapper:GymWrapper._to_obs_space_dtype", with_owner=True
)
def _cast_observation(original: _Method, owner: type) -> _Method:
    array_spec = sys.modules[owner.__module__].specs.ArraySpec

    def cast(self: Any, observation: Nest) -> Nest:
        spec, leaf_specs = self._observation_spec, self._flat_obs_spec
        if isinstance(spec, array_spec) and leaf_specs:
            return np.asarray(observation, leaf_specs[0].dtype)
        structure = flatten_with_structure(spec)[0]
        try:
            given, leaves = flatten_with_structure(observation)
        except (TypeError, ValueError):
            return original(self, observation)
        if not are_alike(structure, given) or len(leaves) != len(leaf_specs):
            return original(self, observation)  # A leaf may be given as a list.
        return structure.pack([np.asarray(x, s.dtype) for x, s in zip(leaves, leaf_specs)])

    return cast
