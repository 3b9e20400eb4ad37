"""The environments inside Gymnasium's sync and async vectors.

A vector casts and batches what its members give with no check, and fails without saying which
member or leaf was wrong. So during a reset or a step, a stand-in takes the place of each member,
or of the pipe to it, and checks each result before the vector sees it.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import re
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfspecs._types import Nest
from tfspecs.agents._gymnasium._base import import_gymnasium
from tfspecs.agents._gymnasium._batches import BatchValues, leaf_spaces, misfit
from tfspecs.agents._gymnasium._info import InfoKeys
from tfspecs.agents._gymnasium._rewards import as_reward, reward_shape
from tfspecs.checks import SpecError
from tfspecs.nest._paths import show_path

_Result = tuple[Any, ...]


class Members:
    """The members of a natively vectorised environment, which has none that can be reached."""

    def __init__(self, vector: Any) -> None:
        self._vector = vector
        self.reward_shape: tuple[int, ...] = ()
        self.info_keys: InfoKeys | None = None

    def checking(self) -> contextlib.AbstractContextManager[None]:
        """Inside this, the results of each member are checked."""
        return contextlib.nullcontext()

    def expect_rewards(self, shape: tuple[int, ...]) -> None:
        """Takes the shape that the vector itself declares, if its members declare none."""
        self.reward_shape = self.reward_shape or shape

    def has(self, name: str) -> bool:
        return False

    def attribute(self, name: str) -> object:
        """A tuple of each member's value, or for a method, a function that gives such a tuple."""
        if self._is_method(name):
            return functools.partial(self._vector.call, name)
        return self._vector.get_attr(name)

    def _is_method(self, name: str) -> bool:
        return False


class _Reachable(Members):
    def __init__(self, vector: Any) -> None:
        super().__init__(vector)
        self._observations = None
        # A space with no specs is fine if a wrapper of the vector replaces it.
        with contextlib.suppress(TypeError, ValueError):
            space = vector.single_observation_space
            self._observations = BatchValues("observation", space, vector.num_envs)

    def has(self, name: str) -> bool:
        # Asking an async member for an attribute that it lacks ends its process.
        return not self._vector.closed and all(self._vector.call("has_wrapper_attr", name))

    def checked(self, result: _Result, index: int, has_observation: bool = True) -> _Result:
        """The result of a member's reset or step, in types that the vector batches unchanged."""
        observation, *outcome, info = result
        if has_observation and self._observations is not None:
            observation = self._observations.checked_row(observation, index)
        if outcome and (self.reward_shape or type(outcome[0]) is not float):
            outcome[0] = as_reward(outcome[0], self.reward_shape, index)
        if self.info_keys is not None and self.info_keys.are_in(info):
            info = {**info, **_plain(self.info_keys.of(info, index))}
        return (observation, *outcome, info)


