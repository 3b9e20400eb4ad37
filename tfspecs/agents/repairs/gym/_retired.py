"""What each id that gym or ale-py has retired is today."""

from __future__ import annotations

import re
from typing import Any, NamedTuple


class Successor(NamedTuple):
    """Today's id, the arguments that give it the old meaning, and what differs all the same."""

    id: str
    difference: str = ""
    kwargs: Any = ()
    max_episode_steps: int | None = None


_LAKE = "it has gym's later corrections to the rewards"
_LIDAR = "its lidar gives the nearest hit, not the farthest"
#: The ids that gym itself has a later version of.
IN_GYM = {
    "BipedalWalker-v2": Successor("BipedalWalker-v3", _LIDAR),
    "BipedalWalkerHardcore-v2": Successor("BipedalWalkerHardcore-v3", _LIDAR),
    "Blackjack-v0": Successor("Blackjack-v1", kwargs={"sab": False}),
    "CarRacing-v0": Successor("CarRacing-v1", "a lap can end before every tile is visited"),
    "FrozenLake-v0": Successor("FrozenLake-v1", _LAKE),
    "FrozenLake8x8-v0": Successor("FrozenLake8x8-v1", _LAKE),
    "Pendulum-v0": Successor("Pendulum-v1", "it limits the speed before it moves, not after"),
    "Taxi-v2": Successor("Taxi-v3", "the walls of its map were corrected"),
}
_ROBOT = re.compile(
    r"(Ant|HalfCheetah|Hopper|Humanoid(?:Standup)?|Inverted(?:Double)?Pendulum|Pusher|Reacher"
    r"|Swimmer|Walker2d)-v[123]"
)
_GAME = re.compile(r"(ALE/)?([A-Za-z0-9]+?)(-ram)?(Deterministic|NoFrameskip)?-v([045])")


def robot(name: str) -> Successor | None:
    """The successor in Gymnasium of an id that needed mujoco-py."""
    match = _ROBOT.fullmatch(name)
    if not match:
        return None
    if match[1] == "Pusher":
        raise ImportError(
            f"{name} needs mujoco-py, since its model does not work in today's MuJoCo. Write"
            " Pusher-v5, whose object is heavier and whose reward is for the state after the step."
        )
    difference = "today's MuJoCo simulates it, so trajectories and returns differ somewhat"
    if match[1] == "Humanoid":
        difference += ", and contacts cost nothing"
    return Successor(
        f"{match[1]}-v4", difference, {"use_contact_forces": True} if match[1] == "Ant" else {}
    )


def game_name(name: str) -> str | None:
    """The game, if the id has the form of Atari's."""
    match = _GAME.fullmatch(name)
    return match[2] if match else None


def game(name: str) -> Successor | None:
    """The successor in Gymnasium of an Atari id, with the limits that gym gave it."""
    match = _GAME.fullmatch(name)
    if not match:
        return None
    namespace, title, ram, mode, version = match.groups()
    kwargs: dict[str, object] = {"obs_type": "ram"} if ram else {}
    if namespace:
        return None if mode else Successor(f"ALE/{title}-v{version}", "", kwargs, 27_000)
    skip = 3 if title == "SpaceInvaders" else 4  # With 4, its lasers would be invisible.
    if mode == "NoFrameskip":
        return Successor(f"{title}{mode}-v{version}", "", kwargs, skip * 100_000)
    if mode:
        kwargs["frameskip"] = skip
    return Successor(
        f"{title}-v{version}", "", kwargs, 100_000 if mode or version == "4" else 10_000
    )
