"""One call of a decorated function: its check, its trace, and its results' outer dims."""

from __future__ import annotations

import collections
import re
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Operand, Spec
from tfspecs.checks import SpecError
from tfspecs.checks._report import report_error
from tfspecs.nest import structure
from tfspecs.tracing._any_float import Outcomes
from tfspecs.tracing._branches import trace_of_all_branches
from tfspecs.tracing._hints import add_hint
from tfspecs.tracing._inputs import Checked, Inputs, Places
from tfspecs.tracing._parameters import Parameters
from tfspecs.tracing._python_arguments import (
    ANY_FLOAT,
    NO_ARGUMENTS,
    PythonSignature,
    split_arguments,
)
from tfspecs.tracing._results import Trace
from tfspecs.tracing._traced_function import signature_spec

MAX_TRACES = 64
#: After this many values of its floats, a call shares one trace with the later ones, if it can.
_OWN_FLOATS = 4


class TraceKey(NamedTuple):
    """All that a trace depends on in a call."""

    unbatched: Places
    python: PythonSignature

    def for_any_float(self) -> TraceKey:
        return TraceKey(self.unbatched, self.python.with_floats_as(ANY_FLOAT))


class Options(NamedTuple):
    """The keyword arguments of `tfspecs.function`."""

    shared: Collection[str] = ()
    outer_rank: int = 1
    jit_compile: bool = False


