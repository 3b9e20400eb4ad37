"""A function whose traces come from an export."""

from __future__ import annotations

import inspect
import pathlib
from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Operand
from tfspecs.formats._files import EXPORT_SPECS_FILE, read_specs
from tfspecs.formats._manifest import MANIFEST_FILE, Manifest, PythonParameter, read_manifest
from tfspecs.formats._namedtuples import agents_class
from tfspecs.nest import Structure, structure
from tfspecs.nest._paths import shorten
from tfspecs.tracing._checked_function import CheckedFunction, Options, TraceKey
from tfspecs.tracing._inputs import Checked, Places, places_of
from tfspecs.tracing._parameters import Parameters
from tfspecs.tracing._python_arguments import (
    ANY_FLOAT,
    PythonLeaf,
    PythonSignature,
    split_arguments,
    tensor_leaf,
    text_of,
)
from tfspecs.tracing._python_calls import refuse_python_calls
from tfspecs.tracing._results import Trace
from tfspecs.tracing._saved_models import MODEL_FILE, open_saved_model


class _Unstored(NamedTuple):
    """A default of which an export has only the text."""

    text: object


def open_export(directory: pathlib.Path) -> CheckedFunction:
    manifest = read_manifest(directory)
    specs = read_specs(directory / EXPORT_SPECS_FILE, agents_class, "tensors")
    saved = open_saved_model(directory)
    try:
        return (_Version1 if manifest.version == 1 else _ExportedFunction)(manifest, specs, saved)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(
            f"{directory}: cannot use {MANIFEST_FILE} with {EXPORT_SPECS_FILE} and {MODEL_FILE}:"
            f" {error}"
        ) from error


@unconverted
class _ExportedFunction(CheckedFunction):
    #: How a trace may take a float, the first that the export has.
    _floats_as: Sequence[PythonLeaf | None] = (ANY_FLOAT, None)

    def __init__(self, manifest: Manifest, specs: Nest, saved: Any) -> None:
        names = manifest.arguments
        specs = [specs] if len(names) == 1 else [specs[name] for name in names]
        defaults = {
            name: structure(spec).pack(saved.defaults[name]())
            for name, spec in zip(names, specs)
            if name in saved.defaults
        }
        parameters = Parameters(manifest.name, _signature(manifest, defaults), len(names))
        options = Options(manifest.shared, manifest.outer_rank, manifest.jit_compile)
        super().__init__(None, parameters, specs, options)
        self._saved, self._entries = saved, manifest.traces
        self._results = [Structure.parse(entry.results) for entry in self._entries]
        leaves = [results.num_leaves for results in self._results]
        if [len(trace.structured_outputs) for trace in saved.traces] != leaves or leaves != [
            len(entry.outer_ranks) for entry in self._entries
        ]:
            raise ValueError("they do not describe the same traces")
        exported = {pair for entry in self._entries for pair in entry.python_arguments.items()}
        self._floats = {name for name, text in exported if text.startswith("<any float")}
        self._exported = exported
        self._indexes = {
            (tuple(entry.unbatched), frozenset(entry.python_arguments.items())): index
            for index, entry in enumerate(self._entries)
        }

    def bind(
        self, args: Sequence[Nest], kwargs: Mapping[str, Nest]
    ) -> tuple[list[Nest], dict[str, Nest]]:
        values, others = super().bind(args, kwargs)
        for name, value in list(others.items()):
            default = getattr(self.parameters.others.get(name), "default", None)
            if isinstance(default, _Unstored) and text_of(value) == default.text:
                del others[name]
            elif name in self._floats and (type(value) is int or isinstance(value, np.integer)):
                has_own_trace = (name, str(value)) in self._exported
                others[name] = value if has_own_trace else float(value)
        return values, others

    def select(
        self, checked: Checked, others: Mapping[str, Nest]
    ) -> tuple[Checked, PythonSignature, Sequence[Operand]]:
        for unbatched in self._layouts(checked):
            for floats_as in self._floats_as:
                python, tensors = split_arguments(others, self.name, floats_as)
                key = TraceKey(unbatched, python)
                if key in self._traces or self._index(key) is not None:
                    return self.inputs.with_copies(checked, unbatched), python, tensors
        return super().select(checked, others)

    def _layouts(self, checked: Checked) -> list[Places]:
        """The sets of leaves that a trace for this call may take unbatched."""
        return [checked.unbatched]

    def _index(self, key: TraceKey) -> int | None:
        return self._indexes.get((key.unbatched, frozenset(key.python.texts().items())))

    def new_trace(self, key: TraceKey) -> Trace:
        index = self._index(key)
        if index is None:
            raise self._not_exported(key)
        concrete, results = self._saved.traces[index], self._results[index]
        refuse_python_calls(concrete, f"cannot run the export of {self.name}()")
        ranks = self._entries[index].outer_ranks
        return self.flat_trace(lambda leaves: results.pack(concrete(*leaves)), key, ranks)

    def _not_exported(self, key: TraceKey) -> ValueError:
        start = f"{self.name}() was not exported for this call, with"
        entries = [entry for entry in self._entries if tuple(entry.unbatched) == key.unbatched]
        if entries:
            held = dict.fromkeys(_in_words(entry.python_arguments) for entry in entries)
            return ValueError(
                f"{start} {_in_words(key.python.texts())}. The export has:"
                f" {shorten('; '.join(held), 400)}. Make such a call before the export."
            )
        unbatched, batched = self.inputs.split(key.unbatched)
        if unbatched:
            names = ", ".join(argument.name for argument in unbatched)
            return ValueError(
                f"{start} {names} unbatched beside a batch. Pass a batch of each, or make such a"
                " call before the export."
            )
        names = ", ".join(argument.name for argument in batched)
        return ValueError(
            f"{start} a batch, or a batch of one, of each of {names}: the body could not be traced"
            " so. Name those that never have outer dims in the shared of tfspecs.function."
        )


@unconverted
class _Version1(_ExportedFunction):
    """Its traces take a batch of each argument but scalars, and take a float as a tensor."""

    _floats_as = (tensor_leaf("float32"), tensor_leaf("float64"), None)

    def _layouts(self, checked: Checked) -> list[Places]:
        if checked.outer:
            unbatched = self.inputs.split(checked.unbatched)[0]
            return [places_of([argument for argument in unbatched if argument.is_scalar]), ()]
        later = self.inputs.arguments[1:]
        return [(), places_of([argument for argument in later if argument.is_scalar])]


def _in_words(texts: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in texts.items()) or "the defaults"


def _signature(manifest: Manifest, defaults: Mapping[str, Nest]) -> inspect.Signature:
    usual = Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        Parameter(name, usual, default=defaults.get(name, Parameter.empty))
        for name in manifest.arguments
    ]
    parameters += map(_parameter, manifest.python_parameters)
    if manifest.takes_any_keyword:
        name = "_" * (1 + max((len(parameter.name) for parameter in parameters), default=0))
        parameters.append(Parameter(name, Parameter.VAR_KEYWORD))
    return inspect.Signature(parameters)


def _parameter(saved: PythonParameter) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if saved.keyword_only else Parameter.POSITIONAL_OR_KEYWORD
    if "text" in saved.default:
        return Parameter(saved.name, kind, default=_Unstored(saved.default["text"]))
    return Parameter(saved.name, kind, default=saved.default.get("value", Parameter.empty))
