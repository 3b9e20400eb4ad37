"""A Gymnasium environment with the interface of gym 0.23."""

from __future__ import annotations

import collections
from typing import Any

import gym
import gymnasium

from tfspecs.agents._gymnasium._rendering import render

_Base: Any = gym.Env


class AsGym(_Base):
    """A `gym.Env` over a Gymnasium environment, from which it reads any attribute that it lacks."""

    def __init__(self, env: Any) -> None:
        self._env, self._seed = env, None
        self.observation_space = _gym_space(env.observation_space)
        self.action_space = _gym_space(env.action_space)
        self.metadata = dict(env.metadata)
        self.metadata["render.modes"] = env.metadata.get("render_modes", [])
        self.metadata["video.frames_per_second"] = env.metadata.get("render_fps", 30)
        if spec := env.spec:
            self.spec = gym.envs.registration.EnvSpec(
                spec.id,
                reward_threshold=spec.reward_threshold,
                max_episode_steps=spec.max_episode_steps,
            )

    def __getattr__(self, name: str) -> object:
        if name == "_env" or name.startswith("__"):
            raise AttributeError(name)
        return self._env.get_wrapper_attr(name)

    def seed(self, seed: Any = None) -> list[int]:
        """Seeds the next reset."""
        self.np_random, self._seed = gym.utils.seeding.np_random(
            seed if seed is None else int(seed)
        )
        return [self._seed]  # type: ignore[list-item]

    def reset(self, *, seed: Any = None, return_info: bool = False, options: Any = None) -> object:
        if seed is not None:
            self.seed(seed)
        observation, info = self._env.reset(seed=self._seed, options=options)
        self._seed = None
        return (observation, info) if return_info else observation

    def step(self, action: Any) -> tuple[object, ...]:
        if isinstance(self.action_space, gym.spaces.Discrete) and hasattr(action, "item"):
            action = action.item()
        observation, reward, terminated, truncated, info = self._env.step(action)
        if truncated:
            info = {**info, "TimeLimit.truncated": not terminated}
        if "lives" in info and hasattr(self._env.unwrapped, "ale"):
            info = {**info, "ale.lives": info["lives"]}  # Its name up to gym 0.19.
        return observation, reward, bool(terminated or truncated), info

    def render(self, mode: str = "human", **options: object) -> object:
        return render(self._env, mode, options)

    def close(self) -> None:
        self._env.close()


def _gym_space(space: Any) -> object:
    new, old = gymnasium.spaces, gym.spaces
    if isinstance(space, new.Box):
        return old.Box(space.low, space.high, space.shape, space.dtype)
    if isinstance(space, new.Discrete) and not space.start:
        return old.Discrete(int(space.n))
    if isinstance(space, new.MultiDiscrete) and not space.start.any():
        return old.MultiDiscrete(space.nvec, space.dtype)
    if isinstance(space, new.MultiBinary):
        return old.MultiBinary(space.n)
    if isinstance(space, new.Tuple):
        return old.Tuple(tuple(map(_gym_space, space.spaces)))
    if isinstance(space, new.Dict):
        return old.Dict(collections.OrderedDict((k, _gym_space(v)) for k, v in space.items()))
    raise ValueError(
        f"TF-Agents cannot take {space} through gym. Give this environment to suite_gym, with only"
        " Gymnasium's wrappers."
    )