@unconverted
class CheckedFunction:
    """Checks a call's arguments and runs a trace. A method has one for each instance."""

    def __init__(
        self,
        body: Callable[..., Nest] | None,
        parameters: Parameters,
        specs: Sequence[Nest],
        options: Options,
    ) -> None:
        self.name, self.parameters, self.options = parameters.function_name, parameters, options
        if unknown := [name for name in options.shared if name not in parameters.names]:
            raise ValueError(
                f"shared names {unknown[0]!r}, but the arguments of {self.name}() that have specs"
                f" are: {', '.join(parameters.names)}"
            )
        self.inputs = Inputs(parameters.names, specs, options.shared, options.outer_rank)
        #: For a call with a batch of each argument that is not shared, and no Python arguments.
        self.usual_key = TraceKey(self.inputs.shared, NO_ARGUMENTS)
        self._body = body
        #: The number of positional arguments with which a call needs no binding.
        self._count = -1 if parameters.requires_others else len(specs)
        self._traces: dict[TraceKey, Trace] = {}  # The oldest comes first.
        self._has_warned = False
        #: For a key with any float: how many traces its values have had, and whether they must.
        self._float_traces: collections.Counter[TraceKey] = collections.Counter()
        self._needs_floats: set[TraceKey] = set()

    def __call__(self, args: Sequence[Nest], kwargs: Mapping[str, Nest]) -> Nest:
        if kwargs or len(args) != self._count:
            return self.run(*self.bind(args, kwargs))
        return self.run(args, {})

    def bind(
        self, args: Sequence[Nest], kwargs: Mapping[str, Nest]
    ) -> tuple[list[Nest], dict[str, Nest]]:
        return self.parameters.bind(args, kwargs)

    def run(self, values: Sequence[Nest], others: Mapping[str, Nest]) -> Nest:
        """The result for the arguments that have specs and the Python arguments."""
        try:
            checked = self.inputs.check(values)
        except SpecError as error:
            raise report_error(error.report, f"{self.name}()") from None
        checked, python, tensors = self.select(checked, others)
        leaves, merged = self.inputs.for_body(checked)
        trace = self.trace(TraceKey(checked.unbatched, python))
        try:
            results = trace([*leaves, *tensors] if tensors else leaves)
        except Exception as error:
            if self._body is not None:
                add_hint(error, self.name, self.inputs, checked, trace.has_traced)
            raise
        if missing := self.inputs.rank - len(checked.outer):
            results = trace.with_outer_dims(results, missing, merged)
        return trace.outputs.pack(results)

    def select(
        self, checked: Checked, others: Mapping[str, Nest]
    ) -> tuple[Checked, PythonSignature, Sequence[Operand]]:
        """The arguments as a trace takes them. A loaded function has only some traces."""
        python, tensors = split_arguments(others, self.name)
        if others and self._shares_a_trace(TraceKey(checked.unbatched, python)):
            python, tensors = split_arguments(others, self.name, ANY_FLOAT)
        return checked, python, tensors

    def _shares_a_trace(self, key: TraceKey) -> bool:
        """Whether the call's floats keep changing, and the body can do without their values."""
        if key in self._traces or tf.config.functions_run_eagerly():
            return False
        general = key.for_any_float()
        if self._float_traces[general] < _OWN_FLOATS or general in self._needs_floats:
            return False
        try:
            self.trace(general)
        except Exception:
            self._needs_floats.add(general)
            return False
        return True

    def trace(self, key: TraceKey) -> Trace:
        """The trace for `key`. The body runs when it is first used, or now for any float."""
        try:
            return self._traces[key]
        except KeyError:
            trace = self.new_trace(key)
        if len(self._traces) >= MAX_TRACES:
            self._drop_oldest()
        return self._traces.setdefault(key, trace)

    def _drop_oldest(self) -> None:
        for key in [key for key in list(self._traces) if key != self.usual_key][:1]:
            self._traces.pop(key, None)
        if not self._has_warned and self._body is not None:
            self._has_warned = True
            warnings.warn(
                f"{self.name}() has been traced for more than {MAX_TRACES} values of its Python"
                " arguments, which is slow. Pass a number that keeps changing as a scalar tensor,"
                " or give it a spec and name it in shared.",
                stacklevel=2,
            )

    def traces(self) -> dict[TraceKey, Trace]:
        """Those that calls have made."""
        return {key: trace for key, trace in list(self._traces.items()) if trace.has_traced}

    def specs_of(self, unbatched: Places) -> list[Spec]:
        """The spec of each leaf, as a trace takes it."""
        return [
            signature_spec(spec, () if index in unbatched else (None,) * self.inputs.rank)
            for index, spec in enumerate(self.inputs.checker.specs)
        ]

    def new_trace(self, key: TraceKey) -> Trace:
        body, inputs, parameters = self._body, self.inputs, self.parameters
        assert body is not None
        count = inputs.checker.structure.num_leaves
        general = key.for_any_float()
        earlier = self._float_traces[general]
        if general != key:
            self._float_traces[general] += 1

        def branch(outcomes: Outcomes) -> Trace:
            def call(tensors: list[Operand]) -> Nest:
                graph = tf.compat.v1.get_default_graph()
                if earlier and not tf.executing_eagerly() and graph.seed is not None:
                    graph.seed += earlier  # Or each value would draw the same random numbers.
                values = inputs.as_arguments(inputs.pack(tensors[:count]))
                others = key.python.arguments(tensors[count:], outcomes)
                return parameters.call(body, values, others)

            return self.flat_trace(call, key)

        if ANY_FLOAT not in key.python.leaves:
            return branch({})
        return trace_of_all_branches(
            branch, lambda call, ranks: self.flat_trace(call, key, ranks), count
        )

    def flat_trace(
        self,
        call: Callable[[list[Operand]], Nest],
        key: TraceKey,
        outer_ranks: list[int] | None = None,
    ) -> Trace:
        """A trace of a function that takes the leaves, and then the Python arguments' tensors."""
        specs = self.specs_of(key.unbatched)
        ranks = [0 if index in key.unbatched else self.inputs.rank for index in range(len(specs))]
        specs += key.python.specs()
        ranks += [0] * (len(specs) - len(ranks))
        name = re.sub(r"[^A-Za-z0-9_]", "", self.name) or "function"
        trace = Trace(call, structure(specs), specs, self.options.jit_compile, name)
        trace.input_ranks, trace.known_outer_ranks = ranks, outer_ranks
        return trace
