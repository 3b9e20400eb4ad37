"""A Gymnasium environment with the options of `suite_gym.wrap_env`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfspecs._types import Array, Nest
from tfspecs.agents._gymnasium._base import layers
from tfspecs.agents._gymnasium._environment import GymnasiumEnvironment
from tfspecs.agents._gymnasium._rendering import render
from tfspecs.agents._gymnasium._space_values import SpaceValues
from tfspecs.agents._gymnasium._time_limit import AgentStepLimit
from tfspecs.agents._upstream import upstream
from tfspecs.nest import flatten, map_structure, pack_sequence_as

_array_spec = upstream("specs.array_spec")


class SuiteEnvironment(GymnasiumEnvironment):
    """A `GymnasiumEnvironment` that takes the arguments of TF-Agents' `GymWrapper`."""

    _limits: Sequence[AgentStepLimit] = ()

    def __init__(
        self,
        env: object,
        discount: float,
        spec_dtype_map: Mapping[type, object] | None,
        auto_reset: bool,
        render_kwargs: Mapping[str, object] | None,
    ) -> None:
        super().__init__(env, discount)
        self._auto_reset = auto_reset
        self._limits = [layer for layer in layers(env) if isinstance(layer, AgentStepLimit)]
        self._render_kwargs = dict(render_kwargs or {})
        # A key may be gym's class or Gymnasium's, which has the same name.
        dtypes = {space.__name__: dtype for space, dtype in (spec_dtype_map or {}).items()}
        self._casts_observations = bool(dtypes)
        self._observation_spec = _with_dtypes(self._observations, dtypes)
        self._action_spec = _with_dtypes(self._actions, dtypes)

    def observation_spec(self) -> Nest:
        return self._observation_spec

    def action_spec(self) -> Nest:
        return self._action_spec

    @property
    def done(self) -> bool:
        """Whether the episode has ended, or none has begun."""
        time_step = self._current_time_step
        return time_step is None or super().should_reset(time_step)

    def should_reset(self, current_time_step: Nest) -> bool:
        return self._auto_reset and super().should_reset(current_time_step)

    def render(self, mode: str = "rgb_array") -> object:
        """Renders in `mode` if the environment offers it, and otherwise in its own mode."""
        return render(self.gym, mode, self._render_kwargs)

    def _reset(self) -> Nest:
        time_step = super()._reset()  # A wrapper may take steps of its own in this.
        for limit in self._limits:
            limit.start_episode()
        return self._cast(time_step)

    def _step(self, action: Nest) -> Nest:
        return self._cast(super()._step(action))

    def _step_gymnasium(self, action: object) -> tuple[Any, ...]:
        for limit in self._limits:
            limit.start_agent_step()
        return super()._step_gymnasium(action)

    def _cast(self, time_step: Nest) -> Nest:
        if not self._casts_observations:
            return time_step
        observation = map_structure(_as_dtype_of, self._observation_spec, time_step.observation)
        return time_step._replace(observation=observation)


def _as_dtype_of(spec: Any, value: Array) -> Array:
    return np.asarray(value, spec.dtype)


def _with_dtypes(values: SpaceValues, dtypes: Mapping[str, object]) -> Nest:
    """The specs, with the dtype that `dtypes` gives for the class of each leaf's space."""
    specs, leaves = values.specs, []
    for spec, leaf in zip(flatten(specs), values.leaf_spaces()):
        names = [cls.__name__ for cls in type(leaf).__mro__ if cls.__name__ in dtypes]
        leaves.append(_with_dtype(spec, leaf, dtypes[names[0]]) if names else spec)
    return pack_sequence_as(specs, leaves)


def _with_dtype(spec: Any, space: object, wanted: Any) -> object:
    dtype = np.dtype(getattr(wanted, "as_numpy_dtype", wanted))
    if not hasattr(spec, "minimum"):
        return _array_spec.ArraySpec(spec.shape, dtype, spec.name)
    if dtype.kind in "iu" and spec.minimum.size:
        low, high, limits = spec.minimum.min().item(), spec.maximum.max().item(), np.iinfo(dtype)
        if low < limits.min or high > limits.max:
            raise ValueError(f"spec_dtype_map asks for {dtype}, which cannot hold {space}")
    with np.errstate(over="ignore"):
        bounds = spec.minimum.astype(dtype), spec.maximum.astype(dtype)
    return type(spec)(spec.shape, dtype, *bounds, spec.name)
