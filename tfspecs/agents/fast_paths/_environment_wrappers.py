"""`ActionClipWrapper`, for an action that is one array.

The cost of `TimeLimit` and most other wrappers is in `should_reset` and `TimeStep.is_last`.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tfspecs._types import Nest
from tfspecs.nest import is_nested

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher


def patch(module: ModuleType, patcher: Patcher) -> None:
    bounded_spec = module.array_spec.BoundedArraySpec

    def make(original: Callable[..., Nest]) -> Callable[..., Nest]:
        def step(self: Any, action: Nest) -> Nest:
            if not is_nested(action):
                spec = self._env.action_spec()
                if type(spec) is bounded_spec:
                    return self._env.step(np.clip(action, spec.minimum, spec.maximum))
            return original(self, action)

        return step

    patcher.speed_up(module.ActionClipWrapper, "_step", make)
