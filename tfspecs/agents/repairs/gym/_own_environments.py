"""A program registers its own environment, and reaches into it, as it did before gym 0.20."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch

_patch = Patch(__name__, "gym_own_environments", when=lambda: has("gym>=0.22,<0.24"))
_LIMIT_TAG = "wrapper_config.TimeLimit.max_episode_steps"


@_patch.replace("gym.envs.registration:EnvRegistry.register")
def _taking_old_limits(original: Callable[..., None]) -> Callable[..., None]:
    def register(self: object, id: str, **kwargs: Any) -> None:
        tagged, named = (kwargs.pop("tags", None) or {}), kwargs.pop("timestep_limit", None)
        limit = named or tagged.get(_LIMIT_TAG)
        if limit and not kwargs.get("max_episode_steps"):
            kwargs["max_episode_steps"] = limit
        original(self, id, **kwargs)

    return register


@_patch.add("gym.wrappers.order_enforcing:OrderEnforcing.__getattr__")
def _passing_private_names(wrapper: type) -> Callable[[Any, str], object]:
    """`gym.make` now puts this around an environment that it used to return as it was."""

    def get(self: Any, name: str) -> object:
        if name.startswith("__") or "env" not in vars(self):
            raise AttributeError(name)
        return getattr(self.env, name)

    return get
