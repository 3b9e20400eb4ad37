"""One call of a decorated function: its check, the choice of a trace, and its results' dims."""

from __future__ import annotations

import functools
import math
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Operand, Size, Spec
from tfspecs.checks import SpecError
from tfspecs.checks._interface import report_error
from tfspecs.nest import structure
from tfspecs.nest._interface import show_path
from tfspecs.ops._interface import unbatch_leaf, with_outer_sizes
from tfspecs.specs._interface import describe, show_shape, sizes_of
from tfspecs.tracing._inputs import Checked, Inputs, Places, repeated
from tfspecs.tracing._parameters import Parameters
from tfspecs.tracing._python_arguments import NO_ARGUMENTS, Choice, Form, choices
from tfspecs.tracing._scalar_arguments import best_trace
from tfspecs.tracing._traced_function import TracedFunction, signature_spec

_T = TypeVar("_T")
MAX_TRACES = 64


class View(NamedTuple):
    """What one trace takes."""

    scalars: Places  # The leaves that have no batch axis.
    form: Form


USUAL = View((), NO_ARGUMENTS[0])


@unconverted
class CheckedFunction:
    """Checks a call's arguments and runs a trace. A method has one for each instance."""

    def __init__(
        self,
        body: Callable[..., Nest] | None,
        parameters: Parameters,
        specs: Sequence[Nest],
        jit_compile: bool,
    ) -> None:
        self.name, self.parameters = parameters.function_name, parameters
        self.inputs, self.jit_compile = Inputs(parameters.names, specs), jit_compile
        self._body = body
        #: The number of positional arguments with which a call needs no binding.
        self._count = -1 if parameters.requires_others else len(specs)
        #: The oldest comes first. None stands for a view that the body cannot take.
        self._traces: dict[View, TracedFunction | None] = {}
        self._usual: TracedFunction | None = None
        self._has_warned = False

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
        if self._usual is not None and not others and not checked.shared:
            return self._run_trace(self._usual, checked, (), ())
        return self.with_trace(
            self.inputs.layouts(checked),
            lambda: choices(others, self.name),
            lambda trace, view, tensors: self._run_trace(trace, checked, view.scalars, tensors),
        )

    def with_trace(
        self,
        layouts: Sequence[Places],
        get_choices: Callable[[], Iterable[Choice]],
        use: Callable[[TracedFunction, View, Sequence[Operand]], _T],
    ) -> _T:
        """Calls `use` with the trace of the first view that the body can take."""
        errors: dict[Places, Exception] = {}
        failed: list[View] = []
        for scalars in layouts:
            for form, tensors in get_choices():
                view, trace = View(scalars, form), None
                try:
                    trace = self._trace_for(view)
                    if trace is None:
                        continue
                    result = use(trace, view, tensors)
                except Exception as error:
                    if trace is not None and trace.has_traced:
                        raise
                    self._traces.pop(view, None)
                    errors[scalars] = error
                    failed.append(view)
                    continue
                self._traces.update(dict.fromkeys(failed))
                if self._usual is None and view == USUAL:
                    self._usual = trace
                if len(self._traces) > MAX_TRACES:
                    self._drop_oldest()
                return result
        if errors:
            raise next(iter(errors.values()))
        # Each view failed in an earlier call that had another to take. Trace again, for the error.
        for scalars in layouts:
            for form, _ in get_choices():
                self._traces.pop(View(scalars, form), None)
        return self.with_trace(layouts, get_choices, use)

    def _trace_for(self, view: View) -> TracedFunction | None:
        try:
            return self._traces[view]
        except KeyError:
            return self._traces.setdefault(view, self.new_trace(view))

    def _drop_oldest(self) -> None:
        for view in [view for view in list(self._traces) if view != USUAL][: 1 - MAX_TRACES]:
            self._traces.pop(view, None)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{self.name}() has been traced for more than {MAX_TRACES} values of its Python"
                " arguments, which is slow. Pass a number that keeps changing as a scalar tensor,"
                " or give it a spec.",
                stacklevel=2,
            )

    def views(self) -> list[View]:
        """The views that have been traced."""
        return [view for view, trace in list(self._traces.items()) if trace and trace.has_traced]

    def specs_of(self, scalars: Places, rows: int | None = None) -> list[Spec]:
        """The spec of each leaf, as a trace takes it."""
        return [
            signature_spec(spec, () if index in scalars else (rows,))
            for index, spec in enumerate(self.inputs.checker.specs)
        ]

    def new_trace(self, view: View) -> TracedFunction:
        if not view.scalars:
            return self._trace_of_body(view, (), None)
        arguments = [places for places in self.inputs.scalar_arguments if places[0] in view.scalars]
        return best_trace(arguments, functools.partial(self._trace_of_body, view))

    def _trace_of_body(self, view: View, kept: Places, rows: int | None) -> TracedFunction:
        """The body sees `kept` as scalars, and the view's other scalars once for each row."""
        body, inputs, parameters = self._body, self.inputs, self.parameters
        assert body is not None
        count = inputs.checker.structure.num_leaves

        def call(tensors: list[Operand]) -> Nest:
            leaves = tensors[:count]
            for index in sorted({*view.scalars} - {*kept}):
                batch = next(leaf for i, leaf in enumerate(leaves) if i not in view.scalars)
                leaves[index] = repeated(leaves[index], sizes_of(batch, 0, 1)[0])
            values = inputs.as_arguments(inputs.pack(leaves))
            return parameters.call(body, values, view.form.arguments(tensors[count:]))

        trace = self.flat_trace(call, view, rows)
        trace.needed_scalars = kept
        return trace

    def flat_trace(
        self, call: Callable[[list[Operand]], Nest], view: View, rows: int | None = None
    ) -> TracedFunction:
        """A trace of a function that takes the leaves, and then the Python arguments' tensors."""
        specs = self.specs_of(view.scalars, rows) + view.form.specs()
        name = re.sub(r"[^A-Za-z0-9_]", "", self.name) or "function"
        return TracedFunction(call, structure(specs), specs, self.jit_compile, name)

    def _run_trace(
        self, trace: TracedFunction, checked: Checked, scalars: Places, tensors: Sequence[Operand]
    ) -> Nest:
        leaves, sizes = self.inputs.as_batch(checked, scalars)
        results = trace([*leaves, *tensors] if tensors else leaves)
        if len(checked.outer) != 1:
            results = self._with_outer_dims(trace, results, list(sizes))
        return trace.outputs.pack(results)

    def _with_outer_dims(
        self, trace: TracedFunction, results: list[Operand], sizes: list[Size]
    ) -> list[Operand]:
        """The results, with the call's outer dims, which may be none, for the batch axis.

        If the graph does not tell whether a result has that axis, the first call decides. So a
        result has the same rank in every call.
        """
        is_batched = trace.first_dims_are_batch()
        rows = math.prod(sizes) if all(isinstance(size, int) for size in sizes) else None
        for index, leaf in enumerate(results):
            if is_batched[index] is False:
                continue
            shape = describe(leaf).shape
            is_known = shape is not None and None not in shape[:1] and rows is not None
            fits = not is_known or shape[:1] == (rows,)  # type: ignore[index]
            if is_batched[index] is None and is_known:
                is_batched[index] = fits
            if fits:
                results[index] = with_outer_sizes(leaf, 1, sizes) if sizes else unbatch_leaf(leaf)
            elif is_batched[index]:
                raise self._changed_rows(show_path(trace.outputs.paths[index]), shape, sizes)
        return results

    def _changed_rows(
        self, path: str, shape: Iterable[object] | None, sizes: list[Size]
    ) -> ValueError:
        start = f"{self.name}(): the result at {path} has shape {show_shape(shape)}, but"
        if sizes:
            return ValueError(
                f"{start} its first dim was taken for the batch, which is {show_shape(sizes)}"
                " here. Pass a batch with one outer dim, so that no result is reshaped."
            )
        return ValueError(
            f"{start} an earlier call gave it one row, which was taken for the batch. Pass a"
            " batch, so that no result loses a dim."
        )

    def traced(self, layouts: Sequence[Places], options: Sequence[Choice]) -> Traced:
        """The first view that the body can take and its trace, which is made but not run."""

        def use(trace: TracedFunction, view: View, tensors: Sequence[Operand]) -> Traced:
            trace.concrete()
            return Traced(view, trace)

        return self.with_trace(layouts, lambda: options, use)


class Traced(NamedTuple):
    view: View
    trace: TracedFunction
