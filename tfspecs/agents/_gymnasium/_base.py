"""What the environments over one Gymnasium environment and over a vector of them share."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Spec
from tfspecs.agents._upstream import upstream

_Base: Any = upstream("environments.py_environment").PyEnvironment
_array_spec = upstream("specs.array_spec")


@unconverted
class GymnasiumBase(_Base):
    """The specs, `info` and attributes of a `PyEnvironment` over one of Gymnasium's."""

    #: These convert values of the two spaces, and have their `specs`.
    _observations: Any
    _actions: Any
    #: Reads an attribute of the Gymnasium environment.
    _forwarded: Callable[[str], object]
    # Pickles of earlier releases lack these two.
    _info_keys: Any = None
    _reward_shape: tuple[int, ...] = ()

    def __init__(self, env: Any, discount: float, handle_auto_reset: bool) -> None:
        super().__init__(handle_auto_reset=handle_auto_reset)
        self._env, self._discount = env, discount
        self._info: Nest = {}

    @property
    def gym(self) -> Any:
        """The Gymnasium environment."""
        return self._env

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._forwarded(name)

    def observation_spec(self) -> Nest:
        specs = self._observations.specs
        return specs if self._info_keys is None else self._info_keys.specs_with(specs)

    def action_spec(self) -> Nest:
        return self._actions.specs

    def reward_spec(self) -> Spec:
        return _array_spec.ArraySpec(self._reward_shape, np.float32, "reward")

    def get_info(self) -> Nest:
        """The `info` of the last step or reset, with copies of its containers and arrays."""
        return snapshot(self._info)

    def close(self) -> None:
        self._env.close()


def import_gymnasium() -> ModuleType:
    return _imports.require("gymnasium", "Install it: pip install gymnasium")


def is_id(env: object) -> bool:
    return isinstance(env, (str, import_gymnasium().envs.registration.EnvSpec))


def made(env: object, make: Callable[..., object], options: Mapping[str, object]) -> Any:
    """`env`, or what `make` gives for it if it is an id."""
    if is_id(env):
        return make(env, **options)
    if options:
        raise TypeError(
            f"unexpected keyword arguments {list(options)}: they go to gymnasium.{make.__name__},"
            " so they need an id, and this environment is already made"
        )
    return env


def layers(env: Any) -> list[Any]:
    """The wrappers of an environment or a vector, from the outermost, and what they wrap."""
    gymnasium, found = import_gymnasium(), [env]
    while isinstance(found[-1], (gymnasium.Wrapper, gymnasium.vector.VectorWrapper)):
        found.append(found[-1].env)
    return found


def snapshot(value: Any) -> Any:
    """Copies what an environment may refill at its next step. Other objects are shared."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, dict):
        copied = copy.copy(value)
        for key, entry in value.items():
            copied[key] = snapshot(entry)
        return copied
    if type(value) in (list, tuple):
        return type(value)(map(snapshot, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(snapshot, value))
    return value
