"""The limit that a program passes to `suite_gym.load`, placed inside its Gymnasium wrappers."""

from __future__ import annotations

from typing import Any

from tfspecs.agents._gymnasium_base import import_gymnasium

_Base: Any = import_gymnasium().wrappers.TimeLimit


class AgentStepLimit(_Base):
    """Truncates an episode at the agent's last step, so that the wrappers see it end.

    A wrapper may take several steps for one of the agent's, so `SuiteEnvironment` counts them.
    """

    agent_steps = 0

    def step(self, action: object) -> tuple[object, ...]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        is_last = self.agent_steps >= self._max_episode_steps
        return observation, reward, terminated, truncated or is_last, info
