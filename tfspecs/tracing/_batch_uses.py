"""How a graph uses the batch, read from a trace that has `ROWS` rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tfspecs.tracing._batch_axis import output_of

#: A prime that no other dim is likely to have.
ROWS = 1013

#: The size of each dim. An unknown size is -1, and an unknown rank stands as one such dim.
_Sizes = list[int]

_BROADCASTS = (
    r"Add(V2)?|Sub|Mul(NoNan)?|(Real|Floor)?Div(NoNan)?|FloorMod|Pow|M(ax|in)imum|SquaredDifference"
    r"|(Greater|Less)(Equal)?|(Not)?Equal|Logical(And|Or)|SelectV2"
)
#: Ops that find out only when they run that an input is no scalar, and those inputs' indexes.
_SCALAR_INPUTS = {
    r"(Stateless)?(If|Case)|Assert": [0],
    r"TopKV2": [1],
    r"PadV2": [2],
    r"OneHot": [1, 2, 3],
}
_DRAWS = r".*(Random|Multinomial|TruncatedNormal).*"
_TOTALS = ("Sum", "Prod", "Cumsum", "Cumprod")


class BatchUses(NamedTuple):
    per_row: int  # The ops that draw for each row, or that add up or multiply the rows.
    misfits: int  # The ops that take the batch for some other axis, or for a scalar.


def batch_uses(graph: Any) -> BatchUses:
    """Counts over the graph and the functions that it calls."""
    definition = graph.as_graph_def(add_shapes=True)
    functions = definition.library.function
    bodies = {function.signature.name: _Body(function.node_def, function) for function in functions}
    per_row = misfits = 0
    for body in (_Body(definition.node, None), *bodies.values()):
        after_misfit: set[str] = set()
        for node in body.nodes:
            outputs = body.shapes[node.name]
            inputs = [body.shape_of(name) for name in node.input if not name.startswith("^")]
            is_misfit = _is_misfit(node.op, inputs, outputs)
            if node.op in ("While", "StatelessWhile"):
                condition = bodies[node.attr["cond"].func.name]
                is_misfit = is_misfit or any(ROWS in sizes for sizes in condition.results())
            if is_misfit or any(name.split(":")[0] in after_misfit for name in node.input):
                after_misfit.add(node.name)
            if re.fullmatch(_DRAWS, node.op):
                per_row += any(ROWS in sizes or -1 in sizes for sizes in outputs)
            elif node.op in _TOTALS and node.name not in after_misfit:
                per_row += ROWS in inputs[0]
            misfits += is_misfit
    return BatchUses(per_row, misfits)


def _is_misfit(op: str, inputs: list[_Sizes], outputs: list[_Sizes]) -> bool:
    if any(sizes.count(ROWS) > 1 for sizes in outputs):
        return True
    if re.fullmatch(_BROADCASTS, op):
        last_sizes = {sizes[-1] for sizes in inputs if sizes}
        return ROWS in last_sizes and len(last_sizes) > 1
    return any(
        ROWS in inputs[index]
        for ops, indexes in _SCALAR_INPUTS.items()
        if re.fullmatch(ops, op)
        for index in indexes
    )


class _Body:
    """The nodes of a graph or of a `FunctionDef`."""

    def __init__(self, nodes: Any, function: Any) -> None:
        self.nodes, self._function = nodes, function
        self.shapes = {node.name: _output_shapes(node) for node in nodes}
        for index, argument in enumerate(function.signature.input_arg if function else ()):
            self.shapes[argument.name] = _output_shapes(function.arg_attr[index])

    def shape_of(self, reference: str) -> _Sizes:
        return output_of(self.shapes, reference, [-1])

    def results(self) -> Iterator[_Sizes]:
        return map(self.shape_of, self._function.ret.values())


def _output_shapes(node: Any) -> list[_Sizes]:
    shapes = node.attr["_output_shapes"].list.shape
    return [[-1] if shape.unknown_rank else [dim.size for dim in shape.dim] for shape in shapes]
