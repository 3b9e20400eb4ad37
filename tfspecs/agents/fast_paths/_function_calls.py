"""Calling a `tf.function` through the very graph that its public call would run."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tfspecs._tensorflow import (
    DirectCall,
    classes,
    count_traces,
    find_trace,
    is_plain_eager,
    private,
    tf,
    unconverted,
)
from tfspecs._types import Nest, Tensor
from tfspecs.nest import Structure
from tfspecs.nest._structure import flatten_with_structure

_MAX_SIGNATURES = 64
#: TensorFlow warns when 5 of the last 10 public calls of a method have traced, over all instances.
#: So a graph is called directly only after this many public calls that did not trace.
PUBLIC_CALLS = 3
#: The classes of the leaves that a graph holds as they are.
CONSTANTS = frozenset([type(None), bool, int, float, str])


class Arguments:
    """The positional and keyword arguments of a call, whose leaves are eager tensors or constants.

    Attributes:
        signature: equal for two calls if their containers, shapes, dtypes and constants are.
    """

    __slots__ = ("_constants", "signature", "structure", "tensors")

    def __init__(
        self,
        structure: Structure,
        tensors: list[Tensor],
        constants: Sequence[tuple[int, object]] = (),
    ) -> None:
        self.structure, self.tensors, self._constants = structure, tensors, constants
        self.signature: Hashable = (
            structure,
            repr(constants)
            if constants
            else None,  # Unlike their texts, 1, 1.0 and True are equal.
            *map(private.eager_signature, tensors),
        )

    @classmethod
    def of(cls, args: tuple[Nest, ...], kwargs: dict[str, Nest]) -> Arguments | None:
        """None for any other leaf, such as an array, which a call may treat differently."""
        try:
            structure, leaves = flatten_with_structure((args, kwargs))
        except (TypeError, ValueError):
            return None
        if are_eager_tensors(leaves):
            return cls(structure, leaves)
        tensors, constants = split_constants(leaves)
        return cls(structure, tensors, constants) if are_eager_tensors(tensors) else None

    def pack(self, tensors: Sequence[Tensor]) -> tuple[tuple[Nest, ...], dict[str, Nest]]:
        """The arguments, made of these tensors."""
        return self.structure.pack(with_constants(list(tensors), self._constants))

    def key_order(self) -> str:
        """It tells apart structures that differ only in the order of a dict's keys."""
        return repr(self.structure.pack(range(self.structure.num_leaves)))


def split_constants(leaves: list[Any]) -> tuple[list[Any], list[tuple[int, object]]]:
    """The other leaves, and each constant with its index."""
    constants = [(index, leaf) for index, leaf in enumerate(leaves) if type(leaf) in CONSTANTS]
    return [leaf for leaf in leaves if type(leaf) not in CONSTANTS], constants


def with_constants(leaves: list[Any], constants: Sequence[tuple[int, object]]) -> list[Any]:
    for index, constant in constants:
        leaves.insert(index, constant)
    return leaves


def are_eager_tensors(leaves: Sequence[object]) -> bool:
    return {classes.EagerTensor}.issuperset(map(type, leaves))


def are_identical(first: Sequence[object], second: Sequence[object]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))


class ExistingGraph:
    """One trace of a function, and the containers of its result."""

    def __init__(
        self, call: Callable[[list[Tensor]], list[Tensor]], pack: Callable[[list[Tensor]], Nest]
    ) -> None:
        self._call, self._pack = call, pack
        self._has_run = False
        self.public_calls = 0

    def __call__(self, tensors: list[Tensor]) -> Nest:
        outputs = self._call(tensors)
        result = self._pack(outputs)
        if not self._has_run:
            self._has_run = True
            structure, leaves = flatten_with_structure(result)
            leaves, constants = split_constants(leaves)
            if are_identical(leaves, outputs):  # Our packing is several times as fast.
                self._pack = lambda leaves: structure.pack(with_constants(leaves, constants))
        return result


class _Graphs(dict):
    """The graph that each signature ran, while a function has `count` traces."""

    count = -1

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return dict, ()  # A copy of the function starts anew.


def graphs_of(function: object) -> _Graphs:
    """They are kept in the function, since a graph can refer to it."""
    graphs, count = vars(function).get("_tfspecs_graphs"), count_traces(function)
    if type(graphs) is not _Graphs or graphs.count != count or len(graphs) > _MAX_SIGNATURES:
        graphs = vars(function)["_tfspecs_graphs"] = _Graphs()
        graphs.count = count
    return graphs


@unconverted
def call_function(function: Any, args: tuple[Nest, ...], kwargs: dict[str, Nest]) -> Nest:
    """`function(*args, **kwargs)`, if `is_tf_function(function)`.

    Only the public call ever traces, so there are the same traces as without this shortcut.
    """
    arguments = Arguments.of(args, kwargs) if is_plain_eager() else None
    if arguments is None:
        return private.Function.__call__(function, *args, **kwargs)
    graph = graphs_of(function).get(arguments.signature)
    if graph is not None:
        if graph.public_calls >= PUBLIC_CALLS:
            return graph(arguments.tensors)
        graph.public_calls += 1
    result = private.Function.__call__(function, *args, **kwargs)
    graphs = graphs_of(function)
    if arguments.signature not in graphs:
        graphs[arguments.signature] = _find_graph(function, arguments)
    return result


def _find_graph(function: object, arguments: Arguments) -> ExistingGraph | None:
    # A call may get one tensor twice. Distinct ones show the order in which the graph takes them.
    tensors = [tf.identity(tensor) for tensor in arguments.tensors]
    found = find_trace(function, *arguments.pack(tensors))
    if found is None:
        return None
    concrete, inputs = found
    places = {id(tensor): index for index, tensor in enumerate(tensors)}
    order = [places.get(id(tensor), -1) for tensor in inputs]
    call: Any = DirectCall.of(concrete)
    if call is None or -1 in order:
        return None
    if order != list(range(len(tensors))):  # Keyword arguments are in the signature's order.
        call = functools.partial(_in_order, call, order)
    return ExistingGraph(call, concrete.function_type.pack_output)


def _in_order(call: DirectCall, order: list[int], tensors: list[Tensor]) -> list[Tensor]:
    return call([tensors[index] for index in order])
