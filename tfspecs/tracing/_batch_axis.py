"""Which results of a traced function have the batch as their first dim.

A trace shows only that a dim is unknown. It may be the batch, or a size that the data decides,
as after `tf.boolean_mask`. Such a size can be 1 by chance, so the shape of one result does not
tell the two apart, and this module reads the graph instead. Where that gives no evidence either
way, the size of the result decides.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Spec


class _Node(Protocol):
    """TensorFlow's `NodeDef`."""

    name: str
    op: str
    input: Sequence[str]
    attr: Mapping[str, Any]


class _Named(Protocol):
    """A symbolic tensor, or an argument of a function in a graph."""

    name: str


class _Signature(Protocol):
    """TensorFlow's `OpDef`."""

    input_arg: Sequence[_Named]
    output_arg: Sequence[_Named]


class _Function(Protocol):
    """TensorFlow's `FunctionDef`."""

    signature: _Signature
    node_def: Sequence[_Node]
    ret: Mapping[str, str]


class _Dependence(NamedTuple):
    """What the data can change in a tensor."""

    elements: bool = False
    first_element: bool = False
    rows: bool = False  # The size of its first dim.
    is_constant: bool = False


#: The data decides the elements, but not the number of rows.
_DATA = _Dependence(elements=True, first_element=True)
#: The data decides the number of rows too.
_VARYING = _Dependence(elements=True, first_element=True, rows=True)

#: Ops whose number of rows follows from the elements of an input, and that input's index.
_COUNTS_ELEMENTS = {
    r"Where|Unique.*|ListDiff|NonMaxSuppression.*|.*SetOperation|StringSplit.*|Bincount": 0,
    r"DynamicPartition|Segment.*|TopKV2|Range|Tile": 1,
    r"LinSpace": 2,
}
#: Ops whose number of rows is the first element of an input, and that input's index.
_TAKES_SIZES = {
    r"Fill|Empty|(Stateless)?(Random(?!Shuffle)|Truncated).*|Range": 0,
    r"Reshape|BroadcastTo|StridedSlice": 1,
    r"(Strided)?Slice|Range": 2,
}
#: Ops whose rows vary if those of an input do, and that input's index. So do the rows of any op
#: whose other inputs are constants.
_KEEPS_ROWS = {
    r"Reshape|(Strided)?Slice|ConcatV2|OneHot|(Batch)?MatMul.*|Conv[23]D|BiasAdd": 0,
    r"AddV2|Sub|Mul|RealDiv|Floor.*|M(ax|in)imum|Greater.*|Less.*|(Not)?Equal|Select.*": 0,
    r"AddV2|Sub|Mul|RealDiv|Gather(V2|Nd)|ResourceGather(Nd)?": 1,
}
#: Ops that run functions of the graph, and how many of their inputs are not arguments.
_CALLS = {r"(Stateful)?PartitionedCall": 0, r"(Stateless)?(If|Case)": 1}
#: Stand for the batch and for any other unknown dim while shapes are inferred.
_ROWS, _SOME_SIZE = 1013, 840


def outer_ranks_of_results(concrete: Any, specs: Sequence[Spec], ranks: Sequence[int]) -> list[int]:
    """For each result of a concrete function, how many of its first dims can be outer dims.

    `ranks` has the number of outer dims of each of `specs`.
    """
    results = concrete.graph.structured_outputs
    counts = [_unknown_first_dims(result, max(ranks, default=0)) for result in results]
    if not any(counts):
        return counts
    graph = concrete.graph.as_graph_def(add_shapes=True)
    functions = {function.signature.name: function for function in graph.library.function}
    arguments = dict(zip((tensor.op.name for tensor in concrete.inputs), _arguments(specs, ranks)))
    known = {name: [dependence] for name, (dependence, _) in arguments.items()}
    _follow_dependence(graph.node, known, functions)
    inferred = _with_known_sizes(graph, {name: sizes for name, (_, sizes) in arguments.items()})
    for index, (tensor, extra) in enumerate(map(_rows_of, results)):
        if tensor is not None and counts[index]:
            size = inferred and inferred.get_tensor_by_name(tensor.name).shape[:1].num_elements()
            if _look_up(known, tensor.name).rows if size is None else size != _ROWS + extra:
                counts[index] = 0
    return counts


def _unknown_first_dims(result: Any, most: int) -> int:
    if not is_tensor(result):
        return 0
    sizes = [None] * most if result.shape.rank is None else result.shape.as_list()[:most]
    return next((axis for axis, size in enumerate(sizes) if size is not None), len(sizes))


