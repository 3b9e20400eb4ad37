"""`PyTFEagerPolicy`, which checks its inputs and calls a traced function on flat tensors."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import is_tensor, unconverted
from tfspecs._types import Array, Nest, Shape
from tfspecs.agents._checked._policy_inputs import Policy, PolicyInputs, validate
from tfspecs.agents._upstream import upstream, with_arguments_of
from tfspecs.agents.repairs._loaded_policies import with_policy_specs
from tfspecs.checks import SpecError
from tfspecs.checks._checker import Validated
from tfspecs.nest import map_structure
from tfspecs.specs._outer_axes import add_axis
from tfspecs.tracing._traced_function import TracedFunction, as_input, signature_spec

_Base: Any = upstream("policies.py_tf_eager_policy").PyTFEagerPolicy
_agents_common = upstream("utils.common")


@unconverted
class PyTFEagerPolicy(_Base):
    """TF-Agents' `PyTFEagerPolicy`, which also checks each time step by key against its spec.

    Inputs that depart from the specs in a harmless way, such as a state of `()` or one
    discount for a whole batch, reach the policy as they do in TF-Agents. Any other mismatch
    is a SpecError that names the leaf.

    Args:
        policy: the `TFPolicy` to run on NumPy arrays, or a saved one from `tf.saved_model.load`.
        use_tf_function: make each step one call of a traced function.
        batch_time_steps: add a batch axis to each time step, and remove it from the action.
            A time step that already has a batch axis keeps it, and so does its action.
        jit_compile: trace the policy, and compile it with XLA.

    >>> from tf_agents.policies.random_tf_policy import RandomTFPolicy
    >>> from tf_agents.trajectories import restart, time_step_spec
    >>> action_spec = tfspecs.BoundedTensorSpec([], tf.int32, 0, 3)
    >>> policy = RandomTFPolicy(time_step_spec(tf.TensorSpec([2])), action_spec)
    >>> step = PyTFEagerPolicy(policy).action(restart(np.zeros(2, np.float32)))
    >>> tfspecs.contains(step.action, action_spec)
    True
    """

    @with_arguments_of(_Base)
    def __init__(self, *args: object, jit_compile: bool = False, **kwargs: object) -> None:
        args, kwargs = with_policy_specs(args, kwargs)
        super().__init__(*args, **kwargs)
        if jit_compile:
            self._policy_action_fn = _agents_common.function(self._policy.action, jit_compile=True)
        self._calls = _Calls(self._policy, jit_compile)
        #: Whether the policy has failed on an empty state. The slow attempt is not repeated.
        self._needs_state = False
        #: The last state that the policy made, which it can read even if its spec says otherwise.
        self._own_state: object = ()
        #: Our traces replace this function only while a subclass has not set another.
        self._traced_action = (
            self._policy_action_fn if jit_compile or self._use_tf_function else None
        )

    def _get_initial_state(self, batch_size: int | None) -> Nest:
        if batch_size is None and self._batch_time_steps:
            batch_size = 1  # TF-Agents uses 0 here, which matches no time step.
        state = self._own_state = super()._get_initial_state(batch_size)
        return state

    def _action(self, time_step: Nest, policy_state: Nest, seed: object = None) -> Nest:
        inputs = self._calls.inputs
        if not inputs.are_checked:
            return super()._action(time_step, policy_state, seed)
        if inputs.may_use_extras(time_step, policy_state):
            # If the policy cannot use them, the check below drops or reports them.
            with contextlib.suppress(Exception):
                return super()._action(time_step, policy_state, seed)
        try:
            step = validate("time_step", inputs.step, time_step)
        except SpecError as error:
            return self._action_for_mismatch(error, time_step, policy_state, seed)
        is_single = self._batch_time_steps and not step.outer
        outer = (1,) if is_single else step.outer or ()
        try:
            state = inputs.validate_state(policy_state, outer)
        except SpecError as error:
            time_step = inputs.step_structure(time_step).pack(step.leaves)
            return self._action_for_mismatch(error, time_step, policy_state, seed)
        leaves = (list(map(add_axis, step.leaves)) if is_single else step.leaves) + state.leaves
        if (
            self._policy_action_fn is self._traced_action
            and inputs.have_shapes
            and (seed is None or isinstance(seed, (int, np.integer)))
        ):
            traced = self._calls.traced_function(time_step, outer, state, seed)
            results = traced(leaves)
            result = traced.outputs.pack(results)
        else:
            traced = self._calls.traced_function(time_step, outer, state, None)
            arguments = traced.inputs.pack(list(map(as_input, leaves, traced.specs)))
            result = _act(self._policy_action_fn, seed, arguments)
        self._own_state = result.state
        if not self._batch_time_steps:
            return result
        convert = _first_row if is_single else _as_numpy
        return result._replace(
            action=map_structure(convert, result.action), info=map_structure(convert, result.info)
        )

    def _action_for_mismatch(
        self, error: SpecError, time_step: Nest, policy_state: Nest, seed: object
    ) -> Nest:
        """TF-Agents' own result for inputs that do not fit the specs, if it can be trusted.

        A policy that cannot start an episode without a state is given its initial one.
        """
        inputs = self._calls.inputs
        outer = inputs.readable_observation_dims(error, time_step)
        batch = (1,) if self._batch_time_steps and not outer else (outer or ())[:1]
        if not inputs.is_readable_state(policy_state, batch, policy_state is self._own_state):
            inputs.validate_state(policy_state, batch)
            raise error
        lacks_first_state = inputs.lacks_first_state(time_step, policy_state)
        cause = None
        if not (lacks_first_state and self._needs_state):
            try:
                result = super()._action(time_step, policy_state, seed)
            except Exception as failure:
                cause = failure
            else:
                if inputs.has_action_shapes(result.action, outer):
                    self._own_state = result.state
                    return result
        if not lacks_first_state:
            raise error from cause
        state = self.get_initial_state(outer[0] if outer else 1)
        if inputs.lacks_first_state(time_step, state):
            raise error from cause
        result = PyTFEagerPolicy._action(self, time_step, state, seed)
        self._needs_state = True
        return result


@unconverted
class _Calls:
    """A policy's checks and traced functions. A deep copy or a pickle starts with no traces."""

    def __init__(self, policy: Policy, jit_compile: bool) -> None:
        self.inputs = PolicyInputs(policy)
        self._policy, self._jit_compile = policy, jit_compile
        # No trace is ever dropped, because a seeded one holds the state of its random stream.
        self._traced_functions: dict[tuple[object, ...], TracedFunction] = {}
        self._first_sizes: dict[tuple[object, ...], Shape] = {}

    def __reduce__(self) -> tuple[type, tuple[object, bool]]:
        return type(self), (self._policy, self._jit_compile)

    def traced_function(
        self, time_step: Nest, outer: Shape, state: Validated, seed: object
    ) -> TracedFunction:
        """For each seed, the first batch size has its own trace, and later ones share one."""
        variant, state_outer = (type(time_step), seed, len(outer)), state.outer or ()
        if self._first_sizes.setdefault(variant, outer) != outer:
            outer, state_outer = (None,) * len(outer), (None,) * len(state_outer)
        key = (variant, outer, state_outer)
        traced = self._traced_functions.get(key)
        if traced is None:
            specs = [signature_spec(spec, outer) for spec in self.inputs.step.specs]
            specs += [signature_spec(spec, state_outer) for spec in self.inputs.state.specs]
            act = functools.partial(_act, self._policy.action, seed)
            structure = self.inputs.arguments_structure(time_step)
            traced = self._traced_functions[key] = TracedFunction(
                act, structure, specs, self._jit_compile
            )
        return traced


def _act(action: Callable[..., Nest], seed: object, arguments: tuple[Nest, Nest]) -> Nest:
    return action(*arguments) if seed is None else action(*arguments, seed=seed)


def _as_numpy(leaf: Any) -> Array:
    return np.asarray(leaf.numpy()) if is_tensor(leaf) else np.array(leaf)


def _first_row(leaf: object) -> Array:
    return _as_numpy(leaf).squeeze(0)
