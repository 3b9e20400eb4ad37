"""The shape of a Gymnasium environment's reward, and the reward as float32."""

from __future__ import annotations

import copy
import itertools
import math
from typing import Any

import numpy as np

from tfspecs._types import Array
from tfspecs.agents._gymnasium._base import import_gymnasium, layers
from tfspecs.nest._paths import shorten

_LARGEST = float(np.finfo(np.float32).max)
_MAX_TRIAL_CALLS = 1000


def reward_shape(env: Any, inner_shape: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The shape that `reward_space` declares, as the wrappers outside it change it.

    Args:
        env: an environment, or a vector of them.
        inner_shape: the shape of the rewards of the environments in a vector.
    """
    shape = inner_shape
    for layer in reversed(layers(env)):
        names = [name for name in ("single_reward_space", "reward_space") if hasattr(layer, name)]
        if names:
            shape = tuple(getattr(getattr(layer, names[0]), "shape", None) or ())
        elif type(layer).__name__ == "LinearReward":  # MO-Gymnasium's, which declares nothing.
            shape = ()
        elif shape and _may_change_rewards(layer):
            shape = _shape_after(layer, shape)
    return () if math.prod(shape) == 1 else shape


def _may_change_rewards(layer: Any) -> bool:
    gymnasium = import_gymnasium()
    if not isinstance(layer, gymnasium.Wrapper):
        return False
    has_own_step = not str(getattr(layer.step, "__module__", "")).startswith("gymnasium.")
    return has_own_step or isinstance(layer, gymnasium.RewardWrapper)


def _shape_after(wrapper: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    """What a copy of `wrapper` makes of a reward. The environment inside it does not move."""
    calls = itertools.count()

    def result(*outcome: object) -> tuple[object, ...]:
        if next(calls) == _MAX_TRIAL_CALLS:
            raise RuntimeError("the wrapper waits for something that only a real episode gives")
        return (observation, *outcome, {})

    inner = import_gymnasium().Wrapper(wrapper.env)
    inner.reset = lambda **options: result()
    inner.step = lambda action: result(np.ones(shape, np.float32), False, False)
    try:
        observation = copy.deepcopy(inner.observation_space).sample()
        trial = copy.deepcopy(wrapper, {id(wrapper.env): inner})
        trial.reset()
        return np.shape(trial.step(copy.deepcopy(trial.action_space).sample())[1])
    except Exception:  # The first real step checks the shape.
        return shape


def as_reward(reward: object, shape: tuple[int, ...], index: int | None = None) -> Array:
    """`reward` as a new array, or a ValueError that names the environment at `index`."""
    array = as_float32(reward, shape) if shape else _as_number(reward)
    if array is not None:
        return array
    whose = "" if index is None else f" of environment {index}"
    wanted = f"numbers of shape {shape}" if shape else "one number"
    raise ValueError(
        f"The reward{whose} must be {wanted} that float32 can hold, and is"
        f" {shorten(repr(reward), 60)}. To declare another shape, set `reward_space` on the"
        " outermost Gymnasium wrapper to a Box of that shape."
    )


def as_float32(numbers: object, shape: tuple[int, ...]) -> Array | None:
    """A new array, or None if `numbers` has another shape or float32 cannot hold it."""
    try:
        given = np.asarray(numbers)
    except (TypeError, ValueError):
        return None
    if given.shape != shape or given.dtype.kind not in "biuf":
        return None
    if given.dtype.kind == "f" and given.itemsize > 4:
        sizes = np.abs(given)
        if ((sizes > _LARGEST) & (sizes < math.inf)).any():
            return None
    return given.astype(np.float32)


def _as_number(reward: object) -> Array | None:
    try:
        number = float(reward if type(reward) is float else np.asarray(reward).item())
    except (TypeError, ValueError, OverflowError):
        return None
    return None if _LARGEST < abs(number) < math.inf else np.array(number, np.float32)
