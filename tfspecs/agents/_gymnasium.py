"""A TF-Agents environment over a Gymnasium one."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._space_values import SpaceValues
from tfspecs.agents._upstream import upstream
from tfspecs.nest._interface import shorten

_Base: Any = upstream("environments.py_environment").PyEnvironment
_time_steps = upstream("trajectories.time_step")

_LARGEST_REWARD = float(np.finfo(np.float32).max)


@unconverted
class GymnasiumEnvironment(_Base):
    """A `PyEnvironment` over any Gymnasium environment whose spaces have specs.

    A terminated episode ends with discount 0, and a truncated one keeps `discount`. A step
    after the end of an episode resets the environment. A public attribute that this class
    lacks is looked up in the Gymnasium environment and its wrappers.

    Args:
        env: a `gymnasium.Env`, or an id for `gymnasium.make`.
        discount: the discount of every step that does not terminate.
        seed: seeds the first reset; later resets continue its random stream.

    >>> env = GymnasiumEnvironment("CartPole-v1", seed=0)
    >>> env.reset().observation.shape
    (4,)
    >>> float(env.step(1).reward)
    1.0
    """

    def __init__(self, env: Any, discount: float = 1.0, *, seed: int | None = None) -> None:
        super().__init__(handle_auto_reset=True)
        gymnasium = _imports.require("gymnasium", "Install it: pip install gymnasium")
        self._env = gymnasium.make(env) if isinstance(env, str) else env
        if not isinstance(self._env, gymnasium.Env):
            raise TypeError(f"expected a gymnasium.Env or its id, not {type(env).__name__}")
        spaces = gymnasium.spaces
        self._observations = SpaceValues("observation", self._env.observation_space, spaces)
        self._actions = SpaceValues("action", self._env.action_space, spaces)
        self._discount = discount
        self._info: dict[str, object] = {}
        self.seed(seed)

    @property
    def gym(self) -> Any:
        """The Gymnasium environment."""
        return self._env

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._env.get_wrapper_attr(name)

    def observation_spec(self) -> Nest:
        return self._observations.specs

    def action_spec(self) -> Nest:
        return self._actions.specs

    def seed(self, seed: int | None) -> None:
        """Seeds the next reset, and the action space."""
        self._seed = None if seed is None else int(seed)
        if seed is not None:
            self._env.action_space.seed(self._seed)

    def get_info(self) -> dict[str, object]:
        """The `info` of the last step or reset, with copies of its containers and arrays."""
        return _snapshot(self._info)

    def render(self, mode: str = "rgb_array") -> object:
        """Renders in the mode that the Gymnasium environment was made with."""
        return _snapshot(self._env.render())

    def close(self) -> None:
        self._env.close()

    def should_reset(self, current_time_step: Nest) -> bool:
        return int(current_time_step.step_type) == int(_time_steps.StepType.LAST)

    def _reset(self) -> Nest:
        observation, self._info = self._env.reset(seed=self._seed)
        self._seed = None
        return self._time_step(_time_steps.StepType.FIRST, 0.0, 1.0, observation)

    def _step(self, action: Nest) -> Nest:
        action = self._actions.for_environment(action)
        observation, reward, terminated, truncated, self._info = self._env.step(action)
        step_type = (
            _time_steps.StepType.LAST if terminated or truncated else _time_steps.StepType.MID
        )
        return self._time_step(
            step_type, reward, 0.0 if terminated else self._discount, observation
        )

    def _time_step(
        self, step_type: Array, reward: object, discount: float, observation: Nest
    ) -> Nest:
        return _time_steps.TimeStep(
            step_type.copy(),
            _as_reward(reward),
            np.array(discount, np.float32),
            self._observations.for_agent(observation),
        )


def _as_reward(reward: object) -> Array:
    try:
        number = float(reward if type(reward) is float else np.asarray(reward).item())
    except (TypeError, ValueError, OverflowError):
        number = None
    if number is None or _LARGEST_REWARD < abs(number) < math.inf:
        shown = shorten(repr(reward), 60)
        raise ValueError(f"The reward must be one number that float32 can hold, and is {shown}")
    return np.array(number, np.float32)


def _snapshot(value: Any) -> Any:
    """Copies what an environment may refill at its next step. Other objects are shared."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, dict):
        copied = copy.copy(value)
        for key, entry in value.items():
            copied[key] = _snapshot(entry)
        return copied
    if type(value) in (list, tuple):
        return type(value)(map(_snapshot, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_snapshot, value))
    return value
