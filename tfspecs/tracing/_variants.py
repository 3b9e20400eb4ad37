"""Which traces of a function an export holds."""

from __future__ import annotations

import ast
import contextlib
import enum
import itertools
import types
import typing
from collections.abc import Iterator, Sequence
from inspect import Parameter

from tfspecs._tensorflow import tf
from tfspecs._types import Nest
from tfspecs.tracing._any_float import AnyFloat
from tfspecs.tracing._checked_function import CheckedFunction, TraceKey
from tfspecs.tracing._inputs import Places, places_of
from tfspecs.tracing._python_arguments import (
    ANY_FLOAT,
    PythonSignature,
    split_arguments,
    tensor_leaf,
    text_of,
)
from tfspecs.tracing._results import Trace

#: The most combinations of Python arguments that are traced without having been called.
_MAX_COMBINATIONS = 32
#: With more arguments than this, not every set of them is traced without outer dims.
_MAX_ARGUMENTS = 5


def variants(checked: CheckedFunction) -> dict[TraceKey, Trace]:
    """The traces to export. The first is for the defaults.

    A call that the body refuses is left out. If it refuses all, or all with the defaults, that
    error is raised.
    """
    called = checked.traces()
    found: dict[TraceKey, Trace] = {}
    errors: dict[TraceKey, Exception] = {}

    def add(key: TraceKey) -> bool:
        if key not in found and key not in errors:
            try:
                trace = called.get(key) or checked.new_trace(key)
                trace.concrete()
                found[key] = trace
            except Exception as error:
                errors[key] = error
        return key in found

    signatures = list(dict.fromkeys(key.python for key in called))
    combinations = itertools.islice(_combinations(checked, signatures), _MAX_COMBINATIONS)
    signatures[:0] = [split_arguments(others, checked.name)[0] for others in combinations]
    layouts = list(dict.fromkeys([*_layouts(checked), *(key.unbatched for key in called)]))
    for python in signatures:
        for unbatched in layouts:
            add(TraceKey(unbatched, python.with_floats_as(tensor_leaf("float32"))))
            if not add(TraceKey(unbatched, python.with_floats_as(ANY_FLOAT))):
                add(TraceKey(unbatched, python))
        if not found and not checked.parameters.requires_others:
            raise next(iter(errors.values()))
    if found:
        return found
    names = [name for name, p in checked.parameters.others.items() if p.default is p.empty]
    raise TypeError(
        f"cannot tell what {checked.name}() takes for {', '.join(names)}: give it a spec or a"
        " default, or call the function once before the export"
    ) from next(iter(errors.values()))


def _layouts(checked: CheckedFunction) -> Iterator[Places]:
    """Each set of leaves that a call can leave without outer dims, the smallest first."""
    shared = [argument for argument in checked.inputs.arguments if argument.is_shared]
    free = checked.inputs.split(())[1]
    sizes = range(len(free)) if len(free) <= _MAX_ARGUMENTS else (0, 1, len(free) - 1)
    for size in sizes or [0]:
        some = list(itertools.combinations(free, size))
        some.sort(key=lambda arguments: sum(not argument.is_scalar for argument in arguments))
        yield from (places_of([*shared, *arguments]) for arguments in some)


def _combinations(
    checked: CheckedFunction, called: Sequence[PythonSignature]
) -> Iterator[dict[str, Nest]]:
    """Values for the Python arguments, each combined with those of the others.

    A parameter of which nothing is known may be a float or a bool.
    """
    parameters, number = checked.parameters, AnyFloat(tf.zeros([], tf.float64), (), {})
    general = [python.with_floats_as(ANY_FLOAT) for python in called]
    calls = [
        python.arguments([tf.zeros([], s.dtype) for s in python.specs()], {}) for python in general
    ]
    pools = {}
    for name, parameter in parameters.others.items():
        if name not in parameters.float_defaults:
            values = _declared_values(parameter, number)
            values += [call[name] for call in calls if name in call]
            values = values or [number, False, True]
            pools[name] = list({text_of(value): value for value in values}.values())
    floats = [{}, parameters.float_defaults] if parameters.float_defaults else [{}]
    for chosen in itertools.product(*pools.values()):
        for passed in floats:
            yield parameters.simplified({**dict(zip(pools, chosen)), **passed})


def _declared_values(parameter: Parameter, number: object) -> list[object]:
    """The default, and the other values of a float, a bool, an enum or a `Literal`."""
    default, annotation = parameter.default, parameter.annotation
    values = [] if default is Parameter.empty else [default]
    for cls in (type(default), *_alternatives(annotation)):
        if cls is bool or cls == "bool":
            values += [False, True]
        elif cls is float or cls == "float":
            values.append(number)
        elif isinstance(cls, enum.EnumMeta):
            values += cls.__members__.values()
        elif typing.get_origin(cls) is typing.Literal:
            values += typing.get_args(cls)
    return values


def _alternatives(annotation: object) -> Sequence[object]:
    """The members of a union, or else the one type. Text is parsed, and is not evaluated."""
    if isinstance(annotation, str):
        with contextlib.suppress(SyntaxError, ValueError):
            return _written_alternatives(ast.parse(annotation, mode="eval").body)
        return []
    is_union = typing.get_origin(annotation) in (typing.Union, getattr(types, "UnionType", ...))
    return typing.get_args(annotation) if is_union else [annotation]


def _written_alternatives(node: ast.expr) -> list[object]:
    """A `Literal` of constants as that type, and any other member as its text."""
    if isinstance(node, ast.BinOp):
        return _written_alternatives(node.left) + _written_alternatives(node.right)
    if not isinstance(node, ast.Subscript):
        return [ast.unparse(node)]
    name = ast.unparse(node.value).rpartition(".")[2]
    members = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if name == "Literal":
        return [typing.Literal[ast.literal_eval(member)] for member in members]
    is_union = name in ("Optional", "Union")
    return [found for member in members if is_union for found in _written_alternatives(member)]
