"""The dynamic drivers outside a graph: a Python loop that counts with NumPy.

The policy, the environment and the observers are called as the original calls them, so each takes
its own fast path or its graph. The replacements have no mark for AutoGraph, so inside a graph it
converts the originals as before.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs._tensorflow import is_plain_eager, tf, to_tensor, unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import StockMethods
from tfspecs.agents.fast_paths._function_calls import are_eager_tensors
from tfspecs.nest._structure import are_alike, flatten_with_structure

_patch = Patch(__name__)

_Run = Callable[..., Nest]
#: `StepType.FIRST` and `StepType.LAST`.
_FIRST, _LAST = 0, 2


@_patch.replace("tf_agents.drivers.dynamic_step_driver:DynamicStepDriver._run", with_owner=True)
def _steps(original: _Run, owner: type) -> _Run:
    loop = _Loop(owner, counts_episodes=False)

    def _run(
        self: Any, time_step: Nest = None, policy_state: Nest = None, maximum_iterations: Any = None
    ) -> Nest:
        if not loop.suits(self, self._num_steps, maximum_iterations):
            return original(self, time_step, policy_state, maximum_iterations)
        first = self.env.current_time_step() if time_step is None else time_step
        return loop.run(self, first, policy_state, lambda: self._num_steps, maximum_iterations)

    return _run


@_patch.replace(
    "tf_agents.drivers.dynamic_episode_driver:DynamicEpisodeDriver._run", with_owner=True
)
def _episodes(original: _Run, owner: type) -> _Run:
    loop = _Loop(owner, counts_episodes=True)

    def _run(
        self: Any,
        time_step: Nest = None,
        policy_state: Nest = None,
        num_episodes: Any = None,
        maximum_iterations: Any = None,
    ) -> Nest:
        if not loop.suits(self, self._num_episodes, num_episodes, maximum_iterations):
            return original(self, time_step, policy_state, num_episodes, maximum_iterations)
        first = self.env.reset() if time_step is None else time_step
        limit = num_episodes or self._num_episodes
        return loop.run(self, first, policy_state, lambda: limit, maximum_iterations)

    return _run


@unconverted
class _Loop:
    def __init__(self, driver_class: type, counts_episodes: bool) -> None:
        self._module: ModuleType = sys.modules[driver_class.__module__]
        self._skipped = StockMethods(driver_class, "_loop_condition_fn", "_loop_body_fn")
        self._counts_episodes = counts_episodes

    def suits(self, driver: object, limit: object, *options: object) -> bool:
        return (
            type(limit) is int
            and all(option is None or type(option) is int for option in options)
            and _patch.is_active
            and is_plain_eager()
            and self._skipped.are_used_by(driver)
        )

    def run(
        self, driver: Any, step: Nest, state: Nest, limit: Callable[[], int], most: int | None
    ) -> Nest:
        if state is None:
            state = driver.policy.get_initial_state(driver.env.batch_size)
        outer = self._module.nest_utils.get_outer_shape(step, driver.env.time_step_spec())
        counts, iterations = np.zeros(outer.numpy(), np.int32), 0
        first = step, state
        structure, leaves = flatten_with_structure(first)
        while counts.sum() < limit() and (most is None or iterations < most):
            step, state, counted = self._advance(driver, step, state)
            counts, iterations = counts + counted, iterations + 1
            found, leaves = flatten_with_structure((step, state))
            if not are_alike(found, structure):
                tf.nest.assert_same_structure(first, (step, state))
            step, state = _copied(tf.identity, found, leaves)
        return _copied(tf.stop_gradient, *flatten_with_structure((step, state)))

    def _advance(self, driver: Any, step: Nest, state: Nest) -> tuple[Nest, Nest, Array]:
        action = driver.policy.action(step, state)
        following = driver.env.step(action.action)
        if driver._is_bandit_env:  # Each of its steps is an episode.
            step = step._replace(
                step_type=to_tensor(np.full(step.discount.shape, _FIRST, np.int32))
            )
        trajectory = self._module.trajectory.from_transition(step, action, following)
        for observer in driver._observers:
            observer(trajectory)
        for observer in driver._transition_observers:
            observer((step, action, following))
        is_boundary = np.asarray(trajectory.step_type) == _LAST
        counts_boundaries = self._counts_episodes and not driver._is_bandit_env
        return following, action.state, is_boundary if counts_boundaries else ~is_boundary


def _copied(operation: Callable[..., Any], structure: Any, leaves: list[Any]) -> Nest:
    """`tf.nest.map_structure(operation, ...)`, for an op that leaves an eager tensor as it is."""
    nest = structure.pack(leaves)
    return nest if are_eager_tensors(leaves) else tf.nest.map_structure(operation, nest)
