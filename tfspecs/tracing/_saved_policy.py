"""What TF-Agents' `PolicySaver` wrote, as a checked function. It does not need TF-Agents."""

from __future__ import annotations

import inspect
import operator
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Operand, Spec
from tfspecs.formats._files import read_specs
from tfspecs.formats._namedtuples import agents_class
from tfspecs.nest import map_structure, structure
from tfspecs.nest._structure import flatten_with_structure, without_wrappers
from tfspecs.ops import unbatch
from tfspecs.specs._algebra import without_outer_dims
from tfspecs.specs._describe import describe
from tfspecs.tracing._checked_function import CheckedFunction, Options, TraceKey
from tfspecs.tracing._function import Function
from tfspecs.tracing._inputs import Checked
from tfspecs.tracing._parameters import Parameters
from tfspecs.tracing._python_arguments import NO_ARGUMENTS, PythonSignature
from tfspecs.tracing._python_calls import refuse_python_calls
from tfspecs.tracing._results import Trace

_STEP_FIELDS = ("step_type", "reward", "discount", "observation")
_RESULT_FIELDS = ("action", "state", "info")


def is_saved_policy(saved: object) -> bool:
    functions = [getattr(saved, name, None) for name in ("action", "get_initial_state")]
    return all(getattr(function, "concrete_functions", None) for function in functions)


