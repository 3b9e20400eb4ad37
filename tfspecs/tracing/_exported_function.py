"""A function whose traces come from an export."""

from __future__ import annotations

import inspect
import pathlib
from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.formats._interface import (
    EXPORT_SPECS_FILE,
    MANIFEST_FILE,
    Manifest,
    PythonParameter,
    agents_class,
    read_manifest,
    read_specs,
)
from tfspecs.nest import Structure, structure
from tfspecs.nest._interface import shorten
from tfspecs.tracing._checked_function import CheckedFunction, View
from tfspecs.tracing._parameters import Parameters
from tfspecs.tracing._python_arguments import text_of
from tfspecs.tracing._saved_models import MODEL_FILE, open_saved_model
from tfspecs.tracing._traced_function import TracedFunction


class _Unstored(NamedTuple):
    """A default of which an export has only the text."""

    text: object


def open_export(directory: pathlib.Path) -> CheckedFunction:
    manifest = read_manifest(directory)
    specs = read_specs(directory / EXPORT_SPECS_FILE, agents_class, "tensors")
    saved = open_saved_model(directory)
    try:
        return _ExportedFunction(manifest, specs, saved)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(
            f"{directory}: cannot use {MANIFEST_FILE} with {EXPORT_SPECS_FILE} and {MODEL_FILE}:"
            f" {error}"
        ) from error


@unconverted
class _ExportedFunction(CheckedFunction):
    def __init__(self, manifest: Manifest, specs: Nest, saved: Any) -> None:
        names = manifest.arguments
        specs = [specs] if len(names) == 1 else [specs[name] for name in names]
        defaults = {
            name: structure(spec).pack(saved.defaults[name]())
            for name, spec in zip(names, specs)
            if name in saved.defaults
        }
        parameters = Parameters(manifest.name, _signature(manifest, defaults), len(names))
        super().__init__(None, parameters, specs, manifest.jit_compile)
        self._saved, self._entries = saved, manifest.traces
        self._results = [Structure.parse(entry.results) for entry in self._entries]
        leaves = [results.num_leaves for results in self._results]
        if [len(trace.structured_outputs) for trace in saved.traces] != leaves or leaves != [
            len(entry.batch_axes) for entry in self._entries
        ]:
            raise ValueError("they do not describe the same traces")
        exported = {pair for entry in self._entries for pair in entry.python_arguments.items()}
        self._floats = {name for name, text in exported if text.startswith("<any float")}
        self._exported = exported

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

    def new_trace(self, view: View) -> TracedFunction:
        wanted = (list(view.scalars), view.form.texts())
        for entry, results, concrete in zip(self._entries, self._results, self._saved.traces):
            if (entry.scalars, entry.python_arguments) == wanted:
                trace = self._calling(concrete, results, view)
                trace.known_batch_axes = list(entry.batch_axes)
                return trace
        held = dict.fromkeys(_in_words(entry.python_arguments) for entry in self._entries)
        raise ValueError(
            f"{self.name}() was not exported for this call, with {_in_words(wanted[1])}. The export"
            f" has: {shorten('; '.join(held), 400)}. Make such a call before the export."
        )

    def _calling(self, concrete: Any, results: Structure, view: View) -> TracedFunction:
        return self.flat_trace(lambda leaves: results.pack(concrete(*leaves)), view)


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
