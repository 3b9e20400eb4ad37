"""The module `suite_gymnasium` of TF-Agents' master, for the releases that lack it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gin

from tfspecs.agents._gymnasium._suite_environment import SuiteEnvironment
from tfspecs.agents._gymnasium._time_limit import make_with_limit
from tfspecs.agents._upstream import upstream

_TimeLimit = upstream("environments.wrappers").TimeLimit
_NAME = "tf_agents.environments.suite_gymnasium"


@gin.configurable(module=_NAME)
def load(
    environment_name: str,
    discount: float = 1.0,
    max_episode_steps: int | None = None,
    gym_env_wrappers: Sequence[Callable[..., Any]] = (),
    env_wrappers: Sequence[Callable[..., Any]] = (),
    gym_kwargs: Mapping[str, Any] | None = None,
    render_kwargs: Mapping[str, Any] | None = None,
) -> Any:
    """Makes one of Gymnasium's environments, with both sets of keywords, and wraps it."""
    options = {**(gym_kwargs or {}), **(render_kwargs or {})}
    env, limit = make_with_limit(environment_name, max_episode_steps, options)
    return wrap_env(env, discount, limit, gym_env_wrappers, env_wrappers=env_wrappers)


@gin.configurable(module=_NAME)
def wrap_env(
    gym_env: Any,
    discount: float = 1.0,
    max_episode_steps: int | None = None,
    gym_env_wrappers: Sequence[Callable[..., Any]] = (),
    time_limit_wrapper: Callable[..., Any] = _TimeLimit,
    env_wrappers: Sequence[Callable[..., Any]] = (),
    auto_reset: bool = True,
) -> Any:
    """A `PyEnvironment` over a Gymnasium environment, with the arguments of `suite_gym`."""
    for wrap in gym_env_wrappers:
        gym_env = wrap(gym_env)
    env = SuiteEnvironment(gym_env, discount, None, auto_reset, None)
    wrapped = time_limit_wrapper(env, max_episode_steps) if (max_episode_steps or 0) > 0 else env
    for wrap in env_wrappers:
        wrapped = wrap(wrapped)
    return wrapped
