"""Running one of an agent's methods with some of the agent's attributes replaced."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import unconverted


@unconverted
class StandIn:
    """A `self` for one call: it has these attributes, and the agent's for any other.

    The agent does not change, so other threads and checkpoints see nothing of it. The methods that
    the call reaches through it are bound to the agent itself.
    """

    def __init__(self, agent: object, **attributes: object) -> None:
        vars(self).update(attributes)
        self.__agent = agent

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__agent, name)
