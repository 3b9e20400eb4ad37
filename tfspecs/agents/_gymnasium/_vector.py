"""A batched TF-Agents environment over a Gymnasium vector environment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._gymnasium._base import (
    GymnasiumBase,
    import_gymnasium,
    is_id,
    layers,
    made,
    snapshot,
)
from tfspecs.agents._gymnasium._batches import BatchValues, stacked
from tfspecs.agents._gymnasium._info import InfoKeys, info_row, joined
from tfspecs.agents._gymnasium._members import members_of
from tfspecs.agents._gymnasium._rewards import as_float32, as_reward, reward_shape
from tfspecs.agents._upstream import upstream
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import flatten_with_structure

_time_steps = upstream("trajectories.time_step")
_FIRST, _MID, _LAST = (getattr(_time_steps.StepType, name) for name in ("FIRST", "MID", "LAST"))


@unconverted
class GymnasiumVectorEnvironment(GymnasiumBase):
    """A batched `PyEnvironment` over a sync, async or natively vectorised Gymnasium environment.

    Each row has the time steps that a `GymnasiumEnvironment` would give: after its last step, a
    row ignores its action and starts an episode. That needs the autoreset mode `NEXT_STEP`,
    which is Gymnasium's default. A public attribute that this class lacks is looked up in the
    vector and its wrappers, and then in its environments, which give a tuple.

    Args:
        env: a `gymnasium.vector.VectorEnv`, or an id for `gymnasium.make_vec`.
        discount: the discount of every step that does not terminate.
        seed: seeds the first reset, as in `seed`.
        info_keys: keys of `info`. The observation becomes a dict of these and "observation".
            One extra reset finds their specs, unless this maps each key to its space or spec.
        **make_kwargs: go to `gymnasium.make_vec`, which takes `num_envs`, `vectorization_mode`
            and the arguments of `gymnasium.make`.

    >>> env = GymnasiumVectorEnvironment("CartPole-v1", num_envs=3, seed=0)
    >>> env.reset().observation.shape
    (3, 4)
    >>> env.step([0, 1, 1]).reward.tolist()
    [1.0, 1.0, 1.0]
    """

    def __init__(
        self,
        env: Any,
        discount: float = 1.0,
        *,
        seed: int | Sequence[int | None] | None = None,
        info_keys: Iterable[str] | None = None,
        **make_kwargs: object,
    ) -> None:
        gymnasium = import_gymnasium()
        options = _without_shared_memory(_with_mode(make_kwargs)) if is_id(env) else make_kwargs
        vector = made(env, gymnasium.make_vec, options)
        if not isinstance(vector, gymnasium.vector.VectorEnv):
            raise TypeError(
                f"expected a gymnasium.vector.VectorEnv or an id, not {type(env).__name__}. Use"
                " GymnasiumEnvironment for one environment, or SyncVectorEnv to join several."
            )
        super().__init__(vector, discount, handle_auto_reset=False)
        with contextlib.ExitStack() as on_failure:
            if vector is not env:
                on_failure.callback(vector.close)
            self._prepare(seed, info_keys)
            on_failure.pop_all()

    def _prepare(self, seed: Nest, info_keys: Iterable[str] | None) -> None:
        env = self._env
        _require_next_step(env)
        self._size = int(env.num_envs)
        self._observations = BatchValues("observation", env.single_observation_space, self._size)
        self._actions = BatchValues("action", env.single_action_space, self._size)
        self._members = members_of(env.unwrapped)
        self._members.expect_rewards(reward_shape(env.unwrapped))
        self._reward_shape = reward_shape(env, self._members.reward_shape)
        self._has_ended = np.zeros(self._size, bool)
        self.seed(seed)
        if info_keys:
            self._info_keys = InfoKeys(info_keys, lambda: info_row(self._reset_vector()[1], 0))
            self._members.info_keys = self._info_keys
        _require_fixed_shapes(
            {"observation": self.observation_spec(), "action": self.action_spec()}
        )

    @property
    def batched(self) -> bool:
        return True

    @property
    def batch_size(self) -> int:
        return self._size

    def seed(self, seed: int | Sequence[int | None] | None) -> None:
        """Seeds the next call of `reset`.

        Row `i` of a sync or async vector gets `seed + i`, or `seed[i]` of a list.
        """
        self._seed: Nest = None
        if isinstance(seed, Iterable) and np.ndim(seed):  # type: ignore[arg-type]
            self._seed = [None if one is None else int(one) for one in seed]
        elif seed is not None:
            self._seed = int(seed)  # type: ignore[arg-type]
            self._env.action_space.seed(self._seed)

    def render(self, mode: str = "rgb_array") -> object:
        """Renders in the mode that the vector was made with. Images of one size are stacked."""
        frames = self._env.render()
        if isinstance(frames, (tuple, list)):
            shapes = {getattr(frame, "shape", None) for frame in frames}
            if len(shapes) == 1 and None not in shapes:
                return np.stack(frames)
        return snapshot(frames)

    def should_reset(self, current_time_step: Nest) -> bool:
        return False

    def _forwarded(self, name: str) -> object:
        for layer in layers(self._env):
            with contextlib.suppress(AttributeError):
                return getattr(layer, name)
        if self._members.has(name):
            return self._members.attribute(name)
        raise AttributeError(f"neither {self._env} nor its environments have {name!r}")

    def _reset_vector(self) -> tuple[Nest, Nest]:
        with self._members.checking():
            return self._env.reset(seed=self._seed)

    def _reset(self) -> Nest:
        self._current_time_step = None
        observation, self._info = self._reset_vector()
        self._seed, self._has_ended = None, np.zeros(self._size, bool)
        return _time_steps.TimeStep(
            np.full(self._size, _FIRST),
            np.zeros((self._size, *self._reward_shape), np.float32),
            np.ones(self._size, np.float32),
            self._observation(observation),
        )

    def _step(self, action: Nest) -> Nest:
        action = self._actions.for_environment(action)
        # If the step fails, some rows have moved on unseen, so the next step must reset them all.
        self._current_time_step = None
        with self._members.checking():
            observation, reward, terminated, truncated, self._info = self._env.step(action)
        if isinstance(self._info, dict) and (
            "final_obs" in self._info or "final_observation" in self._info
        ):
            raise _wrong_mode("SAME_STEP")
        terminated = self._flags("terminated", terminated)
        is_first, is_last = self._has_ended, terminated | self._flags("truncated", truncated)
        step_type = np.where(is_last, _LAST, _MID)
        reward = self._rewards(reward)
        discount = np.where(terminated, np.float32(0), np.float32(self._discount))
        # A wrapper may have changed the reward of a row that has only been reset.
        step_type[is_first], reward[is_first], discount[is_first] = _FIRST, 0, 1
        self._has_ended = is_last & ~is_first
        return _time_steps.TimeStep(step_type, reward, discount, self._observation(observation))

    def _flags(self, name: str, flags: Nest) -> Array:
        array = np.asarray(flags, bool)
        if array.shape != (self._size,):
            raise ValueError(f"`{name}` must have shape ({self._size},), and has {array.shape}")
        return array

    def _rewards(self, rewards: Nest) -> Array:
        array = as_float32(rewards, (self._size, *self._reward_shape))
        if array is not None:
            return array
        if np.shape(rewards)[:1] != (self._size,):
            raise ValueError(
                f"The reward must have a row for each of {self._size} environments,"
                f" and has shape {np.shape(rewards)}"
            )
        return np.stack([as_reward(row, self._reward_shape, i) for i, row in enumerate(rewards)])

    def _observation(self, observation: Nest) -> Nest:
        observation, keys = self._observations.for_agent(observation), self._info_keys
        if keys is None:
            return observation
        rows = [keys.of(keys.row(self._info, index), index) for index in range(self._size)]
        return joined(observation, stacked(rows))


def _with_mode(options: Mapping[str, Any]) -> Mapping[str, object]:
    """Chooses a sync vector for what `make_vec` would hand to a natively vectorised one in vain.

    Only `gymnasium.make` reads a `max_episode_steps` of None as the default, and -1 as no limit.
    """
    options = dict(options)
    if options.get("max_episode_steps") is None:
        options.pop("max_episode_steps", None)
    needs_members = (
        options.get("max_episode_steps") == -1
        or "disable_env_checker" in options
        or options.get("wrappers")
        or options.get("vector_kwargs")
    )
    if needs_members and options.get("vectorization_mode") is None:
        options["vectorization_mode"] = "sync"
    return options


def _without_shared_memory(options: Mapping[str, Any]) -> Mapping[str, object]:
    """Shared memory casts each observation before it can be checked, so it is not the default."""
    mode = options.get("vectorization_mode")
    if getattr(mode, "value", mode) != "async":
        return options
    vector_kwargs = {"shared_memory": False, **(options.get("vector_kwargs") or {})}
    return {**options, "vector_kwargs": vector_kwargs}


def _require_next_step(env: Any) -> None:
    # Up to Gymnasium 1.3, all vectors of one class of environment share their `metadata`.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    name = str(getattr(mode, "name", mode))
    if mode is not None and name.replace("_", "").lower() != "nextstep":
        raise _wrong_mode(name)


def _wrong_mode(name: str) -> ValueError:
    return ValueError(
        f"The vector's autoreset mode is {name}, in which a row cannot spend a step on starting an"
        " episode, as a TF-Agents environment does. Make it with"
        " autoreset_mode=gymnasium.vector.AutoresetMode.NEXT_STEP, which make_vec takes in"
        " vector_kwargs."
    )


def _require_fixed_shapes(specs: Nest) -> None:
    structure, leaves = flatten_with_structure(specs)
    for path, spec in zip(structure.paths, leaves):
        if None in tuple(spec.shape):
            raise ValueError(
                f"{show_path(path)} varies in length, so its rows cannot form one array. Pad it"
                " with a wrapper, or use a GymnasiumEnvironment for each environment."
            )