def _plain(value: Nest) -> Nest:
    """Text goes back to `str`: the vector would cut every row to the length of the first."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    return value.item() if getattr(value, "ndim", 1) == 0 and value.dtype.kind in "OSU" else value


class _Sync(_Reachable):
    def __init__(self, vector: Any) -> None:
        super().__init__(vector)
        self.reward_shape = reward_shape(vector.envs[0])

    def expect_rewards(self, shape: tuple[int, ...]) -> None:
        super().expect_rewards(shape)
        if self.reward_shape:  # The vector's own array has room for one number a member.
            self._vector._rewards = np.zeros((self._vector.num_envs, *self.reward_shape))

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        envs = self._vector.envs
        self._vector.envs = [_CheckedEnv(env, i, self.checked) for i, env in enumerate(envs)]
        try:
            yield
        finally:
            self._vector.envs = envs

    def _is_method(self, name: str) -> bool:
        return callable(self._vector.envs[0].get_wrapper_attr(name))


class _CheckedEnv:
    def __init__(self, env: Any, index: int, checked: Callable[[_Result, int], _Result]) -> None:
        self._env, self._index, self._checked = env, index, checked

    def __getattr__(self, name: str) -> object:
        return getattr(self._env, name)

    def reset(self, **options: object) -> _Result:
        return self._call(self._env.reset, **options)

    def step(self, action: Nest) -> _Result:
        return self._call(self._env.step, action)

    def _call(self, method: Callable[..., _Result], /, *args: object, **options: object) -> _Result:
        try:
            result = method(*args, **options)
        except Exception as error:
            if explained := _from_env_checker(self._index, error, traceback.format_exc()):
                raise explained from error
            raise
        return self._checked(result, self._index)


def _from_env_checker(index: int, cause: object, trace: str) -> SpecError | None:
    """The checker that `gymnasium.make` adds sees the first observations before the vector does."""
    if not re.search(r'passive_env_checker\.py", line \d+, in check_obs', trace):
        return None
    return SpecError(f"{misfit('observation', index)}: {cause}")


class _Async(_Reachable):
    def __init__(self, vector: Any) -> None:
        super().__init__(vector)
        self._refuse_stale_leaves()
        self.has_ended = [False] * vector.num_envs
        self.errors: list[Exception] = []
        if self.has("reward_space"):
            self.reward_shape = reward_shape(self._example)

    @functools.cached_property
    def _example(self) -> Any:
        """An environment like the members, in this process."""
        with contextlib.closing(self._vector.env_fns[0]()) as env:
            return env

    def _is_method(self, name: str) -> bool:
        example = self._example
        return example.has_wrapper_attr(name) and callable(example.get_wrapper_attr(name))

    def _refuse_stale_leaves(self) -> None:
        spaces = import_gymnasium().spaces
        for path, space in leaf_spaces(self._vector.single_observation_space).items():
            if self._vector.shared_memory and isinstance(space, (spaces.Text, spaces.OneOf)):
                raise ValueError(
                    f"With shared memory, AsyncVectorEnv never updates the {type(space).__name__}"
                    f" observation at {show_path(path)}. Make it with shared_memory=False."
                )

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        pipes = self._vector.parent_pipes
        stand_ins = [pipe and _CheckedPipe(pipe, index, self) for index, pipe in enumerate(pipes)]
        self._vector.parent_pipes, self.errors = stand_ins, []
        try:
            yield
        except Exception as error:
            if self.errors:
                raise self.errors[0] from error
            raise
        finally:
            # The vector puts None in the place of a member that has failed.
            self._vector.parent_pipes = [kept and pipe for kept, pipe in zip(stand_ins, pipes)]
        if self.errors:
            raise self.errors[0]

    def received(self, result: _Result, index: int) -> _Result:
        """`checked`, but an error waits until the vector has read every pipe."""
        vector, (_, *outcome, _) = self._vector, result
        if outcome and self.has_ended[index]:  # It has reset, and gives 0 whatever the shape.
            result = (result[0], np.zeros(self.reward_shape), *result[2:])
        self.has_ended[index] = any(outcome[1:])
        try:
            return self.checked(result, index, has_observation=not vector.shared_memory)
        except ValueError as error:
            self.errors.append(error)
        filler = copy.deepcopy(vector.single_observation_space).sample()
        if outcome:
            outcome[0] = np.zeros(self.reward_shape)
        return (filler, *outcome, {})

    def note_failure(self) -> None:
        """Explains a member's failure, if its observation was the cause."""
        failure = self._vector.error_queue.get()
        self._vector.error_queue.put(failure)
        index, _, cause, trace = failure
        if explained := _from_env_checker(index, cause, trace):
            self.errors.append(explained)
        if "write_to_shared_memory" not in trace:
            return
        leaves = leaf_spaces(self._vector.single_observation_space)
        size = re.search(r"into shape \((\d+),\)", str(cause))
        paths = [
            show_path(path)
            for path, space in leaves.items()
            if (not size or math.prod(space.shape) == int(size[1]))
            and (not isinstance(cause, KeyError) or cause.args[0] in path)
        ]
        self.errors.append(
            SpecError(
                f"{misfit('observation', index)}, at {' or '.join(paths)}: {cause!r}."
                " With shared_memory=False, each observation is checked in full."
            )
        )


class _CheckedPipe:
    def __init__(self, pipe: Any, index: int, members: _Async) -> None:
        self._pipe, self._index, self._members = pipe, index, members
        self._command = ""

    def __getattr__(self, name: str) -> object:
        return getattr(self._pipe, name)

    def send(self, message: tuple[str, Any]) -> None:
        self._command, options = message
        if self._command == "reset" and self._members.has_ended[self._index]:
            # Without shared memory, a member that has ended resets at its next step even if it
            # has been reset since. So that step comes now, and serves as the reset if it can.
            self._pipe.send(("step", None))
            if all(value is None for value in options.values()):
                return
            self._pipe.recv()
        self._pipe.send(message)

    def recv(self) -> tuple[object, bool]:
        result, has_succeeded = self._pipe.recv()
        if not has_succeeded:
            self._members.note_failure()
        elif self._command == "reset":
            result = self._members.received((result[0], result[-1]), self._index)
        elif self._command == "step":
            result = self._members.received(result, self._index)
        return result, has_succeeded


def members_of(vector: Any) -> Members:
    """The members of a vector that has no wrappers."""
    classes = import_gymnasium().vector
    if isinstance(vector, classes.SyncVectorEnv):
        return _Sync(vector)
    return _Async(vector) if isinstance(vector, classes.AsyncVectorEnv) else Members(vector)
