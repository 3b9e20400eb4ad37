"""`TFUniformReplayBuffer` gives no item that mixes two steps, or that is not written yet."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING

from tfspecs.agents._checked._whole_items import holding_mutex

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher


def patch(module: ModuleType, patcher: Patcher) -> None:
    for name in ("_add_batch", "_get_next", "_gather_all"):
        patcher.speed_up(module.TFUniformReplayBuffer, name, holding_mutex)
