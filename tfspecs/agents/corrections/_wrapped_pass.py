"""A single pass over a `TFUniformReplayBuffer` keeps environments apart after it has wrapped."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

from tfspecs.agents._checked._single_pass import for_single_pass

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher


def patch(module: ModuleType, patcher: Patcher) -> None:
    def make(original: Callable[..., object]) -> Callable[..., object]:
        return lambda self, *args, **kwargs: original(for_single_pass(self), *args, **kwargs)

    patcher.speed_up(module.TFUniformReplayBuffer, "_single_deterministic_pass_dataset", make)
