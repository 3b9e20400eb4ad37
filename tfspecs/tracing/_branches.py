"""One trace for a body that compares floats whose values are not known.

The body is traced for each outcome of the comparisons, and the graph chooses among those traces.
A `tf.cond` inside the body would run the Python code of both branches, and round their floats.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Operand
from tfspecs.tracing._any_float import Formula, Outcomes, evaluate
from tfspecs.tracing._results import Trace

_Call = Callable[[list[Operand]], Nest]


@unconverted
def trace_of_all_branches(
    branch: Callable[[Outcomes], Trace], joined: Callable[[_Call, list[int]], Trace], first: int
) -> Trace:
    """It raises the error of any branch, and a ValueError if their results differ in kind.

    Args:
        branch: makes a trace of the body for these outcomes, which adds the others to them.
        joined: makes a trace of a function whose results have these outer ranks.
        first: the index of the first tensor that is a Python argument's.
    """
    traces: list[Trace] = []

    def explore(given: Outcomes) -> _Call:
        outcomes = dict(given)
        traces.append(trace := branch(outcomes))
        trace.concrete()
        call: _Call = trace
        for index in reversed(range(len(given), len(outcomes))):
            *before, (condition, _) = itertools.islice(outcomes.items(), index + 1)
            call = _choice(condition, explore({**dict(before), condition: True}), call, first)
        return call

    call, one = explore({}), traces[0]
    if len(traces) == 1:
        return one
    if any((x.outputs, x.outer_ranks()) != (one.outputs, one.outer_ranks()) for x in traces):
        raise ValueError("the value of a float decides the structure of the results")
    whole = joined(lambda tensors: one.outputs.pack(call(tensors)), one.outer_ranks())
    whole.concrete()
    return whole


def _choice(condition: Formula, if_true: _Call, if_false: _Call, first: int) -> _Call:
    def call(tensors: list[Operand]) -> Nest:
        is_true = evaluate(condition, tensors[first:])
        return tf.cond(is_true, lambda: if_true(tensors), lambda: if_false(tensors))

    return call
