"""TF-Agents' `GymWrapper`, for a Gymnasium environment under gym's wrappers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._types import Nest
from tfspecs.agents._upstream import upstream

_Base: Any = upstream("environments.gym_wrapper").GymWrapper


class GymEnvironment(_Base):
    """Keeps the discount where an episode is truncated, as `GymnasiumEnvironment` does."""

    def _step(self, action: Nest) -> Nest:
        time_step = super()._step(action)
        if self._done and isinstance(self._info, dict) and self._info.get("TimeLimit.truncated"):
            return time_step._replace(discount=np.full_like(time_step.discount, self._discount))
        return time_step
