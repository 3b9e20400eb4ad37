"""gym's wrappers cannot take a Gymnasium environment, which many ids now give."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from tfspecs.agents._patching import Patch


def is_gyms(wrapper: object) -> bool | None:
    """Whether a wrapper is written for gym. For a function that is not known."""
    while isinstance(wrapper, functools.partial):
        wrapper = wrapper.func
    if not isinstance(wrapper, type):
        return None
    gymnasium = sys.modules.get("gymnasium")
    return not (gymnasium and issubclass(wrapper, gymnasium.Env))


def _wrapped(wrapper: Callable[[Any], object], env: Any) -> object:
    """`wrapper(env)`, where a Gymnasium environment gets gym's interface if that is wanted."""
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium is None:
        return wrapper(env)
    if not isinstance(env, gymnasium.Env):
        if is_gyms(wrapper) is False:
            raise ValueError(
                f"{wrapper} is a gymnasium.Wrapper, and {env} is gym's. In gym_env_wrappers,"
                " Gymnasium's wrappers need one of its environments, and must come before gym's."
            )
        return wrapper(env)
    from tfspecs.agents._gymnasium._as_gym import AsGym

    if (for_gym := is_gyms(wrapper)) is not None:
        return wrapper(AsGym(env) if for_gym else env)
    # Only a call shows what a function is written for.
    try:
        result = wrapper(env)
    except Exception as error:
        try:
            return wrapper(AsGym(env))
        except Exception as error_with_gym:
            raise error from error_with_gym
    return result if isinstance(result, gymnasium.Env) else wrapper(AsGym(env))


_patch = Patch(__name__, "gym_wrappers")
_patch.edit(
    "tf_agents.environments.suite_gym",
    r"= wrapper\(gym_env\)",
    "= {helper}(wrapper, gym_env)",
    _wrapped,
)
