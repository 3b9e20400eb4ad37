"""The ways to call an export without tfspecs: with nests, and by its serving signatures."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from inspect import Parameter

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Tensor
from tfspecs.nest._interface import flatten_with_structure, kind_of, record_class
from tfspecs.tracing._checked_function import CheckedFunction, Traced, View
from tfspecs.tracing._python_arguments import Form
from tfspecs.tracing._signatures import named_signature


def is_storable(value: object) -> bool:
    """Whether both JSON and a SavedModel can hold this Python value."""
    if type(value) is int:
        return abs(value) < 2**63
    return value is None or type(value) in (bool, float, str)


def nest_call(checked: CheckedFunction, views: Sequence[View]) -> Callable[..., Nest]:
    """A `tf.function` with the parameters of the original, and a trace for each view."""
    inputs, signature = checked.inputs, _storable_signature(checked)
    count = inputs.checker.structure.num_leaves
    # Each argument as a SavedModel holds it, with the index of each leaf in that leaf's place.
    indexes = list(map(_storable_nest, inputs.as_arguments(inputs.pack(range(count)))))

    def call(*args: Nest, **kwargs: Nest) -> Nest:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        values, others = bound.args[: len(indexes)], dict(bound.kwargs)
        others.update(list(bound.arguments.items())[len(indexes) : len(bound.args)])
        for name, parameter in checked.parameters.others.items():
            if _is_same(others[name], signature.parameters[name].default):
                others[name] = parameter.default
        floats = checked.parameters.float_defaults
        if all(_is_same(others[name], default) for name, default in floats.items()):
            others = {name: value for name, value in others.items() if name not in floats}
        leaves = dict(zip(tf.nest.flatten(indexes), tf.nest.flatten(values)))
        given = inputs.as_arguments(inputs.pack([leaves[index] for index in range(count)]))
        return _storable_nest(checked.run(given, checked.parameters.simplified(others)))

    call.__signature__ = signature  # type: ignore[attr-defined]
    function = tf.function(call, autograph=False)
    for scalars, form in views:
        if all(part.is_tensor or is_storable(part.value) for part in form.parts):
            specs = tf.nest.map_structure(checked.specs_of(scalars).__getitem__, indexes)
            function.get_concrete_function(*specs, **form.arguments(form.specs()))
    return function


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default


def _storable_signature(checked: CheckedFunction) -> inspect.Signature:
    """The original's parameters. None stands for a default that a SavedModel cannot hold."""
    original, usual = checked.parameters.signature.parameters, Parameter.POSITIONAL_OR_KEYWORD
    parameters = []
    for name in [*checked.parameters.names, *checked.parameters.others]:
        parameter = original.get(name, Parameter(name, usual))
        default = parameter.default
        is_kept = default is Parameter.empty or is_storable(default) or _is_same(default, ())
        kind = max(parameter.kind, usual)
        parameters.append(Parameter(name, kind, default=default if is_kept else None))
    keywords = [Parameter(p.name, p.kind) for p in original.values() if p.kind is p.VAR_KEYWORD]
    return inspect.Signature(parameters + keywords)


def _storable_nest(node: Nest) -> Nest:
    """The nest with only dicts whose keys are strings, lists, tuples and namedtuples."""
    kind = kind_of(node)
    if kind is None:
        return node
    keys, children, _ = kind.split(node)
    children = list(map(_storable_nest, children))
    if kind.tag == "N":
        return record_class(kind.name, tuple(map(str, keys)))(*children)
    if not kind.is_mapping and not any(isinstance(key, str) for key in keys):
        return tuple(children) if kind.tag == "T" else children
    entries = {key: child for key, child in zip(keys, children) if isinstance(key, str)}
    for key, child in zip(keys, children):
        if not isinstance(key, str):
            entries[_unused(str(key), entries)] = child
    return entries


def _unused(name: str, taken: dict[str, Nest]) -> str:
    while name in taken:
        name += "_"
    return name


def serving_signatures(
    checked: CheckedFunction, traces: Sequence[Traced]
) -> dict[str, Callable[..., dict[str, Tensor]]]:
    """Each is named after how it differs from the usual view. The first is also the default."""
    paths = checked.inputs.checker.structure.paths
    signatures: dict[str, Callable[..., dict[str, Tensor]]] = {}
    for view in _views_to_serve(traces):
        inputs, texts = _tensor_arguments(view.form), view.form.texts()
        words = [name if name in inputs else f"{name} {text}" for name, text in texts.items()]
        words += dict.fromkeys(f"scalar {paths[index][0]}" for index in view.scalars)
        key = "_".join(re.findall(r"[A-Za-z0-9_]+", " ".join(words))) or "default"
        signature, is_first = _signature(checked, view), not signatures
        signatures.setdefault("serving_default", signature)
        if words or not is_first:
            signatures[_unused(key, signatures)] = signature
    return signatures


def _views_to_serve(traces: Sequence[Traced]) -> list[View]:
    """Leaves out the views that have a batch of an argument that the body needs as a scalar."""
    needed: dict[Form, set[int]] = {}
    for view, trace in traces:
        needed.setdefault(view.form, set()).update(trace.needed_scalars)
    views = [view for view, _ in traces]
    fitting = {view for view in views if needed[view.form] <= {*view.scalars}}
    forms = {view.form for view in fitting}
    return [view for view in views if view in fitting or view.form not in forms]


def _tensor_arguments(form: Form) -> dict[str, Nest]:
    """The specs of the Python arguments' tensors, by the arguments' names."""
    specs: dict[str, list[object]] = {}
    for path, part in zip(form.structure.paths, form.parts):
        if part.is_tensor:
            specs.setdefault(str(path[0]), []).append(tf.TensorSpec([], part.value))
    return {name: found[0] if len(found) == 1 else found for name, found in specs.items()}


def _signature(checked: CheckedFunction, view: View) -> Callable[..., dict[str, Tensor]]:
    inputs, names = checked.inputs, checked.parameters.names
    specs, extra = inputs.pack(checked.specs_of(view.scalars)), _tensor_arguments(view.form)

    def call(nest: Nest) -> Nest:
        values = [nest[name] for name in names] if extra else inputs.as_arguments(nest)
        tensors = flatten_with_structure({name: nest[name] for name in extra})[1]
        return checked.run(values, view.form.arguments(tensors))

    if extra:
        specs = {**dict(zip(names, inputs.as_arguments(specs))), **extra}
    return named_signature(call, specs)
