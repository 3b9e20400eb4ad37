"""Which results of a traced function have the batch as their first dim.

A trace shows only that a dim is unknown. It may be the batch, or a size that the data decides,
as after `tf.boolean_mask`. Such a size can be 1 by chance, so the graph is asked and not
the result.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tfspecs._tf import tf

_ALL = slice(None)
#: Ops whose results' sizes depend on the elements of some inputs, and those inputs.
_SIZED_BY = (
    (r"Where|Unique.*|ListDiff|Range|RaggedRange|NonMaxSuppression.*|.*Bincount", _ALL),
    (r"StringSplit.*|UnicodeDecode.*|DecodeRaw|RaggedGather|.*DynamicStitch|SparseSlice", _ALL),
    (r"Fill|Empty|(Stateless)?(Random(?!Shuffle)|Truncated).*|RaggedTensorToTensor", slice(0, 1)),
    (r"Reshape|BroadcastTo|Tile|(Mirror)?Pad(V2)?|SplitV|TopKV2|OneHot|SparseToDense", slice(1, 2)),
    (r"(Strided)?Slice|DynamicPartition|(Sparse)?Segment.*", slice(1, None)),
    (r"UnsortedSegment.*|ScatterNd|LinSpace", slice(2, 3)),
)
_SHAPE_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank"})
#: Ops that run a function of the graph, and how many of their inputs are not its arguments.
_CALLS = {"PartitionedCall": 0, "StatefulPartitionedCall": 0, "If": 1, "StatelessIf": 1}
#: Stands for an unknown inner dim while shapes are inferred. Any size but 1 serves.
_SOME_SIZE = 840

#: Whether the data can change a tensor's elements, and whether it can change its shape.
_Dependence = tuple[bool, bool]
_DATA: _Dependence = (True, False)


def first_dims_are_batch(concrete: Any) -> list[bool | None]:
    """For each result of a concrete function: True, False, or None if its graph does not tell."""
    tensors = list(map(_rows_of, concrete.graph.structured_outputs))
    graph = concrete.graph.as_graph_def(add_shapes=True)
    functions = {function.signature.name: function for function in graph.library.function}
    varying = _trace_dependence(graph.node, {}, functions)
    arguments = concrete.inputs[: len(concrete.inputs) - len(concrete.captured_inputs)]
    is_sized_by_data = [t is not None and _look_up(varying, t.name)[1] for t, _ in tensors]
    has_open_dims = any(not argument.shape[1:].is_fully_defined() for argument in arguments)
    if not (has_open_dims or any(is_sized_by_data)):
        return [None] * len(tensors)
    inferred = _with_batch_of_one(graph, arguments)
    answers: list[bool | None] = []
    for (tensor, extra), is_varying in zip(tensors, is_sized_by_data):
        size = None
        if tensor is not None and inferred is not None:
            size = inferred.get_tensor_by_name(tensor.name).shape[:1].num_elements()
        answers.append(size == 1 + extra if size is not None else False if is_varying else None)
    return answers


def _rows_of(result: Any) -> tuple[Any, int]:
    """A tensor with an entry for each row of `result`, and how many more entries it has."""
    if isinstance(result, tf.RaggedTensor):
        return result.row_splits, 1
    return result if isinstance(result, tf.Tensor) else None, 0


def _look_up(known: Mapping[str, Sequence[_Dependence]], reference: str) -> _Dependence:
    """A reference is `node`, `node:index` or, inside a function, `node:name:index`."""
    name, *rest = reference.split(":")
    outputs = known.get(name) or [_DATA]
    return outputs[min(int(rest[-1]) if rest else 0, len(outputs) - 1)]


def _trace_dependence(
    nodes: Sequence[Any], known: dict[str, list[_Dependence]], functions: Mapping[str, Any]
) -> dict[str, list[_Dependence]]:
    """Adds to `known` what the outputs of each node depend on. Nodes follow their inputs."""
    for node in nodes:
        inputs = [_look_up(known, name) for name in node.input if not name.startswith("^")]
        elements, shape = any(e for e, _ in inputs), any(s for _, s in inputs)
        if node.op in _CALLS:
            branches = [
                _through(functions[value.func.name], inputs[_CALLS[node.op] :], functions)
                for value in node.attr.values()
                if value.func.name in functions
            ]
            known[node.name] = [(True, any(s for _, s in sides)) for sides in zip(*branches)]
        elif node.op in _SHAPE_OPS:
            known[node.name] = [(shape, False)]
        else:
            sizes = next((inputs[at] for ops, at in _SIZED_BY if re.fullmatch(ops, node.op)), [])
            shape = (shape or any(e for e, _ in sizes)) and not _has_fixed_shapes(node)
            is_source = node.op == "Placeholder" or "Random" in node.op
            known[node.name] = [(elements or shape or is_source, shape)]
    return known


def _through(
    function: Any, inputs: Sequence[_Dependence], functions: Mapping[str, Any]
) -> list[_Dependence]:
    arguments = {arg.name: [given] for arg, given in zip(function.signature.input_arg, inputs)}
    known = _trace_dependence(function.node_def, arguments, functions)
    return [_look_up(known, function.ret[arg.name]) for arg in function.signature.output_arg]


def _has_fixed_shapes(node: Any) -> bool:
    shapes = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else []
    return bool(shapes) and all(tf.TensorShape(shape).is_fully_defined() for shape in shapes)


def _with_batch_of_one(graph_def: Any, arguments: Sequence[Any]) -> Any:
    """The graph with its shapes inferred again for a batch of one, or None if that fails."""
    by_name = {argument.op.name: argument for argument in arguments}
    for node in graph_def.node:
        argument = by_name.get(node.name)
        if argument is not None and argument.shape.rank and argument.shape[0] is None:
            sizes = [1, *(_SOME_SIZE if size is None else size for size in argument.shape[1:])]
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(sizes).as_proto())
    graph = tf.Graph()
    try:
        with graph.as_default():
            tf.graph_util.import_graph_def(graph_def, name="")
    except ValueError:
        return None
    return graph
