"""`PyEnvironment.should_reset`, which every wrapper calls at every step."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from tfspecs._types import Nest

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher


def patch(module: ModuleType, patcher: Patcher) -> None:
    def make(_: object) -> Callable[..., object]:
        def should_reset(self: object, current_time_step: Nest) -> object:
            is_automatic = getattr(self, "_handle_auto_reset", False)
            if not is_automatic:
                return is_automatic
            is_last = current_time_step.is_last()
            return is_last if type(is_last) is np.bool_ else np.all(is_last)

        return should_reset

    patcher.speed_up(module.PyEnvironment, "should_reset", make)
