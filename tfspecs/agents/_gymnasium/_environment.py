"""A TF-Agents environment over a Gymnasium one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._gymnasium._base import GymnasiumBase, import_gymnasium, made, snapshot
from tfspecs.agents._gymnasium._info import InfoKeys, joined
from tfspecs.agents._gymnasium._rewards import as_reward, reward_shape
from tfspecs.agents._gymnasium._space_values import SpaceValues
from tfspecs.agents._upstream import upstream

_time_steps = upstream("trajectories.time_step")


@unconverted
class GymnasiumEnvironment(GymnasiumBase):
    """A `PyEnvironment` over any Gymnasium environment whose spaces have specs.

    A terminated episode ends with discount 0, and a truncated one keeps `discount`. A step
    after the end of an episode resets the environment. A public attribute that this class
    lacks is looked up in the Gymnasium environment and its wrappers. If that has a
    `reward_space`, the reward has its shape.

    Args:
        env: a `gymnasium.Env`, or an id for `gymnasium.make`.
        discount: the discount of every step that does not terminate.
        seed: seeds the first reset; later resets continue its random stream.
        info_keys: keys of `info`. The observation becomes a dict of these and "observation".
            One extra reset finds their specs, unless this maps each key to its space or spec.
        **make_kwargs: go to `gymnasium.make`.

    >>> env = GymnasiumEnvironment("CartPole-v1", seed=0, max_episode_steps=100)
    >>> env.reset().observation.shape
    (4,)
    >>> float(env.step(1).reward)
    1.0
    """

    def __init__(
        self,
        env: Any,
        discount: float = 1.0,
        *,
        seed: int | None = None,
        info_keys: Iterable[str] | None = None,
        **make_kwargs: object,
    ) -> None:
        gymnasium = import_gymnasium()
        env = made(env, gymnasium.make, make_kwargs)
        if not isinstance(env, gymnasium.Env):
            is_vector = isinstance(env, gymnasium.vector.VectorEnv)
            hint = ": use GymnasiumVectorEnvironment" if is_vector else ""
            raise TypeError(f"expected a gymnasium.Env or its id, not {type(env).__name__}{hint}")
        super().__init__(env, discount, handle_auto_reset=True)
        self._observations = SpaceValues("observation", env.observation_space)
        self._actions = SpaceValues("action", env.action_space)
        self._reward_shape = reward_shape(env)
        self.seed(seed)
        if info_keys:
            self._info_keys = InfoKeys(info_keys, lambda: env.reset(seed=self._seed)[1])

    def seed(self, seed: int | None) -> None:
        """Seeds the next reset, and the action space."""
        self._seed = None if seed is None else int(seed)
        if seed is not None:
            self._env.action_space.seed(self._seed)

    def render(self, mode: str = "rgb_array") -> object:
        """Renders in the mode that the Gymnasium environment was made with."""
        return snapshot(self._env.render())

    def should_reset(self, current_time_step: Nest) -> bool:
        return int(current_time_step.step_type) == int(_time_steps.StepType.LAST)

    def _forwarded(self, name: str) -> object:
        return self._env.get_wrapper_attr(name)

    def _reset(self) -> Nest:
        observation, self._info = self._env.reset(seed=self._seed)
        self._seed = self._current_time_step = None
        reward = np.zeros(self._reward_shape, np.float32)
        return self._time_step(_time_steps.StepType.FIRST, reward, 1.0, observation)

    def _step(self, action: Nest) -> Nest:
        action = self._actions.for_environment(action)
        observation, reward, terminated, truncated, self._info = self._step_gymnasium(action)
        # If the result is refused, the episode has moved on unseen, so the next step must reset.
        self._current_time_step = None
        step_type = (
            _time_steps.StepType.LAST if terminated or truncated else _time_steps.StepType.MID
        )
        reward = as_reward(reward, self._reward_shape)
        return self._time_step(
            step_type, reward, 0.0 if terminated else self._discount, observation
        )

    def _step_gymnasium(self, action: object) -> tuple[Any, ...]:
        return self._env.step(action)

    def _time_step(
        self, step_type: Array, reward: Array, discount: float, observation: Nest
    ) -> Nest:
        observation = self._observations.for_agent(observation)
        if self._info_keys is not None:
            observation = joined(observation, self._info_keys.of(self._info))
        return _time_steps.TimeStep(
            step_type.copy(), reward, np.array(discount, np.float32), observation
        )
