"""`BatchedPyEnvironment`'s split of a batch of actions.

The rest of its work is in `nest_utils`, which `install` replaces. Its threads stay, because
environments may wait for each other.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from tfspecs._types import Nest
from tfspecs.nest._structure import flatten_with_structure

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher


def patch(module: ModuleType, patcher: Patcher) -> None:
    def make(original: Callable[[Nest], list[Nest]]) -> Callable[[Nest], list[Nest]]:
        def unstack_actions(batched_actions: Nest) -> list[Nest]:
            structure, leaves = flatten_with_structure(batched_actions)
            if set(map(type, leaves)) != {np.ndarray}:
                return original(batched_actions)
            return list(map(structure.pack, zip(*leaves)))

        return unstack_actions

    patcher.speed_up(module, "unstack_actions", make)
