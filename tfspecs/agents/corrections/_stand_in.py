"""Running a method of an agent, a policy or a network with some of its attributes replaced."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import unconverted


@unconverted
class StandIn:
    """A `self` for one call: it has these attributes, and the owner's for any other.

    The owner does not change, so other threads and checkpoints see nothing of it. The methods that
    the call reaches through it are bound to the owner itself.
    """

    def __init__(self, owner: object, **attributes: object) -> None:
        vars(self).update(attributes)
        self.__owner = owner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__owner, name)