@unconverted
class SavedPolicy(Function):
    """`policy(time_step, policy_state)` gives a `PolicyStep`, and `action` is the same.

    Any other attribute, such as `get_train_step` or a registered function, is the SavedModel's.

    Attributes:
        time_step_spec, policy_state_spec, action_spec: the specs, without a batch dim.
    """

    def __init__(self, saved: Any, directory: pathlib.Path) -> None:
        self._saved = saved
        concrete = saved.action.concrete_functions[0]
        refuse_python_calls(concrete, f"{directory}: cannot run this policy")
        batched = _batched_specs(concrete)
        self._batch_size = tf.nest.flatten(batched)[0].shape[0]
        specs = [_plain(map_structure(_without_batch, argument)) for argument in batched]
        # With `input_fn_and_spec`, the one argument is whatever that function takes.
        self._takes_steps = getattr(specs[0], "_fields", None) == _STEP_FIELDS and len(specs) == 2
        self._read_specs(directory, specs)
        usual = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [inspect.Parameter("time_step" if self._takes_steps else "example", usual)]
        if self._takes_steps:
            specs[0] = self.time_step_spec
            has_state = structure(specs[1]).num_leaves
            default = inspect.Parameter.empty if has_state else specs[1]
            parameters.append(inspect.Parameter("policy_state", usual, default=default))
        self._checked = _PolicyAction(
            saved,
            concrete,
            self._batch_size,
            Parameters("action", inspect.Signature(parameters), len(specs)),
            specs,
        )

    def _read_specs(self, directory: pathlib.Path, specs: list[Nest]) -> None:
        """The graph's specs have no bounds, so those of the spec file are used where they agree."""
        try:
            stored = read_specs(directory, agents_class, "tensors")
        except FileNotFoundError:
            stored = {}
        stored = stored if isinstance(stored, dict) else {"collect_data_spec": stored}
        data = stored.get("collect_data_spec")
        self.action_spec = getattr(data, "action", None)
        self.policy_state_spec = specs[1] if self._takes_steps else stored.get("policy_state_spec")
        self.time_step_spec = None
        if self._takes_steps:
            fields = [
                _bounded(own, getattr(data, name, None))
                for name, own in zip(_STEP_FIELDS, specs[0])
            ]
            self.time_step_spec = agents_class("TimeStep", _STEP_FIELDS)(*fields)

    def __call__(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        if self._takes_steps:
            if args:
                args = (self._as_time_step(args[0]), *args[1:])
            elif "time_step" in kwargs:
                kwargs["time_step"] = self._as_time_step(kwargs["time_step"])
            if len(args) + len(kwargs) == 1 and structure(self.policy_state_spec).num_leaves:
                raise TypeError(
                    "this policy is recurrent, so it takes a time step and a state: start with"
                    " policy.get_initial_state(batch_size), and then pass each result's state"
                )
        return self._checked(args, kwargs)

    action = __call__

    def _as_time_step(self, step: Nest) -> Nest:
        """Takes a mapping, or any object with a time step's fields."""
        cls: Any = type(self.time_step_spec)
        if type(step) is cls:
            return step
        if isinstance(step, Mapping):
            if missing := [name for name in _STEP_FIELDS if name not in step]:
                raise TypeError(
                    f"the time step has no {missing[0]!r}: it needs {', '.join(_STEP_FIELDS)}"
                )
            return cls(*[step[name] for name in _STEP_FIELDS])
        has_fields = all(hasattr(step, name) for name in _STEP_FIELDS)
        return cls(*[getattr(step, name) for name in _STEP_FIELDS]) if has_fields else step

    def get_initial_state(self, batch_size: int | None = None) -> Nest:
        """The state for the start of an episode. Without `batch_size`, it has no batch axis."""
        rows = 1 if batch_size is None else batch_size
        if self._batch_size is None:
            state = self._saved.get_initial_state(tf.cast(rows, tf.int32))
        elif operator.index(rows) == self._batch_size:
            state = self._saved.get_initial_state()
        else:
            raise ValueError(_only_batches_of(self._batch_size))
        return _plain(unbatch(state) if batch_size is None else state)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or name == "distribution":
            raise AttributeError(f"a policy from load_function has no attribute {name!r}")
        return getattr(self._saved, name)


@unconverted
class _PolicyAction(CheckedFunction):
    """Every argument and every result of a policy has the batch axis."""

    def __init__(
        self,
        saved: object,
        concrete: Any,
        batch_size: int | None,
        parameters: Parameters,
        specs: list[Nest],
    ) -> None:
        super().__init__(None, parameters, specs, Options())
        self._saved = saved  # It owns the variables.
        self._concrete, self._batch_size = concrete, batch_size

    def select(
        self, checked: Checked, others: Mapping[str, Nest]
    ) -> tuple[Checked, PythonSignature, Sequence[Operand]]:
        if self._batch_size is not None and None not in checked.outer:
            rows = tf.TensorShape(checked.outer).num_elements()
            if rows != self._batch_size:
                raise ValueError(f"{_only_batches_of(self._batch_size)}, and got {rows}")
        return self.inputs.with_copies(checked, ()), NO_ARGUMENTS, ()

    def new_trace(self, key: TraceKey) -> Trace:
        concrete, inputs = self._concrete, self.inputs
        batched = _batched_specs(concrete)

        def call(leaves: list[Operand]) -> Nest:
            values = flatten_with_structure(inputs.as_arguments(inputs.pack(leaves)))[1]
            if self._batch_size is not None:
                shapes = [spec.shape for spec in tf.nest.flatten(batched)]
                values = list(map(tf.ensure_shape, values, shapes))
            args, kwargs = concrete.structured_input_signature
            rest = args[len(batched) :]
            result = concrete(*tf.nest.pack_sequence_as(batched, values), *rest, **kwargs)
            if getattr(result, "_fields", None) == _RESULT_FIELDS:
                return agents_class("PolicyStep", _RESULT_FIELDS)(*result)
            return result

        results = tf.nest.flatten(concrete.structured_outputs)
        ranks = [int(leaf is not None and leaf.shape.rank != 0) for leaf in results]
        return self.flat_trace(call, key, ranks)


def _batched_specs(concrete: Any) -> list[Nest]:
    """The specs of the arguments of a saved `action`, without its `seed`, which is None."""
    return [specs for specs in concrete.structured_input_signature[0] if specs is not None]


def _only_batches_of(size: int) -> str:
    return f"this policy was saved with batch_size={size}, so it takes only batches of {size}"


def _without_batch(spec: Spec) -> Spec:
    if isinstance(spec, tf.TensorSpec):
        return tf.TensorSpec(spec.shape[1:], spec.dtype)
    return without_outer_dims(spec, 1)


def _plain(nest: Nest) -> Nest:
    layout, leaves = flatten_with_structure(nest)
    return without_wrappers(layout).pack(leaves)


def _bounded(own: Nest, stored: Nest) -> Nest:
    """`stored` if it differs from `own` only in names and bounds, and otherwise `own`."""
    (layout, leaves), (other_layout, others) = map(flatten_with_structure, (own, stored))
    is_same = layout == other_layout and list(map(describe, leaves)) == list(map(describe, others))
    return stored if is_same else own
