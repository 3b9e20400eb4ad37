"""Beside today's NumPy, gym's environments and spaces cannot be copied or unpickled once seeded."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch

_patch = Patch(__name__, "gym_seeding", when=lambda: has("gym==0.23.*") and has("numpy>=1.24"))


@_patch.replace("gym.utils.seeding:RandomNumberGenerator.__reduce__")
def _reduce(original: object) -> Callable[..., object]:
    def reduce(self: Any) -> tuple[object, ...]:
        return type(self), (self.bit_generator,)

    return reduce
