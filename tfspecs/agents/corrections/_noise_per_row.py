"""Each row of a batch explores with random numbers of its own.

Evidence: the rows of a batch are separate environments, and TF-Agents' other policies draw for
each. [Reported](https://github.com/tensorflow/agents/issues/940) for `GaussianPolicy`.

One row gets the original's numbers. A policy keeps the `_action` that it was made with, so each
replacement asks whether the patch is still active.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import is_tensor, tf, unconverted
from tfspecs._types import Nest, Spec, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._log_probability import (
    has_known_probability,
    with_python_probability,
)

_Method = Callable[..., Nest]
_patch = Patch(
    __name__,
    reason="Gaussian noise, Ornstein-Uhlenbeck noise and the Python epsilon-greedy policy make one"
    " draw for all rows of a batch",
)


@_patch.replace("tf_agents.policies.gaussian_policy:GaussianPolicy._action")
def _gaussian(original: _Method) -> _Method:
    def action(self: Any, time_step: Nest, policy_state: Nest, seed: int | None) -> Nest:
        if not _patch.is_active:
            return original(self, time_step, policy_state, seed)
        seeds = _seed_stream(seed, "gaussian_noise")
        step = self._wrapped_policy.action(time_step, policy_state, seeds())
        add = functools.partial(_add_gaussian, seeds)
        noises = self._noise_distribution
        return step._replace(
            action=tf.nest.map_structure(add, step.action, self._action_spec, noises)
        )

    return action


@unconverted
def _add_gaussian(seeds: Callable[[], object], action: Tensor, spec: Spec, noise: Nest) -> Tensor:
    if len(noise.batch_shape) > len(spec.shape):  # Such as a `scale` for each row.
        if not action.shape.is_compatible_with(noise.batch_shape):
            _notices.say(_patch)
        distributions = sys.modules["tensorflow_probability"].distributions
        return action + distributions.BatchBroadcast(noise, tf.shape(action)).sample(seed=seeds())
    return action + noise.sample(_outer_shape(action, spec), seed=seeds())


@_patch.replace("tf_agents.policies.ou_noise_policy:OUNoisePolicy._action")
def _ornstein_uhlenbeck(original: _Method) -> _Method:
    def action(self: Any, time_step: Nest, policy_state: Nest, seed: int | None) -> Nest:
        if not (_patch.is_active and _has_no_stock_process(self)):
            return original(self, time_step, policy_state, seed)
        seeds = _seed_stream(seed, "ou_noise")
        noise_seeds = _seed_for_each(self._action_spec, seeds)
        step = self._wrapped_policy.action(time_step, policy_state, seeds())
        return step._replace(action=_add_processes(self, step.action, noise_seeds))

    return action


@unconverted
def _has_no_stock_process(policy: Any) -> bool:
    first = tf.nest.flatten(policy._ou_process)[0]
    return first is None or isinstance(first, _process_class())


@unconverted
def _seed_for_each(specs: Nest, seeds: Callable[[], object]) -> Nest:
    return tf.nest.map_structure(lambda _: seeds(), specs)


@unconverted
def _add_processes(policy: Any, actions: Nest, seeds: Nest) -> Nest:
    specs = policy._action_spec
    if policy._ou_process is None:
        make = functools.partial(_process_class(), policy._ou_damping, policy._ou_stddev)
        policy._ou_process = tf.nest.map_structure(make, specs, actions, seeds)
    leaves = zip(*map(tf.nest.flatten, (actions, specs, policy._ou_process, seeds)))
    noisy = [leaf + process(_outer_shape(leaf, spec), seed) for leaf, spec, process, seed in leaves]
    return tf.nest.pack_sequence_as(actions, noisy)


@functools.cache
def _process_class() -> type:
    @unconverted
    class ProcessPerRow(tf.Module):
        """`OUProcess` for any number of rows. A row that the last call lacked starts at 0.

        Its variable has the original's name and takes any shape, so old checkpoints restore.
        """

        def __init__(
            self, damping: float, stddev: float, spec: Spec, action: Tensor, seed: int | None
        ) -> None:
            super().__init__()
            self._damping, self._stddev, self._seed = damping, stddev, seed
            self._shape = spec.shape
            # XLA cannot change the shape of a variable, so it starts with that of the first call.
            shape = action.shape if action.shape.is_fully_defined() else spec.shape
            with tf.init_scope(), tf.name_scope("ornstein_uhlenbeck_noise"):
                zeros = tf.zeros(self._stored_shape(shape), spec.dtype)
                self._x = tf.Variable(zeros, trainable=False, shape=tf.TensorShape(None))

        def _stored_shape(self, shape: Nest) -> Nest:
            """One row is stored as TF-Agents stores it."""
            return self._shape if shape.num_elements() == self._shape.num_elements() else shape

        def __call__(self, outer_shape: Nest = (), seed: int | None = None) -> Tensor:
            shape = tf.concat([tf.cast(outer_shape, tf.int32), self._shape], 0)
            seed = self._seed if seed is None else seed
            noise = tf.random.normal(shape, stddev=self._stddev, dtype=self._x.dtype, seed=seed)
            kept = tf.reshape(self._x, [-1])[: tf.size(noise)]
            before = tf.pad(kept, [[0, tf.size(noise) - tf.size(kept)]])
            value = (1.0 - self._damping) * tf.reshape(before, shape) + noise
            is_one_row = self._stored_shape(value.shape) is self._shape
            stored = tf.constant(self._shape.as_list(), tf.int32) if is_one_row else shape
            # Grappler assumes that a variable already had the shape which is assigned to it. It
            # cannot know a shape that is sliced from a 0 which it has to compute.
            update = self._x.assign(tf.reshape(value, stored[tf.minimum(tf.size(kept), 0) :]))
            with tf.control_dependencies([update]):
                return tf.identity(value)

    return ProcessPerRow


@unconverted
def _outer_shape(action: Tensor, spec: Spec) -> list[int] | Tensor:
    rank = max(len(action.shape) - len(spec.shape), 0)
    outer = tf.TensorShape(action.shape[:rank])
    if outer.num_elements() != 1:
        _notices.say(_patch)
    return outer.as_list() if outer.is_fully_defined() else tf.shape(action)[:rank]


@unconverted
def _seed_stream(seed: int | None, salt: str) -> Callable[[], object]:
    return sys.modules["tensorflow_probability"].util.SeedStream(seed, salt)


@_patch.replace("tf_agents.policies.py_epsilon_greedy_policy:EpsilonGreedyPolicy._action")
def _python_epsilon_greedy(original: _Method) -> _Method:
    def action(self: Any, time_step: Nest, policy_state: Nest = (), seed: object = None) -> Nest:
        kinds: Nest = getattr(time_step, "step_type", None)
        shape = tuple(kinds.shape) if isinstance(kinds, np.ndarray) or is_tensor(kinds) else ()
        if getattr(self.info_spec, "log_probability", ()) != ():
            is_corrected = has_known_probability(self)
        else:
            is_corrected = len(shape) == 1 and shape[0] > 1
        if not is_corrected or seed is not None:
            return original(self, time_step, policy_state, seed)
        self._count += 1
        epsilon = self._get_epsilon()
        if epsilon > 0:
            _notices.say(_patch)
        explores = np.reshape([self._random_function() for _ in np.ndindex(shape)], shape) < epsilon
        step = self._greedy_policy.action(time_step, policy_state=policy_state)

        def choose(random: Nest, greedy: Nest) -> Nest:
            extra_axes = (1,) * (np.ndim(greedy) - len(shape))
            return np.where(explores.reshape(shape + extra_axes), random, greedy)

        taken = step.action
        if explores.any():
            random = self._random_policy.action(time_step).action
            taken = tf.nest.map_structure(choose, random, step.action)
        info = with_python_probability(self, epsilon, time_step, step, taken)
        return step._replace(action=taken, info=info)

    return action
