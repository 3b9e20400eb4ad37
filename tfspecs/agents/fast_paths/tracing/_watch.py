"""Seeing which code a call runs, and refusing what a graph would not repeat."""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

from tfspecs._tensorflow import classes, tf
from tfspecs.agents.fast_paths.tracing._bytecode import Line, read_lines
from tfspecs.agents.fast_paths.tracing._origins import Origin, origin_of
from tfspecs.agents.fast_paths.tracing._refusal import Place, Refusal

_T = TypeVar("_T")
_Handler = Callable[[FrameType], Any]

#: Functions of libraries whose effect a graph does not have: a module's prefix, and a name.
_EFFECTS = {
    ("keras", "add_loss"): "a layer keeps a loss for later",
    ("keras", "add_metric"): "a layer keeps a metric for later",
    ("keras", "set_value"): "Keras' `set_value` would run only once",
    ("keras", "batch_set_value"): "Keras' `set_weights` would run only once",
    ("logging", "_log"): "it logs a message",
    ("tensorflow.python.checkpoint", "restore"): "it restores a checkpoint",
    ("tensorflow.python.ops.summary_ops_v2", "set_step"): "`set_step` would run only once",
    ("tensorflow.python.lib.io", ""): "it reads or writes a file",
}
#: Those that differ only in a trace.
_DIFFERENCES = {
    ("tensorflow.python.ops.resource_variable_ops", "numpy"): "it reads a variable into Python",
    ("tensorflow.python.ops.script_ops", "_internal_py_func"): "its graph would call Python",
}


class Code(NamedTuple):
    """A function that has run."""

    code: CodeType
    globals: dict[str, Any]
    module: str
    origin: Origin


