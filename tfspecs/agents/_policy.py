"""`PyTFEagerPolicy` on the fast path."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tfspecs._tf import unconverted
from tfspecs.agents._upstream import upstream, with_arguments_of
from tfspecs.checks._gate import Admitted, Gate, gate_for
from tfspecs.checks._report import SpecError, failure
from tfspecs.nest import map_structure, structure
from tfspecs.ops._door import Door, as_input, signature_spec
from tfspecs.specs._leaves import Shape
from tfspecs.specs._rows import add_axis

_Base: Any = upstream("policies.py_tf_eager_policy").PyTFEagerPolicy

_MAX_DOORS = 32
_STATELESS = Admitted([], None, [])


@unconverted
class PyTFEagerPolicy(_Base):
    """TF-Agents' class, which checks each time step by key and says what is wrong with it.

    With `use_tf_function=True`, a step is one call of a traced function on flat tensors.
    `jit_compile=True` also compiles that with XLA. With `batch_time_steps=True`, a time
    step that already has a batch axis keeps it, and so does its action.
    """

    @with_arguments_of(_Base)
    def __init__(self, *args: Any, jit_compile: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._jit_compile = jit_compile
        self._step_gate = gate_for(self._policy.time_step_spec)
        self._state_gate = gate_for(self._policy.policy_state_spec)
        self._is_checked = getattr(self._policy, "validate_args", True)
        specs = self._step_gate.specs + self._state_gate.specs
        # For a spec with an unknown dim, TF-Agents' own function traces with the real one.
        has_shapes = all(spec.shape.is_fully_defined() for spec in specs)
        self._is_flat = jit_compile or (self._use_tf_function and has_shapes)
        self._doors: dict[Any, Door] = {}
        self._first_outer: Shape | None = None

    def _get_initial_state(self, batch_size: int | None) -> Any:
        if batch_size is None and self._batch_time_steps:
            batch_size = 1  # TF-Agents takes 0, which no time step fits.
        return super()._get_initial_state(batch_size)

    def _action(self, time_step: Any, policy_state: Any, seed: Any = None) -> Any:
        if not self._is_checked:
            return super()._action(time_step, policy_state, seed)
        leaves, outer, _ = _admit("time_step", self._step_gate, time_step, None)
        is_single = self._batch_time_steps and not outer
        if is_single:
            leaves, outer = list(map(add_axis, leaves)), (1,)
        state = _STATELESS
        if self._state_gate.specs:
            state = _admit("policy_state", self._state_gate, policy_state, None)
            if state.outer and outer and state.outer[0] != outer[0]:
                _admit("policy_state", self._state_gate, policy_state, outer[:1])
        step = self._run(leaves + state.leaves, outer or (), state.outer, seed)
        if not self._batch_time_steps:
            return step
        convert = _first_row if is_single else _as_array
        return step._replace(
            action=map_structure(convert, step.action), info=map_structure(convert, step.info)
        )

    def _run(self, leaves: list[Any], outer: Shape, state_outer: Shape | None, seed: Any) -> Any:
        is_fixed_seed = seed is None or isinstance(seed, (int, np.integer))
        # The first batch size gets a trace of its own, and all later ones share another.
        self._first_outer = self._first_outer or outer
        if outer != self._first_outer:
            outer = (None,) * len(outer)
            state_outer = state_outer and (None,) * len(state_outer)
        key = (outer, state_outer, seed if is_fixed_seed else None)
        door = self._doors.get(key)
        if door is None:
            if len(self._doors) >= _MAX_DOORS:
                del self._doors[next(iter(self._doors))]
            door = self._doors[key] = self._make_door(*key)
        if self._is_flat and is_fixed_seed:
            results = door(leaves)
            return door.outputs.pack(results)
        arguments = door.inputs.pack(list(map(as_input, leaves, door.specs)))
        return _act(self._policy_action_fn, seed, arguments)

    def _make_door(self, outer: Shape, state_outer: Shape | None, seed: Any) -> Door:
        specs = [signature_spec(spec, outer) for spec in self._step_gate.specs]
        specs += [signature_spec(spec, state_outer or ()) for spec in self._state_gate.specs]
        inputs = structure((self._step_gate.nest, self._state_gate.nest))
        act = functools.partial(_act, self._policy.action, seed)
        return Door(act, inputs, specs, self._jit_compile)


def _act(action: Any, seed: Any, arguments: tuple[Any, Any]) -> Any:
    return action(*arguments) if seed is None else action(*arguments, seed=seed)


def _admit(name: str, gate: Gate, values: Any, outer: Shape | None) -> Admitted:
    try:
        return gate.admit(values, outer, True, cast=True)
    except SpecError as error:
        raise failure(error.report, name) from None


def _as_array(tensor: Any) -> Any:
    return np.asarray(tensor.numpy())


def _first_row(tensor: Any) -> Any:
    return _as_array(tensor).squeeze(0)
