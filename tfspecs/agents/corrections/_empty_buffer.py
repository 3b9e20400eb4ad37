"""Sampling an empty `PyUniformReplayBuffer` is an error. TF-Agents gives uninitialized memory."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tfspecs._types import Nest
from tfspecs.agents._checked._buffer_items import EMPTY_BUFFER

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher

_Method = Callable[..., Nest]


def patch(module: ModuleType, patcher: Patcher) -> None:
    def make_get_next(original: _Method) -> _Method:
        def get_next(self: Any, *args: object, **kwargs: object) -> Nest:
            if self._np_state.size <= 0:
                raise ValueError(EMPTY_BUFFER)
            return original(self, *args, **kwargs)

        return get_next

    patcher.speed_up(module.PyUniformReplayBuffer, "_get_next", make_get_next)
