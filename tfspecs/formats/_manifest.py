"""The file in which an export describes its function.

An export is a SavedModel with two more files.

- `argument_specs.json`: the specs, as a spec file.
- `function.json`: `"format": "tfspecs function"`, the version (2), the parameters, `shared` and
  `outer_rank`. For each trace: the leaves that it takes `unbatched`, its Python arguments, its
  results' structure, and how many first dims of each result can be outer dims.

Version 1 opens and runs as it was traced: it gets a copy for each row of an unbatched argument that
its graph needs as a batch, and a float without a spec as a float32 where its graph takes that.
"""

from __future__ import annotations

import json
import pathlib
from typing import NamedTuple, TypeVar

from tfspecs.formats._errors import MAX_BYTES, TOO_DEEP, TOO_LARGE
from tfspecs.formats._file_formats import decode_text
from tfspecs.formats._json_data import expect, expect_fields, parse

_T = TypeVar("_T")
MANIFEST_FILE = "function.json"
FORMAT, VERSION = "tfspecs function", 2
_MAX_RANK = 254  # TensorFlow's.


class PythonParameter(NamedTuple):
    """A parameter without a spec.

    `default` is `{}`, `{"value": a JSON scalar}`, or `{"text": the repr of any other value}`.
    """

    name: str
    keyword_only: bool
    default: dict[str, object]


class SavedTrace(NamedTuple):
    unbatched: list[int]  # The leaves that it takes without outer dims.
    python_arguments: dict[str, str]  # The words for each that is not left to its default.
    results: str  # A structure string.
    outer_ranks: list[int]  # For each leaf of the results, how many dims can be outer ones.


class Manifest(NamedTuple):
    name: str
    jit_compile: bool
    arguments: list[str]  # The names of those with specs.
    python_parameters: list[PythonParameter]
    takes_any_keyword: bool
    traces: list[SavedTrace]
    shared: list[str]
    outer_rank: int
    version: int = VERSION


def write_manifest(manifest: Manifest, directory: pathlib.Path) -> None:
    data = {"format": FORMAT, "version": VERSION, **manifest._asdict()}
    data["python_parameters"] = [entry._asdict() for entry in manifest.python_parameters]
    data["traces"] = [entry._asdict() for entry in manifest.traces]
    (directory / MANIFEST_FILE).write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


def read_manifest(directory: pathlib.Path) -> Manifest:
    """A ValueError names the file and what is wrong in it."""
    file = directory / MANIFEST_FILE
    with file.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(TOO_LARGE)
        return _manifest(parse(decode_text(data)))
    except RecursionError:
        raise ValueError(f"{file}: {TOO_DEEP}") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _manifest(data: object) -> Manifest:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f'this is not from an export: it has no "format": "{FORMAT}"')
    version = expect(data.get("version"), int, "a whole number for the version")
    if not 1 <= version <= VERSION:
        advice = ": upgrade tfspecs" if version > VERSION else ""
        raise ValueError(
            f"the format version is {version!r:.20}, and this tfspecs reads 1 to {VERSION}{advice}"
        )
    if version == 1:
        traces = list(map(_from_version1, expect(data.get("traces"), list, "a list")))
        data = {**data, "traces": traces, "shared": [], "outer_rank": 1}
    fields = expect_fields(data, ("format", *Manifest._fields))
    outer_rank = expect(fields["outer_rank"], int, "a whole number")
    if not 0 <= outer_rank <= _MAX_RANK:
        raise ValueError(f"outer_rank must be from 0 to {_MAX_RANK}")
    return Manifest(
        expect(fields["name"], str, "a name"),
        expect(fields["jit_compile"], bool, "a bool"),
        _list_of(fields["arguments"], str, "a name"),
        list(map(_parameter, expect(fields["python_parameters"], list, "a list"))),
        expect(fields["takes_any_keyword"], bool, "a bool"),
        list(map(_trace, expect(fields["traces"], list, "a list"))),
        _list_of(fields["shared"], str, "a name"),
        outer_rank,
        version,
    )


def _from_version1(trace: object) -> dict[str, object]:
    """In `batch_axes`, null stands for a result that may have the batch axis."""
    fields = dict(expect_fields(trace, ("scalars", "python_arguments", "results", "batch_axes")))
    axes = expect(fields.pop("batch_axes"), list, "a list")
    ranks = [int(axis is None or expect(axis, bool, "a bool or null")) for axis in axes]
    unbatched = fields.pop("scalars")
    return {**fields, "unbatched": unbatched, "outer_ranks": ranks}


def _parameter(data: object) -> PythonParameter:
    fields = expect_fields(data, PythonParameter._fields)
    return PythonParameter(
        expect(fields["name"], str, "a name"),
        expect(fields["keyword_only"], bool, "a bool"),
        expect_fields(fields["default"], (), ("value", "text")),
    )


def _trace(data: object) -> SavedTrace:
    fields = expect_fields(data, SavedTrace._fields)
    texts = expect(fields["python_arguments"], dict, "an object")
    return SavedTrace(
        _list_of(fields["unbatched"], int, "an index"),
        {name: expect(text, str, "a string") for name, text in texts.items()},
        expect(fields["results"], str, "a structure string"),
        _list_of(fields["outer_ranks"], int, "a whole number"),
    )


def _list_of(data: object, cls: type[_T], what: str) -> list[_T]:
    return [expect(item, cls, what) for item in expect(data, list, "a list")]
