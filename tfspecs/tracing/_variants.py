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
from tfspecs.tracing._checked_function import CheckedFunction, Traced
from tfspecs.tracing._inputs import Places
from tfspecs.tracing._python_arguments import Choice, Form, choices, text_of
from tfspecs.tracing._scalar_arguments import subsets

#: The most combinations of Python arguments that are traced without having been called.
_MAX_COMBINATIONS = 32


def variants(checked: CheckedFunction) -> list[Traced]:
    """The traces to export. The first is for the defaults.

    A combination of arguments that the body refuses is left out. If it refuses all, or the
    defaults, that error is raised.
    """
    layouts = _layouts(checked)
    called = list(dict.fromkeys(view.form for view in checked.views()))
    requires_others = checked.parameters.requires_others
    found: dict[object, Traced] = {}
    errors: list[Exception] = []
    for number in (tf.zeros([]), tf.zeros([], tf.float64)):
        combinations = itertools.islice(_combinations(checked, called, number), _MAX_COMBINATIONS)
        options = [list(choices(others, checked.name)) for others in combinations]
        options += [[(form, ())] for form in called]
        for option in options:
            found.update((t.view, t) for t in _traces(checked, layouts, option, errors))
            if not found and not requires_others:
                raise errors[0]
        if any(traced.view.form.specs() for traced in found.values()):
            break  # The body takes float32.
    if found:
        return list(found.values())
    names = [name for name, p in checked.parameters.others.items() if p.default is p.empty]
    raise TypeError(
        f"cannot tell what {checked.name}() takes for {', '.join(names)}: give it a spec or a"
        " default, or call the function once before the export"
    ) from errors[0]


def _traces(
    checked: CheckedFunction,
    layouts: Sequence[Places],
    option: Sequence[Choice],
    errors: list[Exception],
) -> Iterator[Traced]:
    for scalars in layouts:
        try:
            yield checked.traced([scalars], option)
        except Exception as error:
            errors.append(error)


def _layouts(checked: CheckedFunction) -> list[Places]:
    """Each set of leaves that a call can leave without a batch axis."""
    layouts = subsets(checked.inputs.scalar_arguments)
    layouts += [view.scalars for view in checked.views()]
    total = checked.inputs.checker.structure.num_leaves
    return [scalars for scalars in dict.fromkeys(layouts) if not scalars or len(scalars) < total]


def _combinations(
    checked: CheckedFunction, called: Sequence[Form], number: object
) -> Iterator[dict[str, Nest]]:
    """Values for the Python arguments, each combined with those of the others.

    `number` stands for any float. A parameter of which nothing is known may be that or a bool.
    """
    parameters = checked.parameters
    calls = [form.arguments([tf.zeros([], s.dtype) for s in form.specs()]) for form in called]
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
