"""`GymWrapper`'s cast of each observation to the dtypes of its spec."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tfspecs._types import Nest
from tfspecs.nest._structure import are_alike, flatten_with_structure

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher


def patch(module: ModuleType, patcher: Patcher) -> None:
    array_spec = module.specs.ArraySpec

    def make(original: Callable[..., Nest]) -> Callable[..., Nest]:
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

    patcher.speed_up(module.GymWrapper, "_to_obs_space_dtype", make)
