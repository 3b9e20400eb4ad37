"""When a method is watched, traced, or run as a graph. Only counts of calls decide that."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import sys
import threading
from collections.abc import Callable, Hashable
from typing import Any

from tfspecs._tensorflow import private, tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents.fast_paths._function_calls import Arguments, are_identical, split_constants
from tfspecs.agents.fast_paths.tracing._graphs import Graph, form_of
from tfspecs.agents.fast_paths.tracing._guard import Guard
from tfspecs.agents.fast_paths.tracing._reachable import guard_reachable
from tfspecs.agents.fast_paths.tracing._refusal import Refusal, refusing_errors
from tfspecs.agents.fast_paths.tracing._surroundings import (
    context_key,
    delaying_signals,
    fixed_condition,
    state_of_generators,
)
from tfspecs.agents.fast_paths.tracing._tally import Tally
from tfspecs.agents.fast_paths.tracing._watch import Watch
from tfspecs.nest import flatten

#: A trace costs about as much as this many eager calls. The wait doubles after each attempt.
FIRST_WAIT = 20
_LONGEST_WAIT = 10_000
#: A graph that is used this often has paid for itself, so the next one waits only `FIRST_WAIT`.
_PROFITABLE_USES = 200
#: A forced trace waits for one call. After this many of them, it waits for `_PROFITABLE_USES`.
_EARLY_FORCED_TRACES = 8
#: For one method of one object: the signatures that are counted, and the graphs that are kept.
_MAX_SIGNATURES = 256
_MAX_GRAPHS = 16
_MAX_GRAPHS_OF_SIGNATURE = 3


class _Thread(threading.local):
    #: Whether this thread is in a call that may be traced, with all the calls that it makes.
    is_covered = False


_thread = _Thread()
_tracing = threading.Lock()


@dataclasses.dataclass
class _Candidate:
    """A watched call, which is traced once an eager one has left its guard as it was."""

    watch: Watch
    guard: Guard
    is_strict: bool = True
    #: The form of that call's result.
    form: object = None


@dataclasses.dataclass
class _Variant:
    """What is known of the calls with one signature."""

    calls: int = 0
    wait: int = dataclasses.field(default_factory=lambda: FIRST_WAIT)
    candidate: _Candidate | None = None
    graphs: list[Graph] = dataclasses.field(default_factory=list)
    #: What the key has the ids of. While it lives, nothing else can have them.
    kept: object = None


@unconverted
class Schedule:
    """The calls of one method of one object."""

    def __init__(self, owner: object, name: str, tally: Tally) -> None:
        self.owner, self._name, self.tally = owner, name, tally
        self._variants: collections.OrderedDict[Hashable, _Variant] = collections.OrderedDict()
        self._seed = private.seed_token()
        self._forced_traces = 0
        #: The structure of the last arguments, and the order of its keys.
        self._order: tuple[object, str] = None, ""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()  # A copy of the owner starts anew.

    def call(
        self,
        method: Callable[..., Nest],
        args: tuple[Nest, ...],
        kwargs: dict[str, Nest],
        forced_guard: Callable[[Any], Guard] | None,
    ) -> Nest:
        """`method(owner, *args, **kwargs)`, while `is_plain_eager()`.

        Args:
            forced_guard: makes the guard of a call that is traced though it was refused.
        """

        def eager() -> Nest:
            return method(self.owner, *args, **kwargs)

        if _thread.is_covered:
            return eager()
        arguments = Arguments.of(args, kwargs)
        if arguments is None:
            self.tally.note_eager("an argument is not a tensor; convert NumPy arrays first")
            return eager()
        variant = self._variant(arguments, minds_order=not forced_guard)
        for known in variant.graphs:
            if known.guard.holds():
                return self._run(known, variant, arguments, eager)

        variant.calls += 1
        if variant.calls == 1 and variant.graphs:
            self.tally.reason = f"`{variant.graphs[0].guard.changed()}` changes between calls"
        wait = variant.wait
        if forced_guard and wait <= FIRST_WAIT:
            wait = 1 if self._forced_traces < _EARLY_FORCED_TRACES else _PROFITABLE_USES
        if variant.calls < wait or not _tracing.acquire(blocking=False):
            self.tally.note_eager()
            # Once this call has failed to stay traced, those that it makes get their own chance.
            with _covering(variant.wait == FIRST_WAIT):
                return eager()
        try:
            with _covering(True):
                graph = self._trace(variant, arguments, method, forced_guard)
                if graph is None:
                    self.tally.note_eager()
                    return self._prepare(variant, eager, (args, kwargs), forced_guard)
        finally:
            _tracing.release()
        return self._run(graph, variant, arguments, eager)

    def _variant(self, arguments: Arguments, minds_order: bool) -> _Variant:
        if self._seed is not private.seed_token():
            self._restart()
        structure, order = self._order
        if structure is not arguments.structure:
            _, order = self._order = arguments.structure, arguments.key_order()
        key = arguments.signature, minds_order and order, context_key()
        variant = self._variants.get(key)
        if variant is None:
            variant = self._variants[key] = _Variant()
            if len(self._variants) > _MAX_SIGNATURES:
                idle = [key for key, one in list(self._variants.items()) if not one.graphs]
                self._variants.pop(idle[0], None)
        return variant

    def _restart(self) -> None:
        """After `set_seed`, random numbers come as they did after the last one with that seed."""
        self._seed, self._forced_traces = private.seed_token(), 0
        for variant in list(self._variants.values()):
            variant.calls, variant.wait, variant.candidate = 0, FIRST_WAIT, None
            variant.graphs = [graph for graph in variant.graphs if not graph.is_random]

    def _run(
        self, graph: Graph, variant: _Variant, arguments: Arguments, eager: Callable[[], Nest]
    ) -> Nest:
        self.tally.traced_calls += 1
        graph.uses += 1
        if graph.uses == _PROFITABLE_USES:
            variant.wait = FIRST_WAIT
        try:
            return graph(arguments.tensors)
        except tf.errors.OpError:
            if graph.has_effects:
                raise
        with _covering(True):
            result = eager()  # Bad input gets its usual error here.
        variant.graphs = [other for other in variant.graphs if other is not graph]
        self._give_up(variant, Refusal("its graph fails where the eager call does not"))
        return result

    def _roots(self) -> dict[str, object]:
        condition = private.summary_state.is_recording
        return {self._name: self.owner, "the condition for summaries": condition}

    def _prepare(
        self,
        variant: _Variant,
        eager: Callable[[], Nest],
        given: Nest,
        forced_guard: Callable[[Any], Guard] | None,
    ) -> Nest:
        """Makes the eager call that is watched, or the one after it."""
        candidate, variant.candidate = variant.candidate, None
        if variant.calls == 0:  # The trace has just been refused.
            return eager()
        if sys.gettrace() is not None and not forced_guard:
            self._give_up(variant, Refusal("a debugger or a coverage tool is running"))
            return eager()
        variant.kept = private.summary_state.is_recording
        generators, leaves = state_of_generators(), flatten(given)
        if forced_guard:
            candidate = _Candidate(Watch(), forced_guard(self.owner), is_strict=False)
        if candidate is None:
            watch = Watch()
            # Even eagerly, `tf.map_fn` would run AutoGraph's copy of the program's function.
            result = watch.run(tf.autograph.experimental.do_not_convert(eager))
        else:
            watch = candidate.watch
            if changed := candidate.guard.changed():
                self._give_up(variant, watch.refusal_of(changed, "changes between calls"))
                return eager()
            result = watch.run(eager) if forced_guard else eager()
        try:
            if candidate is None:
                if watch.refusal:
                    raise watch.refusal
                candidate = _Candidate(watch, guard_reachable(self._roots(), watch))
            else:
                if candidate.is_strict:
                    accept = candidate.guard.accept_new_tensors
                    watch.kept_results = accept(lambda name: name not in watch.names)
                if changed := candidate.guard.changed():
                    raise watch.refusal_of(changed, "is changed by the call")
                # Equal calls hide this change, and a trace would leave its own tensors there.
                held = [given[0][0], *split_constants(leaves)[0]]
                if candidate.is_strict and watch.may_change and candidate.guard.has_any(held):
                    raise Refusal("it keeps its arguments", watch.last_place)
                with refusing_errors():
                    candidate.form = form_of(result)
            if generators != state_of_generators():
                raise Refusal("it draws from `random` or `np.random`")
            if not are_identical(leaves, flatten(given)):
                raise Refusal("it changes its arguments")
            variant.candidate = candidate
        except Refusal as refusal:
            if forced_guard and variant.calls == 1:
                return result  # The first call may have built layers.
            self._give_up(variant, refusal)
        return result

    def _trace(
        self,
        variant: _Variant,
        arguments: Arguments,
        method: Callable[..., Nest],
        forced_guard: Callable[[Any], Guard] | None,
    ) -> Graph | None:
        """The graph of a candidate that is ready. If it is refused, `variant.calls` is 0."""
        candidate = variant.candidate
        if candidate is None or candidate.form is None:
            return None
        watch, roots, owner = candidate.watch, self._roots(), self.owner

        def call(*args: Nest, **kwargs: Nest) -> Nest:
            with fixed_condition():
                return method(owner, *args, **kwargs)

        def guard() -> Guard:
            return guard_reachable(roots, watch)

        call.__name__ = method.__name__
        try:
            if changed := candidate.guard.changed():
                raise watch.refusal_of(changed, "changes between calls")
            with delaying_signals():
                graph = Graph(call, arguments, watch, guard if candidate.is_strict else None)
            if graph.form != candidate.form:
                raise Refusal("its result has another form in a graph")
            graph.guard = candidate.guard
            if candidate.is_strict:
                graph.guard = guard()
            elif not (watch.refusal or watch.may_change):
                with contextlib.suppress(Refusal):
                    graph.guard = guard()
            # Another thread may have changed something that the trace had read.
            if changed := candidate.guard.changed():
                raise watch.refusal_of(changed, "changes during the trace")
        except Refusal as refusal:
            self._give_up(variant, refusal)
            return None
        self._keep(variant, graph, is_forced=not candidate.is_strict)
        return graph

    def _keep(self, variant: _Variant, graph: Graph, is_forced: bool) -> None:
        self.tally.traces += 1
        self._forced_traces += is_forced
        variant.graphs = [graph, *variant.graphs[: _MAX_GRAPHS_OF_SIGNATURE - 1]]
        variant.calls, variant.candidate = 0, None
        if not is_forced:
            variant.wait = min(2 * variant.wait, _LONGEST_WAIT)
        others = [one for one in list(self._variants.values()) if one.graphs and one is not variant]
        if sum(len(one.graphs) for one in (variant, *others)) > _MAX_GRAPHS:
            least_used = min(others, key=lambda one: one.graphs[0].uses)
            least_used.graphs, least_used.wait = [], _LONGEST_WAIT

    def _give_up(self, variant: _Variant, refusal: Refusal) -> None:
        self.tally.reason = str(refusal)
        variant.calls, variant.candidate = 0, None
        variant.wait = min(2 * variant.wait, _LONGEST_WAIT)


class _covering:
    def __init__(self, is_covered: bool) -> None:
        self._is_covered = is_covered

    def __enter__(self) -> None:
        _thread.is_covered = self._is_covered

    def __exit__(self, *error: object) -> None:
        _thread.is_covered = False
