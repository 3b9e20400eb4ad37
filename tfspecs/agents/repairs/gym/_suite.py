"""Makes `suite_gym.load` and `suite_gym.wrap_env` take Gymnasium's ids and environments.

The two functions stay TF-Agents' own, so gin's bindings and names that were imported earlier keep
working. What changes is the two things that they call: `gym.spec` and `gym_wrapper.GymWrapper`, as
the module `suite_gym` sees them.
"""

from __future__ import annotations

import importlib
import logging
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from tfspecs import _imports
from tfspecs.agents._packages import _requirements
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._module_views import view
from tfspecs.agents.repairs.gym._ids import FromGymnasium
from tfspecs.agents.repairs.gym._wrappers import is_gyms

_patch = Patch(
    __name__,
    "gymnasium_ids",
    "suite_gym knows only gym, and today's environments are registered with Gymnasium",
    permanent=False,
)


@_patch.replace("tf_agents.environments.suite_gym:gym")
def _with_gymnasium_ids(gym: ModuleType) -> ModuleType:
    return view(gym, spec=_Spec)


@_patch.replace("tf_agents.environments.suite_gym:gym_wrapper")
def _with_gymnasium_environments(gym_wrapper: ModuleType) -> ModuleType:
    return view(gym_wrapper, GymWrapper=_wrap)


class _Spec:
    """What `load` uses of a `gym.spec`: `make`, and after it `max_episode_steps`.

    The environment is gym's if gym has the id and can import the code for it.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._given_limit: int | None = None
        self.max_episode_steps: int | None = None

    def make(self, /, **kwargs: Any) -> object:
        import gym

        # `load` passes this on only after it has made the environment.
        arguments = sys._getframe(1).f_locals
        self._given_limit = arguments.get("max_episode_steps")
        try:
            spec = gym.spec(self._name)
        except gym.error.Error as error:
            return self._make_with_gymnasium(self._gymnasium_spec(error), kwargs)
        if _suits_gymnasium(spec, arguments.get("gym_env_wrappers", ())):
            return self._make_with_gymnasium(spec.id, kwargs)
        _requirements.require("gym")
        try:
            env = spec.make(**kwargs)
        except Exception as error:
            is_missing = isinstance(error, (ImportError, gym.error.DependencyNotInstalled))
            if not is_missing and _has_code(spec):
                raise
            if getattr(error, "name", None) == "pygame" and not _imports.optional("gymnasium"):
                _requirements.require("pygame")
            env = self._make_with_gymnasium(self._gymnasium_spec(error), kwargs)
            message = "gym cannot build %s (%s), so it is Gymnasium's."
            logging.getLogger("tfspecs").warning(message, self._name, error)
            return env
        self.max_episode_steps = spec.max_episode_steps
        return env

    def _gymnasium_spec(self, gym_error: Exception) -> Any:
        """Gymnasium's spec for the id. If it has none, gym's error is raised."""
        gymnasium = _imports.optional("gymnasium")
        module, _, name = self._name.rpartition(":")
        if gymnasium is None or (module and module not in sys.modules):
            raise gym_error
        try:
            return gymnasium.spec(name)
        except gymnasium.error.Error as error:
            gym_error.args = (f"{gym_error} Gymnasium does not have it either: {error}",)
        raise gym_error

    def _make_with_gymnasium(self, spec: Any, kwargs: dict[str, Any]) -> object:
        from tfspecs.agents._gymnasium._time_limit import make_with_limit

        env, self.max_episode_steps = make_with_limit(spec, self._given_limit, kwargs)
        return env


def _suits_gymnasium(spec: Any, wrappers: Iterable[object]) -> bool:
    """Whether one of gym's specs only stands for the same id of Gymnasium's.

    Atari's old ids were gym's, so they keep its interface unless a wrapper may need Gymnasium's.
    """
    if spec.entry_point != FromGymnasium(spec.id):
        return False
    is_old_game = "game" in spec.kwargs and not spec.namespace
    return not (is_old_game and all(map(is_gyms, wrappers)))


def _has_code(spec: Any) -> bool:
    """Whether the entry point of one of gym's specs can be imported."""
    if not isinstance(spec.entry_point, str):
        return spec.entry_point is not None
    module, _, name = spec.entry_point.partition(":")
    return hasattr(_imports.optional(module), name)


def _wrap(env: object, **options: Any) -> object:
    """`GymWrapper(env)`, or its equivalent if `env` has Gymnasium's spaces."""
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium is not None:
        from tfspecs.agents._gymnasium._as_gym import AsGym

        if isinstance(getattr(env, "unwrapped", None), AsGym):
            from tfspecs.agents._gymnasium._gym_environment import GymEnvironment

            return GymEnvironment(env, **options)
    space = getattr(env, "observation_space", None)
    if gymnasium is None or not isinstance(space, gymnasium.Space):
        wrappers = importlib.import_module("tf_agents.environments.gym_wrapper")
        return wrappers.GymWrapper(env, **options)
    if not isinstance(env, gymnasium.Env):
        raise ValueError(
            f"{type(env).__name__} has Gymnasium's spaces, but is not a gymnasium.Env. Pass a"
            " single environment, and put gym's wrappers in gym_env_wrappers."
        )
    from tfspecs.agents._gymnasium._suite_environment import SuiteEnvironment

    return SuiteEnvironment(env, **options)
