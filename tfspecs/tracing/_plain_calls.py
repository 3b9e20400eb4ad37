"""The ways to call an export without tfspecs: with nests, and by its serving signatures."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from inspect import Parameter

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Tensor
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._records import record_class
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.tracing._checked_function import CheckedFunction, TraceKey
from tfspecs.tracing._python_arguments import (
    ANY_FLOAT,
    PythonSignature,
    split_arguments,
    tensor_leaf,
)
from tfspecs.tracing._results import Trace
from tfspecs.tracing._signatures import named_signature


def is_storable(value: object) -> bool:
    """Whether both JSON and a SavedModel can hold this Python value."""
    if type(value) is int:
        return abs(value) < 2**63
    return value is None or type(value) in (bool, float, str)


def nest_call(checked: CheckedFunction, traces: Mapping[TraceKey, Trace]) -> Callable[..., Nest]:
    """A `tf.function` with the parameters of the original, which runs `traces`."""
    inputs, signature = checked.inputs, _storable_signature(checked)
    count = inputs.checker.structure.num_leaves
    # Each argument as a SavedModel holds it, with the index of each leaf in that leaf's place.
    indexes = list(map(_storable_nest, inputs.as_arguments(inputs.pack(range(count)))))

    # Here any float is a float64 tensor. It comes first, so that the loader rounds no float.
    keys = sorted(traces, key=lambda key: ANY_FLOAT not in key.python.leaves)
    runs = {(key.unbatched, _with_float64(key.python)): traces[key] for key in reversed(keys)}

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
        given, described = [leaves[index] for index in range(count)], inputs.checker.described
        unbatched = tuple(
            index
            for index, leaf in enumerate(given)
            if leaf.shape.rank == len(described[index].shape or ())
        )
        python, tensors = split_arguments(checked.parameters.simplified(others), checked.name)
        trace = runs[unbatched, python]
        return _storable_nest(trace.outputs.pack(trace([*given, *tensors])))

    call.__signature__ = signature  # type: ignore[attr-defined]
    function = tf.function(call, autograph=False)
    for unbatched, python in keys:
        if all(leaf.is_tensor or is_storable(leaf.value) for leaf in python.leaves):
            specs = tf.nest.map_structure(checked.specs_of(unbatched).__getitem__, indexes)
            others = _with_float64(python).arguments(python.specs(), {})
            function.get_concrete_function(*specs, **others)
    return function


def _with_float64(python: PythonSignature) -> PythonSignature:
    leaves = [tensor_leaf("float64") if leaf == ANY_FLOAT else leaf for leaf in python.leaves]
    return python._replace(leaves=tuple(leaves))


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
    checked: CheckedFunction, traces: Mapping[TraceKey, Trace]
) -> dict[str, Callable[..., dict[str, Tensor]]]:
    """Each is named after how it differs from the usual call. The first is also the default."""
    signatures: dict[str, Callable[..., dict[str, Tensor]]] = {}
    for key, trace in traces.items():
        float32 = key._replace(python=key.python.with_floats_as(tensor_leaf("float32")))
        if ANY_FLOAT in key.python.leaves and float32 in traces:
            continue
        inputs, texts = _tensor_arguments(key.python), key.python.texts()
        words = [name if name in inputs else f"{name} {text}" for name, text in texts.items()]
        for argument in checked.inputs.split(key.unbatched)[0]:
            words += ["scalar" if argument.is_scalar else "unbatched", argument.name]
        name = "_".join(re.findall(r"[A-Za-z0-9_]+", " ".join(words))) or "default"
        signature, is_first = _signature(checked, key, trace), not signatures
        signatures.setdefault("serving_default", signature)
        if words or not is_first:
            signatures[_unused(name, signatures)] = signature
    return signatures


def _tensor_arguments(python: PythonSignature) -> dict[str, Nest]:
    """The specs of the Python arguments' tensors, by the arguments' names."""
    specs: dict[str, list[object]] = {}
    for path, leaf in zip(python.structure.paths, python.leaves):
        if leaf.is_tensor:
            specs.setdefault(str(path[0]), []).append(tf.TensorSpec([], leaf.value))
    return {name: found[0] if len(found) == 1 else found for name, found in specs.items()}


def _signature(
    checked: CheckedFunction, key: TraceKey, trace: Trace
) -> Callable[..., dict[str, Tensor]]:
    inputs, names = checked.inputs, checked.parameters.names
    specs, extra = inputs.pack(checked.specs_of(key.unbatched)), _tensor_arguments(key.python)

    def call(nest: Nest) -> Nest:
        values = [nest[name] for name in names] if extra else inputs.as_arguments(nest)
        tensors = flatten_with_structure({name: nest[name] for name in extra})[1]
        leaves = flatten_with_structure(inputs.as_nest(values))[1]
        return trace.outputs.pack(trace([*leaves, *tensors]))

    if extra:
        specs = {**dict(zip(names, inputs.as_arguments(specs))), **extra}
    return named_signature(call, specs)
