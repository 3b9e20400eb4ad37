"""The limit that a program passes to `suite_gym.load`, shown to its Gymnasium wrappers."""

from __future__ import annotations

from typing import Any

from tfspecs.agents._gymnasium._base import import_gymnasium

_Base: Any = import_gymnasium().wrappers.TimeLimit


class AgentStepLimit(_Base):
    """Truncates an episode at the agent's last step, so that the wrappers see it end.

    Under a wrapper that repeats actions it does not, because that would cut the last step short.
    TF-Agents' own `TimeLimit`, outside the wrappers, ends the episode in either case.
    """

    _agent_steps = _own_steps = 0

    def start_episode(self) -> None:
        self._agent_steps = self._own_steps = 0

    def start_agent_step(self) -> None:
        self._agent_steps += 1

    def step(self, action: object) -> tuple[object, ...]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._own_steps += 1
        is_last = 1 < self._own_steps == self._agent_steps == self._max_episode_steps
        return observation, reward, terminated, truncated or is_last, info


def make_with_limit(name: Any, given: int | None, kwargs: dict[str, Any]) -> tuple[Any, int | None]:
    """The environment for an id or a spec, and its limit: the given one, or else its own."""
    make = import_gymnasium().make
    if given is None:
        own = kwargs.get("max_episode_steps")
        env = make(name, **{**kwargs, "max_episode_steps": -1 if own == 0 else own})
        return env, env.spec.max_episode_steps
    env = make(name, **{**kwargs, "max_episode_steps": -1})
    return (AgentStepLimit(env, int(given)) if given > 0 else env), given
