"""A TF-Agents environment over a Gymnasium one."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._tf import tf
from tfspecs.agents._upstream import upstream
from tfspecs.checks import conform
from tfspecs.checks._gate import gate_for
from tfspecs.checks._report import SpecError, failure
from tfspecs.convert import to_array_spec
from tfspecs.nest import flatten, map_structure
from tfspecs.nest._structure import scan

_Base: Any = upstream("environments.py_environment").PyEnvironment
_steps = upstream("trajectories.time_step")


class _Converter:
    """Makes new arrays, of a space's dtypes, from whatever stands for its values.

    Bounds are not checked: many environments step a little outside their spaces.
    """

    def __init__(self, name: str, space: Any) -> None:
        self.name, self.specs = name, to_array_spec(space)
        self._gate = gate_for(map_structure(lambda s: tf.TensorSpec(s.shape, s.dtype), self.specs))
        self._dtypes = [spec.dtype for spec in flatten(self.specs)]
        self.pack = self._gate.structure.pack

    def leaves(self, values: Any) -> list[Any]:
        found, leaves = scan(values)
        if not (self._gate.structure._is_like(found) and self._gate.verdict(leaves, 0).is_settled):
            try:
                leaves = flatten(conform(values, self._gate.nest, 0))
            except SpecError as error:
                raise failure(error.report, f"The {self.name} does not fit its space") from None
        # Copies, since an environment may write its next observation over the last.
        return list(map(np.array, leaves, self._dtypes))


class GymnasiumEnvironment(_Base):
    """A `PyEnvironment` over any Gymnasium environment whose spaces have specs.

    A terminated episode ends with discount 0, and a truncated one keeps `discount`. A step
    after the end of an episode resets the environment.

    Args:
        env: a `gymnasium.Env`, or an id for `gymnasium.make`.
        discount: the discount of every step that does not terminate.
        seed: seeds the first reset; later ones go on from it.
    """

    def __init__(self, env: Any, discount: float = 1.0, *, seed: int | None = None) -> None:
        super().__init__(handle_auto_reset=True)
        gymnasium = _imports.require("gymnasium", "Install it: pip install gymnasium")
        self._env = gymnasium.make(env) if isinstance(env, str) else env
        if not isinstance(self._env, gymnasium.Env):
            raise TypeError(f"expected a gymnasium.Env or its id, not {type(env).__name__}")
        self._observations = _Converter("observation", self._env.observation_space)
        self._actions = _Converter("action", self._env.action_space)
        # Gymnasium's scalar choices and texts are not arrays.
        self._action_forms = [
            _as_scalar
            if isinstance(space, gymnasium.spaces.Discrete)
            else _as_text
            if isinstance(space, gymnasium.spaces.Text)
            else np.asarray
            for space in flatten(self._env.action_space)
        ]
        self._discount = discount
        self._info: dict[str, Any] = {}
        self.seed(seed)

    @property
    def gym(self) -> Any:
        """The Gymnasium environment."""
        return self._env

    def observation_spec(self) -> Any:
        return self._observations.specs

    def action_spec(self) -> Any:
        return self._actions.specs

    def seed(self, seed: int | None) -> None:
        """Seeds the next reset, and the action space."""
        self._seed = None if seed is None else int(seed)
        if seed is not None:
            self._env.action_space.seed(self._seed)

    def get_info(self) -> dict[str, Any]:
        """The `info` of the last step or reset."""
        return self._info

    def render(self, mode: str = "rgb_array") -> Any:
        """Renders in the mode that the Gymnasium environment was made with."""
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def should_reset(self, current_time_step: Any) -> bool:
        return int(current_time_step.step_type) == int(_steps.StepType.LAST)

    def _reset(self) -> Any:
        observation, self._info = self._env.reset(seed=self._seed)
        self._seed = None
        return self._time_step(_steps.StepType.FIRST, 0.0, 1.0, observation)

    def _step(self, action: Any) -> Any:
        leaves = [form(x) for form, x in zip(self._action_forms, self._actions.leaves(action))]
        observation, reward, terminated, truncated, self._info = self._env.step(
            self._actions.pack(leaves)
        )
        kind = _steps.StepType.LAST if terminated or truncated else _steps.StepType.MID
        return self._time_step(kind, reward, 0.0 if terminated else self._discount, observation)

    def _time_step(self, kind: Any, reward: Any, discount: float, observation: Any) -> Any:
        return _steps.TimeStep(
            kind.copy(),
            np.array(reward, np.float32).reshape(()),
            np.array(discount, np.float32),
            self._observations.pack(self._observations.leaves(observation)),
        )


def _as_scalar(array: Any) -> Any:
    return array[()]


def _as_text(array: Any) -> str:
    return tf.compat.as_text(array.item())
