"""Calling a policy's `tf.function` through the very graph that its public call would run."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Hashable, Sequence

from tfspecs._tensorflow import DirectCall, classes, count_traces, find_trace, private, tf
from tfspecs._types import Nest, Tensor
from tfspecs.nest import Structure
from tfspecs.nest._structure import flatten_with_structure

_MAX_SIGNATURES = 64
#: TensorFlow warns when 5 of the last 10 public calls of a method have traced, over all instances.
#: So a graph is called directly only after this many public calls that did not trace.
PUBLIC_CALLS = 3


class Arguments:
    """A time step and a policy state whose leaves are all eager tensors.

    Attributes:
        signature: equal for two calls if their containers, shapes and dtypes are.
    """

    __slots__ = ("_state", "_step", "signature", "tensors")

    def __init__(self, step: Structure, state: Structure, tensors: list[Tensor]) -> None:
        self._step, self._state, self.tensors = step, state, tensors
        self.signature: Hashable = (step, state, *map(private.eager_signature, tensors))

    def pack(self, tensors: Sequence[Tensor]) -> tuple[Nest, Nest]:
        """The time step and the state, made of these tensors."""
        count = self._step.num_leaves
        return self._step.pack(tensors[:count]), self._state.pack(tensors[count:])


def are_eager_tensors(leaves: Sequence[object]) -> bool:
    return {classes.EagerTensor}.issuperset(map(type, leaves))


def are_identical(first: Sequence[object], second: Sequence[object]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))


class _Graph:
    """One trace of a function, and the containers of its result."""

    def __init__(self, call: DirectCall, pack: Callable[[list[Tensor]], Nest]) -> None:
        self._call, self._pack = call, pack
        self._has_run = False
        self.public_calls = 0

    def __call__(self, tensors: list[Tensor]) -> Nest:
        outputs = self._call(tensors)
        result = self._pack(outputs)
        if not self._has_run:
            self._has_run = True
            structure, leaves = flatten_with_structure(result)
            if are_identical(leaves, outputs):
                self._pack = structure.pack  # It is several times as fast as TensorFlow's.
        return result


#: For each function, its number of traces, and the graph that each signature then ran.
_graphs: weakref.WeakKeyDictionary[object, tuple[int, dict[Hashable, _Graph | None]]]
_graphs = weakref.WeakKeyDictionary()


def call_function(function: Callable[..., Nest], arguments: Arguments) -> Nest:
    """`function(time_step, state)`, if `is_tf_function(function)` and `is_plain_eager()`.

    Only the public call ever traces, so there are the same traces as without this shortcut.
    """
    count, graphs = _graphs.get(function) or (-1, {})
    graph = graphs.get(arguments.signature) if count == count_traces(function) else None
    if graph is not None:
        if graph.public_calls >= PUBLIC_CALLS:
            return graph(arguments.tensors)
        graph.public_calls += 1
    result = function(*arguments.pack(arguments.tensors))
    if count != count_traces(function) or len(graphs) >= _MAX_SIGNATURES:
        _, graphs = _graphs[function] = count_traces(function), {}
    if arguments.signature not in graphs:
        graphs[arguments.signature] = _find_graph(function, arguments)
    return result


def _find_graph(function: object, arguments: Arguments) -> _Graph | None:
    # A state may hold one tensor twice. Distinct ones show the order in which the graph takes them.
    tensors = [tf.identity(tensor) for tensor in arguments.tensors]
    found = find_trace(function, arguments.pack(tensors))
    if found is None or not are_identical(found[1], tensors):
        return None
    call = DirectCall.of(found[0])
    return None if call is None else _Graph(call, found[0].function_type.pack_output)
