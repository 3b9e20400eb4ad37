"""gym has retired ids that programs use, and Atari's and MuJoCo's have moved to Gymnasium."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections.abc import Callable
from typing import Any

from tfspecs import _imports
from tfspecs.agents._packages._simulators import missing
from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch
from tfspecs.agents.repairs.gym import _retired
from tfspecs.agents.repairs.gym._retired import Successor

_patch = Patch(__name__, "gym_ids", when=lambda: has("gym>=0.22,<0.24"))
#: The extra and the module that the environments under each of these names need.
_SIMULATORS = {"envs.box2d": ("box2d", "Box2D"), "envs.mujoco": ("mujoco", "mujoco")}


@_patch.replace("gym.envs.registration:EnvRegistry.spec")
def _spec(original: Callable[..., Any]) -> Callable[..., Any]:
    def spec(self: Any, path: str) -> Any:
        return _substitute(self.env_specs, path) or original(self, path)

    return spec


@_patch.replace("gym.envs.registration:EnvRegistry.make")
def _make(original: Callable[..., Any]) -> Callable[..., Any]:
    def make(self: Any, path: str, **kwargs: object) -> Any:
        spec = _substitute(self.env_specs, path)
        return spec.make(**kwargs) if spec else original(self, path, **kwargs)

    return make


@dataclasses.dataclass
class FromGymnasium:
    """The entry point of a spec of gym's that stands for one of Gymnasium's."""

    id: str

    def __call__(self, **kwargs: object) -> object:
        import gymnasium

        from tfspecs.agents._gymnasium._as_gym import AsGym

        # gym adds its own wrappers for the order of calls and for the limit.
        spec = dataclasses.replace(gymnasium.spec(self.id), order_enforce=False)
        return AsGym(gymnasium.make(spec, -1, disable_env_checker=True, **kwargs))


def _substitute(registered: Any, path: str) -> Any:
    """A spec for an id that gym cannot serve, if there is one. A program's own ids come first."""
    module, _, name = path.rpartition(":")
    if module not in ("", "ale_py") and not _imports.optional(module):
        return None
    if name in registered:
        entry_point = str(registered[name].entry_point)
        if entry_point.startswith("gym.envs.box2d"):
            _require_simulator(name, entry_point)
        if not entry_point.startswith("gym.envs.mujoco") or _imports.optional("mujoco_py"):
            return None
    if successor := _retired.IN_GYM.get(name):
        spec = registered[successor.id]
        _require_simulator(name, str(spec.entry_point))
        return _renamed(name, successor, spec, spec.entry_point)
    return _from_gymnasium(name)


def _from_gymnasium(name: str) -> Any:
    """Only for Gymnasium's own environments and ale-py's: `suite_gym` takes any other."""
    from gym.envs.__relocated__ import internal_env_relocation_map as moved

    is_game = name.startswith("ALE/") or "ale-py" in moved.get(_retired.game_name(name), ())
    if is_game and not _imports.optional("ale_py"):
        raise missing("atari", "ale_py", name)
    gymnasium = _imports.optional("gymnasium")
    specs = gymnasium.registry if gymnasium else {}
    game = _retired.game(name)
    if game and game.id in specs and _package(specs[game.id]) == "ale_py":
        successor = game
    else:
        successor = _retired.robot(name) or Successor(name)
    spec = specs.get(successor.id)
    if spec is None or _package(spec) not in ("ale_py", "gymnasium"):
        return None
    _require_simulator(name, str(spec.entry_point))
    substitute = _renamed(name, successor, spec, FromGymnasium(spec.id))
    if "max_num_frames_per_episode" in spec.kwargs and not spec.namespace:
        substitute.kwargs["max_num_frames_per_episode"] = None  # The old ids counted steps.
    return substitute


def _package(spec: Any) -> str:
    entry_point = spec.entry_point
    module = entry_point if isinstance(entry_point, str) else getattr(entry_point, "__module__", "")
    return module.partition(":")[0].partition(".")[0]


def _require_simulator(name: str, entry_point: str) -> None:
    for package, (extra, module) in _SIMULATORS.items():
        if package in entry_point and not _imports.optional(module):
            raise missing(extra, module, name)


def _renamed(name: str, successor: Successor, spec: Any, entry_point: object) -> Any:
    from gym.envs.registration import EnvSpec

    if successor.difference:
        _say(name, successor.id, successor.difference)
    return EnvSpec(
        name,
        entry_point,
        reward_threshold=spec.reward_threshold,
        nondeterministic=spec.nondeterministic,
        max_episode_steps=successor.max_episode_steps or spec.max_episode_steps,
        kwargs={**spec.kwargs, **dict(successor.kwargs)},
    )


@functools.cache
def _say(old: str, new: str, difference: str) -> None:
    logging.getLogger("tfspecs").warning("%s is retired, so this is %s: %s.", old, new, difference)
