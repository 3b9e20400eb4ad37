"""Which results of a traced function have the batch as their first dim.

A trace shows only that a dim is unknown. It may be the batch, or a size that the data decides,
as after `tf.boolean_mask`. Such a size can be 1 by chance, so the shape of one result does not
tell the two apart, and this module reads the graph instead. An op that is not listed here gives
no evidence either way.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from tfspecs._tensorflow import tf
from tfspecs._types import Spec

_T = TypeVar("_T")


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
#: Ops whose rows vary if those of an input do, and that input's index.
_KEEPS_ROWS = {
    r"Identity|Cast|Squeeze|ExpandDims|Reshape|(Strided)?Slice|ConcatV2|EnsureShape|OneHot": 0,
    r"StopGradient|ZerosLike|MatMul|BiasAdd|Sum|Mean|Max|Min|Softmax|Relu|Tanh|Sigmoid": 0,
    r"Abs|Neg|Exp|Log|Sqrt|Square|AddV2|Sub|Mul|RealDiv|Floor.*|M(ax|in)imum|Greater|Less|Equal": 0,
    r"AddV2|Sub|Mul|RealDiv|Gather(V2|Nd)|ResourceGather(Nd)?": 1,
}
#: Ops that run functions of the graph, and how many of their inputs are not arguments.
_CALLS = {r"(Stateful)?PartitionedCall": 0, r"(Stateless)?(If|Case)": 1}
#: Stands for an unknown inner dim while shapes are inferred. Any size but 1 serves.
_SOME_SIZE = 840


def first_dims_are_batch(concrete: Any, specs: Sequence[Spec]) -> list[bool | None]:
    """For each result of a concrete function: True, False, or None if its graph does not tell."""
    results = list(map(_rows_of, concrete.graph.structured_outputs))
    graph = concrete.graph.as_graph_def(add_shapes=True)
    functions = {function.signature.name: function for function in graph.library.function}
    arguments = dict(zip((tensor.op.name for tensor in concrete.inputs), _arguments(specs)))
    known = {name: [dependence] for name, (dependence, _) in arguments.items()}
    _follow_dependence(graph.node, known, functions)
    varying = [tensor is not None and _look_up(known, tensor.name).rows for tensor, _ in results]
    if not any(varying) and all(spec.shape[1:].is_fully_defined() for spec in specs):
        return [None] * len(results)
    inferred = _with_batch_of_one(graph, {name: rows for name, (_, rows) in arguments.items()})
    answers: list[bool | None] = []
    for (tensor, extra), is_varying in zip(results, varying):
        size = None
        if tensor is not None and inferred is not None:
            size = inferred.get_tensor_by_name(tensor.name).shape[:1].num_elements()
        answers.append(size == 1 + extra if size is not None else False if is_varying else None)
    return answers


def _arguments(specs: Sequence[Any]) -> Iterator[tuple[_Dependence, int | None]]:
    """For each tensor that the function takes: what can vary, and its rows in a batch of one."""
    for spec in specs:
        if isinstance(spec, tf.SparseTensorSpec):  # Its indices, values and dense shape.
            yield from [(_VARYING, None), (_VARYING, None), (_Dependence(), None)]
        elif isinstance(spec, tf.RaggedTensorSpec) and spec.ragged_rank:  # Its values and splits.
            yield from [(_VARYING, None), (_DATA, 2)] + [(_VARYING, None)] * (spec.ragged_rank - 1)
        else:
            yield _DATA, None if spec.shape.rank == 0 else 1


def _rows_of(result: Any) -> tuple[_Named | None, int]:
    """A tensor with an entry for each row of `result`, and how many more entries it has."""
    if isinstance(result, tf.RaggedTensor):
        return result.row_splits, 1
    return result if isinstance(result, tf.Tensor) else None, 0


def output_of(outputs: Mapping[str, Sequence[_T]], reference: str, default: _T) -> _T:
    """A reference is `node`, `node:index` or, inside a function, `node:name:index`."""
    name, *rest = reference.split(":")
    own = outputs.get(name) or [default]
    return own[min(int(rest[-1]) if rest else 0, len(own) - 1)]


def _look_up(known: Mapping[str, Sequence[_Dependence]], reference: str) -> _Dependence:
    return output_of(known, reference, _DATA)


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
    if op in ("Shape", "Size", "Rank"):
        return _Dependence(inputs[0].rows, inputs[0].rows)
    elements = op == "Placeholder" or "Random" in op or any(given.elements for given in inputs)
    first = inputs[0].first_element if op in ("Pack", "ConcatV2", "Cast", "Identity") else elements
    drops_first_dim = op == "StridedSlice" and node.attr["shrink_axis_mask"].i & 1
    rows = (
        any(inputs[index].elements for index in _numbers_for(_COUNTS_ELEMENTS, op))
        or any(inputs[index].first_element for index in _numbers_for(_TAKES_SIZES, op))
        or any(inputs[index].rows for index in _numbers_for(_KEEPS_ROWS, op))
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


def _with_batch_of_one(graph_def: Any, rows: Mapping[str, int | None]) -> Any:
    """The graph with its shapes inferred again from its arguments' rows, or None if that fails."""
    for node in graph_def.node:
        if rows.get(node.name) is not None:
            inner = tf.TensorShape(node.attr["shape"].shape)[1:]
            sizes = [rows[node.name], *(_SOME_SIZE if size is None else size for size in inner)]
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(sizes).as_proto())
    graph = tf.Graph()
    try:
        with graph.as_default():
            tf.graph_util.import_graph_def(graph_def, name="")
    except ValueError:
        return None
    return graph
