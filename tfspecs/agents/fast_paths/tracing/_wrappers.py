"""A new `PyTFEagerPolicy(policy, use_tf_function=True)` takes the graph of an earlier one.

Each such wrapper traces its policy at its first call, and keeps that graph whatever changes later.
A new trace would give the same graph if nothing that an earlier one read has changed, and if
tracing changes nothing itself. So the second wrapper's trace is watched, the third one's must leave
the guard as it was, and later wrappers take the third one's graph while that guard holds.
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Hashable
from typing import Any

from tfspecs._tensorflow import count_traces, private
from tfspecs._types import Nest
from tfspecs.agents._options import options
from tfspecs.agents.fast_paths._function_calls import (
    PUBLIC_CALLS,
    Arguments,
    ExistingGraph,
    call_function,
    graphs_of,
)
from tfspecs.agents.fast_paths.tracing._guard import Guard
from tfspecs.agents.fast_paths.tracing._methods import own_state
from tfspecs.agents.fast_paths.tracing._reachable import guard_reachable
from tfspecs.agents.fast_paths.tracing._refusal import Refusal
from tfspecs.agents.fast_paths.tracing._surroundings import state_of_generators
from tfspecs.agents.fast_paths.tracing._tally import tallies
from tfspecs.agents.fast_paths.tracing._watch import Watch


@dataclasses.dataclass
class _Shared:
    """What is known of the wrappers of one policy, for the last signature of a first call."""

    key: Hashable
    wrappers: int = 0
    wait: int = 2
    guard: Guard | None = None
    graph: ExistingGraph | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()


def call_wrapped_policy(function: Any, args: tuple[Nest, Nest]) -> Nest:
    """`function(*args)` for a wrapper's function, while `is_plain_eager()`."""
    if count_traces(function) or graphs_of(function) or options.exact:
        return call_function(function, args, {})
    action = function.python_function
    policy, arguments = getattr(action, "__self__", None), Arguments.of(args, {})
    kept = own_state(policy, "action") if hasattr(policy, "__dict__") else None
    if kept is None or arguments is None or getattr(private.summary_state, "writer", True):
        return call_function(function, args, {})
    key = (id(policy), action.__func__, arguments.signature, arguments.key_order())
    key += (private.seed_token(), private.context().device_name)  # type: ignore[assignment]
    shared = kept.get("_tfspecs_wrappers")
    if shared is None or shared.key != key:
        shared = kept["_tfspecs_wrappers"] = _Shared(key)
    tally = tallies[f"PyTFEagerPolicy of {type(policy).__name__}"]
    if shared.guard and (changed := shared.guard.changed()):
        tally.reason = f"`{changed}` changes between wrappers"
        shared.guard, shared.graph, shared.wrappers, shared.wait = None, None, 0, 2 * shared.wait
    if shared.graph:
        tally.traced_calls += 1
        graphs_of(function)[arguments.signature] = shared.graph
        return call_function(function, args, {})

    shared.wrappers += 1
    tally.traces += 1
    if shared.wrappers < shared.wait or sys.gettrace() is not None:
        return call_function(function, args, {})
    generators, watch = state_of_generators(), Watch(is_of_trace=True)
    result = watch.run(lambda: call_function(function, args, {}))
    earlier, shared.guard = shared.guard, None
    try:
        if watch.refusal or generators != state_of_generators():
            raise watch.refusal or Refusal("it draws from `random` or `np.random`")
        if earlier and (changed := earlier.changed()):
            raise watch.refusal_of(changed, "is changed by the call")
        shared.guard = guard_reachable({"policy": action}, watch)
    except Refusal as refusal:
        tally.reason, shared.wrappers, shared.wait = str(refusal), 0, 2 * shared.wait
    if earlier and shared.guard and (graph := graphs_of(function).get(arguments.signature)):
        shared.graph, graph.public_calls = graph, PUBLIC_CALLS
    return result
