"""The Python metrics, for a step of one environment.

The originals add a batch axis to the whole trajectory and work with masks. These read the two step
types as integers. The state stays where the originals keep it, so checkpoints are the same.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import ARRAY_TYPES, unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import StockMethods, attributes

_patch = Patch(__name__)

_FIRST, _LAST = 0, 2
_ZERO, _ONE = np.int64(0), np.int64(1)
_ONE_ENVIRONMENT = ((), (1,))
_METRICS = "tf_agents.metrics.py_metrics"
_Call = Callable[[Any, Nest], None]


@_patch.replace(f"{_METRICS}:StreamingMetric.call")
def _average(original: _Call) -> _Call:
    return _trying(_Updates().average, original)


@_patch.replace(f"{_METRICS}:EnvironmentSteps.call")
def _count_step(original: _Call) -> _Call:
    return _trying(_Updates().count_step, original)


@_patch.replace(f"{_METRICS}:NumberOfEpisodes.call")
def _count_episode(original: _Call) -> _Call:
    return _trying(_Updates().count_episode, original)


def _trying(update: Callable[[Any, Nest], bool], original: _Call) -> _Call:
    """`update` returns False, having changed nothing, to leave a step to the original."""

    def call(self: object, trajectory: Nest) -> None:
        if not update(self, trajectory):
            original(self, trajectory)

    return call


@unconverted
class _Updates:
    def __init__(self) -> None:
        module = sys.modules[_METRICS]
        self._trajectory = module.traj.Trajectory
        self._state = module.numpy_storage.NumpyState
        self._deque = module.NumpyDeque
        self._return_metric = module.AverageReturnMetric
        self._predicates = StockMethods(self._trajectory, "is_first", "is_last", "is_boundary")
        skipped = ("_batched_call", "add_to_buffer")
        self._of_return = StockMethods(module.AverageReturnMetric, *skipped)
        self._of_length = StockMethods(module.AverageEpisodeLengthMetric, *skipped)

    def _step_types(self, trajectory: Nest) -> tuple[int, int] | None:
        if type(trajectory) is not self._trajectory or not self._predicates.are_used_by(trajectory):
            return None
        now, following = trajectory.step_type, trajectory.next_step_type
        if type(now) not in ARRAY_TYPES or type(following) not in ARRAY_TYPES:
            return None
        if now.shape not in _ONE_ENVIRONMENT or following.shape != now.shape:
            return None
        return now.item(), following.item()

    def _cell(self, metric: Any, name: str) -> Any:
        """The object whose `array` is that part of the metric's state, or None."""
        state = metric._np_state
        cell = attributes(state).get(name) if type(state) is self._state else None
        return cell if hasattr(cell, "array") else None

    def count_step(self, metric: object, trajectory: Nest) -> bool:
        types, cell = self._step_types(trajectory), self._cell(metric, "environment_steps")
        if types is None or cell is None:
            return False
        cell.array += _ZERO if types[0] == _LAST else _ONE
        return True

    def count_episode(self, metric: object, trajectory: Nest) -> bool:
        types, cell = self._step_types(trajectory), self._cell(metric, "number_episodes")
        if types is None or cell is None:
            return False
        cell.array += _ONE if types[1] == _LAST else _ZERO
        return True

    def average(self, metric: Any, trajectory: Nest) -> bool:
        is_return = isinstance(metric, self._return_metric)
        if not (self._of_return if is_return else self._of_length).are_used_by(metric):
            return False
        types = self._step_types(trajectory)
        # The original ends each episode, and takes the first step, which tells it the batch size.
        if types is None or types[1] == _LAST or not metric._batch_size:
            return False
        cell = self._cell(metric, "episode_return" if is_return else "episode_steps")
        if cell is None or cell.array.shape != (1,) or type(metric._buffer) is not self._deque:
            return False
        total = cell.array
        if not is_return:
            if types[0] != _LAST:
                total[0] += 1
            return True
        reward = trajectory.reward
        if type(reward) not in ARRAY_TYPES or reward.shape != trajectory.step_type.shape:
            return False
        if types[0] == _FIRST:
            total[0] = 0
        total += reward
        return True
