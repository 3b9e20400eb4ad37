"""`PyTFEagerPolicy` and `SavedModelPyTFEagerPolicy`: arrays go straight to the policy's graph."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs._tensorflow import (
    ARRAY_TYPES,
    classes,
    is_plain_eager,
    is_tf_function,
    to_tensor,
    unconverted,
)
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.fast_paths._function_calls import are_eager_tensors
from tfspecs.agents.fast_paths.tracing._wrappers import call_wrapped_policy
from tfspecs.nest._structure import flatten_with_structure

_patch = Patch(__name__)

_BATCHABLE = ARRAY_TYPES | {int, float, bool}


@_patch.replace(
    "tf_agents.policies.py_tf_eager_policy:PyTFEagerPolicyBase._action", with_owner=True
)
def _fast_action(original: Callable[..., Nest], owner: type) -> Callable[..., Nest]:
    module = sys.modules[owner.__module__]

    # AutoGraph converts this function, and through it the original.
    def _action(self: object, time_step: Nest, policy_state: Nest, seed: object = None) -> Nest:
        if seed is None and _patch.is_active:
            step = _act(module, self, time_step, policy_state)
            if step is not NotImplemented:
                return step
        return original(self, time_step, policy_state, seed)

    return _action


@unconverted
def _act(module: ModuleType, wrapper: Any, time_step: Nest, state: Nest) -> Nest:
    """The wrapper's result, or NotImplemented if nothing was done and the original must run."""
    if not is_plain_eager():
        return NotImplemented
    function, adds_batch = wrapper._policy_action_fn, wrapper._batch_time_steps
    try:
        step_structure, leaves = flatten_with_structure(time_step)
        tensors = _as_batch(leaves) if adds_batch else _as_tensors(leaves)
        state_structure, leaves = flatten_with_structure(state)
    except (TypeError, ValueError):
        return NotImplemented
    if tensors is None:
        return NotImplemented
    if is_tf_function(function) and (state_tensors := _state_for(function, leaves)) is not None:
        args = step_structure.pack(tensors), state_structure.pack(state_tensors)
        step = call_wrapped_policy(function, args)
    else:
        step = function(step_structure.pack(tensors), state)
    if not adds_batch:
        return step
    unbatch = module.nest_utils.unbatch_nested_tensors_to_arrays
    return step._replace(action=unbatch(step.action), info=unbatch(step.info))


def _state_for(function: Any, leaves: list[Any]) -> list[Tensor] | None:
    """The state's tensors, or None if the function must convert them."""
    if are_eager_tensors(leaves):
        return leaves
    # A signature casts an array to its own dtype, and refuses a tensor of another.
    return _as_tensors(leaves) if function.input_signature is None else None


def _as_batch(leaves: list[object]) -> list[Tensor] | None:
    """A batch of one for each leaf, or None unless all are plain numbers or arrays of them."""
    tensors = []
    for leaf in leaves:
        if type(leaf) not in _BATCHABLE or (array := np.asarray(leaf)).dtype.kind not in "biuf":
            return None
        tensors.append(to_tensor(array[None]))
    return tensors


def _as_tensors(leaves: list[Any]) -> list[Tensor] | None:
    """A tensor for each leaf, or None unless all are eager tensors or arrays of numbers."""
    tensors = []
    for leaf in leaves:
        if type(leaf) is classes.EagerTensor:
            tensors.append(leaf)
        elif type(leaf) is np.ndarray and leaf.dtype.kind in "biuf":
            tensors.append(to_tensor(leaf))
        else:
            return None
    return tensors
