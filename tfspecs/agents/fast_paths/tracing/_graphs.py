"""Tracing a call into a graph that has the effects, the errors and the result of the eager call."""

from __future__ import annotations

import random
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from tfspecs._tensorflow import DirectCall, classes, private, tf
from tfspecs._types import Nest, Tensor
from tfspecs.agents.fast_paths._function_calls import Arguments, split_constants, with_constants
from tfspecs.agents.fast_paths.tracing._guard import Guard
from tfspecs.agents.fast_paths.tracing._refusal import Refusal, describe
from tfspecs.agents.fast_paths.tracing._watch import Trace, Watch
from tfspecs.nest._structure import flatten_with_structure

#: The ops without effects that can fail for some values of their inputs.
_FALLIBLE = frozenset(
    "Assert CheckNumerics CheckNumericsV2 Cholesky FloorDiv FloorMod GatherNd GatherV2"
    " MatrixInverse MatrixSolve MatrixTriangularSolve PartitionedCall ResourceGather"
    " ScatterNd SparseSoftmaxCrossEntropyWithLogits StatelessIf StatelessWhile"
    " TensorScatterAdd TensorScatterUpdate Case If While StatefulPartitionedCall".split()
)
_READS = frozenset(["ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"])


class _Seeds:
    """A seed for each random op. With the global one, all graphs would draw the same numbers."""

    def __init__(self) -> None:
        self._token: object = None
        self._generator = random.Random(0)

    def next(self, global_seed: int | None) -> int:
        """The seeds repeat after each `set_seed`, and take nothing from the eager stream."""
        token = private.seed_token()
        if token is not self._token:
            self._token, self._generator = token, random.Random(repr(global_seed))
        return self._generator.randrange(1, 2**31 - 1)


_seeds = _Seeds()


class Graph:
    """The trace of a call with one signature. Raises a `Refusal` if there is none.

    Args:
        call: takes the positional and the keyword arguments.
        check_names: see `Trace`. With None, the trace refuses only what fails.

    Attributes:
        guard: what must hold for it to be used.
        is_random: whether it draws random numbers.
        has_effects: whether it changes a variable or writes anything.
    """

    guard: Guard

    def __init__(
        self,
        call: Callable[..., Nest],
        arguments: Arguments,
        watch: Watch,
        check_names: Callable[[], object] | None,
    ) -> None:
        self.is_random, self.has_effects, self.uses = False, False, 0
        self._kept = watch.kept_results
        global_seed, own_seeds = private.context()._seed, set()

        def on_random_op(frame: FrameType) -> None:
            self.is_random = True
            is_seeded = global_seed is not None or frame.f_locals["op_seed"] is not None
            if is_seeded and check_names and _is_in_loop():
                raise Refusal(
                    "a graph's loop draws its numbers in no fixed order", watch.last_place
                )
            seed = _seeds.next(global_seed) if is_seeded else None
            tf.compat.v1.get_default_graph().seed = seed
            own_seeds.add(seed)

        def traced(*tensors: Tensor) -> list[Tensor]:
            graph, current = tf.compat.v1.get_default_graph(), tf.compat.v1.get_default_graph
            trace = Trace(
                is_strict=check_names is not None,
                is_in_control_flow=lambda: current() is not graph,
                check_names=check_names or object,
                on_random_op=on_random_op,
            )
            args, kwargs = arguments.pack(tensors)
            earlier = [owner[name] for owner, name in self._kept]
            scope = tf.compat.v1.get_variable_scope()
            caching_device = scope.caching_device
            try:
                with tf.variable_creator_scope(_refuse_variable):
                    result = watch.run_traced(lambda: call(*args, **kwargs), trace)
                kept = [owner[name] for owner, name in self._kept]
            finally:
                self._keep(earlier)
                # `tf.map_fn` and `tf.scan` set it, and leave it set if their function fails.
                scope.set_caching_device(caching_device)
            if not set(map(id, earlier)).isdisjoint(map(id, (*kept, *graph.external_captures))):
                raise Refusal("it reads a tensor that the call before it has kept")
            if check_names and not _seeds_in_functions(graph) <= own_seeds:
                # Each call of it in a graph would start the same numbers from their beginning.
                raise Refusal("it calls a `tf.function` that draws seeded random numbers")
            self.has_effects, self.form = _order_effects(graph), form_of(result)
            return self._take_apart((result, kept))

        traced.__name__ = call.__name__
        specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in arguments.tensors]
        try:
            concrete = tf.function(traced, autograph=False).get_concrete_function(*specs)
        except Exception as error:  # The call reads the value of a tensor in Python, for example.
            refusal = Refusal(f"a trace fails with {describe(error)}", watch.last_place)
            raise watch.refusal or refusal from None
        direct = DirectCall.of(concrete)
        if direct is None:
            raise Refusal("its graph cannot be called directly")
        self._call = direct

    def _take_apart(self, result: Nest) -> list[Tensor]:
        self._structure, leaves = flatten_with_structure(result)
        tensors, self._constants = split_constants(leaves)
        for leaf in tensors:
            if not isinstance(leaf, classes.Tensor):
                raise Refusal(f"it returns a {type(leaf).__name__}, and not a tensor")
        return tensors

    def __call__(self, tensors: list[Tensor]) -> Nest:
        result, kept = self._structure.pack(with_constants(self._call(tensors), self._constants))
        self._keep(kept)
        return result

    def _keep(self, tensors: list[Tensor]) -> None:
        for (owner, name), tensor in zip(self._kept, tensors):
            owner[name] = tensor


def form_of(result: Nest) -> object:
    """What the result of a graph must share with the eager one."""
    structure, leaves = flatten_with_structure(result)
    return structure, [x.dtype if isinstance(x, classes.Tensor) else type(x) for x in leaves]


def _refuse_variable(create: object, **options: object) -> NoReturn:
    raise Refusal("it creates a variable")


def _is_in_loop() -> bool:
    graph = tf.compat.v1.get_default_graph()
    while graph.building_function and not type(graph).__name__.startswith("While"):
        graph = graph.outer_graph
    return bool(graph.building_function)


def _seeds_in_functions(graph: Any) -> set[int]:
    """Those of the seeded random ops in a graph's branches, loops and called functions."""
    return {
        node.attr["seed"].i
        for function in graph._functions.values()
        for node in function.cached_definition.node_def
        if "seed2" in node.attr and (node.attr["seed"].i or node.attr["seed2"].i)
    }


def _order_effects(graph: Any) -> bool:
    """Makes the ops that write or can fail run in the program's order, and says if any writes.

    So an error leaves the variables as the eager call would: a loss of NaN reaches no weight.
    """
    ordered, has_effects = [], False
    for op in graph.get_operations():
        writes = op.type == "PrintV2" or (
            op._is_stateful
            and op.type not in _READS
            and any(tensor.dtype == tf.resource for tensor in op.inputs)
        )
        has_effects |= writes
        if writes or op.type in _FALLIBLE:
            ordered.append(op)
    for earlier, later in zip(ordered, ordered[1:]) if has_effects else ():
        later._add_control_input(earlier)
    return has_effects
