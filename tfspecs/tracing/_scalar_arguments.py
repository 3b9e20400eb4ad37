"""Whether the body gets an unbatched scalar argument as it is, or a copy of it for each row.

Copies give the result of the batched call, so the body gets them unless its shapes show that it
was written for a scalar. With a batch of unknown size, `[None, 3] * [None]` can be traced. So the
shapes are read from a trace with a known number of rows.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence

from tfspecs._tensorflow import tf
from tfspecs.tracing._batch_uses import ROWS, BatchUses, batch_uses
from tfspecs.tracing._inputs import Places, joined
from tfspecs.tracing._traced_function import TracedFunction

#: With more scalar arguments than this, not every set of them is tried.
_MAX_ARGUMENTS = 4


def subsets(arguments: Sequence[Places]) -> list[Places]:
    """The leaves of each set of `arguments`, the smallest set first."""
    count = len(arguments)
    sizes = range(count + 1) if count <= _MAX_ARGUMENTS else (0, 1, count - 1, count)
    return [joined(some) for size in sizes for some in itertools.combinations(arguments, size)]


def best_trace(
    arguments: Sequence[Places], new_trace: Callable[[Places, int | None], TracedFunction]
) -> TracedFunction:
    """The trace in which the fewest of `arguments` stay scalars, among those whose shapes fit.

    A trace that loses a draw for each row, or a sum over the rows, comes last.
    `new_trace` takes the leaves that stay scalars, and the number of rows.
    """
    found: list[tuple[BatchUses, TracedFunction]] = []
    unread: list[TracedFunction] = []
    for kept in subsets(arguments):
        trace = new_trace(kept, None)
        # A failure rules out this set. If all fail, the call raises the body's error.
        with contextlib.suppress(Exception):
            trace.concrete()  # It comes first, so that no layer is built for `ROWS` features.
            unread.append(trace)
            uses = batch_uses(new_trace(kept, ROWS).concrete().graph)
            if not uses.misfits and all(uses.per_row >= other.per_row for other, _ in found):
                return trace
            found.append((uses, trace))
    if found:
        return min(found, key=lambda pair: (-pair[0].per_row, pair[0].misfits))[1]
    if unread:
        return unread[0]
    return new_trace(() if tf.config.functions_run_eagerly() else joined(arguments), None)
