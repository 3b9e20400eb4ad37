"""Bodies that can be traced with a scalar argument, but need a copy of it for each row.

With a scalar, `tf.random.uniform(tf.shape(epsilon))` is one draw for the whole batch, and
`tf.reshape(epsilon, [-1, 1])` is one row, which `tf.concat` cannot join to a batch.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from tfspecs._tensorflow import tf
from tfspecs._types import Tensor
from tfspecs.tracing._inputs import Places
from tfspecs.tracing._traced_function import TracedFunction

#: Each pair is an op that takes the argument, and an op that takes that one's result.
_DRAW = ("Shape", r".*Random.*|.*TruncatedNormal.*")
_JOIN = ("Reshape", "ConcatV2")


def needs_rows(
    trace: TracedFunction, scalars: Places, get_batched: Callable[[], TracedFunction]
) -> bool:
    """`trace` takes `scalars` without a batch axis, and `get_batched` gives one that has it."""
    if not (_has_use(trace, scalars, _JOIN) or _draws_in_a_scalars_shape(trace)):
        return False
    try:
        batched = get_batched()
        batched.concrete()
    except Exception:
        return False
    return _has_use(batched, scalars, _JOIN) or _has_use(batched, scalars, _DRAW)


def _has_use(trace: TracedFunction, places: Places, ops: tuple[str, str]) -> bool:
    return any(
        first.type == ops[0] and re.fullmatch(ops[1], second.type)
        for index in places
        for first in _input(trace, index).consumers()
        for output in first.outputs
        for second in output.consumers()
    )


def _input(trace: TracedFunction, index: int) -> Tensor:
    earlier = tf.nest.flatten(trace.specs[:index], expand_composites=True)
    return trace.concrete().inputs[len(earlier)]


def _draws_in_a_scalars_shape(trace: TracedFunction) -> bool:
    """`tf.shape` of a scalar is a constant, so the graph does not show which scalar it was."""
    return any(
        re.fullmatch(_DRAW[1], user.type)
        for op in trace.concrete().graph.get_operations()
        if re.search(r"Shape(_\d+)?$", op.name) and op.outputs and op.outputs[0].shape == [0]
        for user in op.outputs[0].consumers()
    )