def _arguments(
    specs: Sequence[Any], ranks: Sequence[int]
) -> Iterator[tuple[_Dependence, list[int] | None]]:
    """For each tensor that the function takes: what can vary, and its size for `_ROWS` rows."""
    for spec, rank in zip(specs, ranks):
        if isinstance(spec, tf.SparseTensorSpec):  # Its indices, values and dense shape.
            yield from [(_VARYING, None), (_VARYING, None), (_Dependence(), None)]
        elif isinstance(spec, tf.RaggedTensorSpec) and spec.ragged_rank:  # Its values and splits.
            yield from [(_VARYING, None), (_DATA, [_ROWS + 1] if rank else [])]
            yield from [(_VARYING, None)] * (spec.ragged_rank - 1)
        else:
            yield _DATA, [_ROWS] if rank else []


def _rows_of(result: Any) -> tuple[_Named | None, int]:
    """A tensor with an entry for each row of `result`, and how many more entries it has."""
    if isinstance(result, tf.RaggedTensor):
        return result.row_splits, 1
    return result if isinstance(result, tf.Tensor) else None, 0


def _look_up(known: Mapping[str, Sequence[_Dependence]], reference: str) -> _Dependence:
    """A reference is `node`, `node:index` or, inside a function, `node:name:index`."""
    name, *rest = reference.split(":")
    outputs = known.get(name) or [_DATA]
    return outputs[min(int(rest[-1]) if rest else 0, len(outputs) - 1)]


def _numbers_for(table: Mapping[str, int], op: str) -> list[int]:
    """The numbers in the rows of `table` whose pattern matches `op`."""
    return [number for ops, number in table.items() if re.fullmatch(ops, op)]


def _follow_dependence(
    nodes: Sequence[_Node], known: dict[str, list[_Dependence]], functions: Mapping[str, _Function]
) -> None:
    """Adds to `known` what the outputs of each node depend on. Inputs come first in `nodes`."""
    for node in nodes:
        inputs = [_look_up(known, name) for name in node.input if not name.startswith("^")]
        if skipped := _numbers_for(_CALLS, node.op):
            called = [
                f.name for value in node.attr.values() for f in (value.func, *value.list.func)
            ]
            branches = [
                _dependence_of_call(functions[name], inputs[skipped[0] :], functions)
                for name in called
                if name in functions
            ]
            known[node.name] = [
                _VARYING if any(side.rows for side in sides) else _DATA for sides in zip(*branches)
            ]
        elif node.name not in known:
            known[node.name] = [_dependence_of(node, inputs)]


def _dependence_of(node: _Node, inputs: Sequence[_Dependence]) -> _Dependence:
    op = node.op
    if op == "Const":
        return _Dependence(is_constant=True)
    if op in ("Shape", "Size", "Rank"):
        return _Dependence(inputs[0].rows, inputs[0].rows)
    elements = op == "Placeholder" or "Random" in op or any(given.elements for given in inputs)
    first = inputs[0].first_element if op in ("Pack", "ConcatV2", "Cast", "Identity") else elements
    drops_first_dim = op == "StridedSlice" and node.attr["shrink_axis_mask"].i & 1
    rows = (
        any(inputs[index].elements for index in _numbers_for(_COUNTS_ELEMENTS, op))
        or any(inputs[index].first_element for index in _numbers_for(_TAKES_SIZES, op))
        or any(inputs[index].rows for index in _numbers_for(_KEEPS_ROWS, op))
        or (inputs and inputs[0].rows and all(given.is_constant for given in inputs[1:]))
        or (drops_first_dim and any(bound.elements for bound in inputs[1:]))
    )
    return _Dependence(elements, first, bool(rows) and not _has_known_rows(node))


def _dependence_of_call(
    function: _Function, inputs: Sequence[_Dependence], functions: Mapping[str, _Function]
) -> list[_Dependence]:
    """What each output of a function of the graph depends on, for these inputs."""
    known = {arg.name: [given] for arg, given in zip(function.signature.input_arg, inputs)}
    _follow_dependence(function.node_def, known, functions)
    return [_look_up(known, function.ret[arg.name]) for arg in function.signature.output_arg]


def _has_known_rows(node: _Node) -> bool:
    shapes = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else []
    return bool(shapes) and all(tf.TensorShape(shape)[:1].is_fully_defined() for shape in shapes)


def _with_known_sizes(graph_def: Any, outer: Mapping[str, list[int] | None]) -> Any:
    """The graph with its shapes inferred again from its arguments' rows, or None if that fails."""
    for node in graph_def.node:
        if (first := outer.get(node.name)) is not None:
            inner = tf.TensorShape(node.attr["shape"].shape)[len(first) :]
            sizes = [*first, *(_SOME_SIZE if size is None else size for size in inner)]
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(sizes).as_proto())
    graph = tf.Graph()
    try:
        with graph.as_default():
            tf.graph_util.import_graph_def(graph_def, name="")
    except ValueError:
        return None
    return graph