class Watch:
    """What an eager call has run, and after `run_traced`, its trace too.

    Attributes:
        codes: each function, by the id of its code.
        names: what the program's lines load, each with the attributes that they take from it.
        globals: by the id of a program's function, the globals and builtins that it has loaded.
        kept_results: the attributes in which a framework keeps a tensor of each call, as PPO does.
        last_place: the program's line that ran last.
        refusal: the first reason why the call cannot be traced.
        may_change: whether a line of the program could change a container or an array.
        tags: the tags of the summaries of the last run.
    """

    def __init__(self, is_of_trace: bool = False) -> None:
        self._is_of_trace = is_of_trace
        self.globals: dict[int, set[str]] = {}
        self.kept_results: list[tuple[Any, str]] = []
        self.last_place: Place | None = None
        self.codes: dict[int, Code] = {}
        self.names: dict[str, set[str]] = {}
        self._places: dict[str, Place] = {}
        self.refusal: Refusal | None = None
        self.may_change = False
        self.tags: set[str] = set()
        self._lines: dict[int, dict[int | None, Line]] = {}
        self._ran: set[tuple[int, int]] = set()
        self._handlers: dict[int, _Handler | None] = {}
        self._trace: Trace | None = None

    def run(self, call: Callable[[], _T]) -> _T:
        """Runs the call to its end, whatever is refused."""
        handlers = self._handlers = {}

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            try:
                handler = handlers[id(frame.f_code)]
            except KeyError:
                handler = handlers[id(frame.f_code)] = self._handler_for(frame)
            return handler and handler(frame)

        # A collection could run any object's destructor, at a moment that no seed fixes.
        was_collecting, earlier = gc.isenabled(), sys.gettrace()
        gc.disable()
        sys.settrace(on_call)
        try:
            return call()
        finally:
            if sys.gettrace() in (on_call, None):  # Else the program has started a debugger.
                sys.settrace(earlier)
            if was_collecting:
                gc.enable()

    def run_traced(self, call: Callable[[], _T], trace: Trace) -> _T:
        """Runs the trace. If that is strict, a `Refusal` stops it before the line that it names."""
        eager_lines, eager_tags = self._ran, self.tags
        self._trace, self._ran, self.tags, self.last_place = trace, set(), set(), None
        try:
            result = self.run(call)
        finally:
            self._trace = None
        if trace.is_strict:
            if self.refusal:  # A bare `except` has caught it.
                raise self.refusal
            traced = {key for key, _ in self._ran}
            for key, number in sorted(eager_lines - self._ran):
                if key in traced:
                    place = Place(self.codes[key].code.co_filename, number)
                    raise Refusal("this line runs eagerly, but not in a graph", place)
            if self.tags != eager_tags:
                raise Refusal(f"a graph would rename the summary {min(self.tags ^ eager_tags)}")
        return result

    def has_run(self, module: str, function: str | None = None) -> bool:
        return any(
            one.module.startswith(module) and function in (None, one.code.co_name)
            for one in self.codes.values()
        )

    def refusal_of(self, name: str, cause: str) -> Refusal:
        """For something with a dotted name. Its place is a line that loads the last part."""
        places = (self._places.get(part) for part in reversed(name.split(".")))
        return Refusal(f"`{name}` {cause}", next(filter(None, places), None))

    def _handler_for(self, frame: FrameType) -> _Handler | None:
        """What to do at each call of this frame's function."""
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        origin, name = origin_of(module), code.co_name
        self.codes[id(code)] = Code(code, frame.f_globals, module, origin)
        if origin is Origin.PROGRAM:
            self._lines.setdefault(id(code), read_lines(code))
            return lambda _: self._on_line
        home = module.replace("tf_keras", "keras").replace("tensorflow.python.keras", "keras")
        refused = {**_EFFECTS, **_DIFFERENCES} if self._trace or self._is_of_trace else _EFFECTS
        for (prefix, function), reason in refused.items():
            if function in (name, "") and home.startswith(prefix):
                return functools.partial(self._refuse, reason)
        if origin is Origin.SUPPORT:
            return self._on_support
        if name == "write" and module.endswith(".summary_ops_v2"):
            return self._on_summary
        if self._trace and name == "get_seed" and module.endswith(".random_seed"):
            return self._trace.on_random_op
        if self._trace and name in ("__str__", "__repr__", "__format__"):
            return self._on_text
        if self._trace and name == "zeros_like" and module.endswith(".default_gradient"):
            return self._on_zero_gradient
        if self._trace and name == "build" and ".optimizers." in module:
            return self._on_optimizer_build
        if self._trace and name in ("shape", "get_shape", "int_shape"):
            return self._on_shape
        return None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        line = self._lines[id(frame.f_code)].get(frame.f_lineno) if event == "line" else None
        if line is not None:
            self._ran.add((id(frame.f_code), frame.f_lineno))
            self._check(line, frame)
        return self._on_line

    def _check(self, line: Line, frame: FrameType) -> None:
        self.may_change |= line.may_change
        self.last_place = Place(frame.f_code.co_filename, frame.f_lineno)
        known = self.globals.setdefault(id(frame.f_code), set())
        is_new = not line.globals <= known
        known |= line.globals
        for name, attributes in line.names.items():
            if not attributes <= self.names.setdefault(name, set()):
                self.names[name] |= attributes
                self._places.setdefault(name, self.last_place)
                is_new = True
        if line.refusal:
            self._refuse(line.refusal, frame)
        elif self._trace and self._trace.is_strict:
            if line.may_change and self._trace.is_in_control_flow():
                self._refuse("it may change a Python value in a graph's branch or loop", frame)
            if is_new:  # An eager call takes one branch of `tf.cond`, and a trace takes both.
                try:
                    self._trace.check_names()
                except Refusal as refusal:
                    self.refusal = refusal
                    raise

    def _on_support(self, frame: FrameType) -> None:
        if _is_called_by_program(frame):
            called = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
            self._refuse(f"it calls {called}, which a graph would do only once", frame)

    def _on_summary(self, frame: FrameType) -> None:
        if frame.f_globals["_summary_state"].writer is not None:
            self.tags.add(str(frame.f_locals["tag"]))

    def _on_shape(self, frame: FrameType) -> None:
        if _is_called_by_program(frame):
            value = _first_argument(frame)
            is_tensor = isinstance(value, (classes.Tensor, *classes.SPARSE_OR_RAGGED))
            if is_tensor and not tf.TensorShape(value.shape).is_fully_defined():
                self._refuse("it reads a shape that depends on the data; use `tf.shape`", frame)

    def _on_text(self, frame: FrameType) -> None:
        is_tensor = isinstance(_first_argument(frame), (classes.Tensor, classes.Variable))
        if is_tensor and _is_called_by_program(frame):
            self._refuse("it puts a tensor's value into a text; use `tf.strings.format`", frame)

    def _on_zero_gradient(self, frame: FrameType) -> None:
        # Eagerly that gradient is None. An optimizer skips it, but moves on with a zero.
        if frame.f_back and frame.f_back.f_code.co_name == "_create_zeros_for_none_grads":
            self._refuse("only some branches of a `tf.cond` have a gradient; use `tf.where`", frame)

    def _on_optimizer_build(self, frame: FrameType) -> None:
        # It notes that it is built before it makes its variables, so it cannot be stopped later.
        optimizer = _first_argument(frame)
        if not (getattr(optimizer, "_built", False) or getattr(optimizer, "built", False)):
            self._refuse("an optimizer has not made its variables yet", frame)

    def _refuse(self, reason: str, frame: FrameType | None) -> None:
        while frame is not None and id(frame.f_code) not in self._lines:
            frame = frame.f_back
        place = Place(frame.f_code.co_filename, frame.f_lineno) if frame else None
        self.refusal = self.refusal or Refusal(reason, place)
        if self._trace and self._trace.is_strict:
            raise self.refusal


class Trace(NamedTuple):
    """What a `Watch` needs to know of the trace that it runs."""

    is_strict: bool
    is_in_control_flow: Callable[[], bool]
    #: Raises a `Refusal` if the watch's names lead to something that cannot be guarded.
    check_names: Callable[[], object]
    on_random_op: _Handler


def _first_argument(frame: FrameType) -> Any:
    return frame.f_locals.get(frame.f_code.co_varnames[0]) if frame.f_code.co_argcount else None


def _is_called_by_program(frame: FrameType) -> bool:
    caller = frame.f_back
    return caller is not None and origin_of(caller.f_globals.get("__name__")) is Origin.PROGRAM
