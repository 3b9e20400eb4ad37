"""The `.spec` file beside a TFRecord file: ours, in JSON, or TF-Agents', in one record."""

from __future__ import annotations

import importlib
import io
import pathlib
from typing import NamedTuple

from tfspecs._tensorflow import private, require_tensorflow
from tfspecs._types import Nest
from tfspecs.formats import _json, _json_data
from tfspecs.formats._file_formats import checked_text, decode_text, from_message, known_spec
from tfspecs.formats._json_leaves import SpecTypes
from tfspecs.formats._namedtuples import ClassFinder
from tfspecs.formats._tfrecord import EXAMPLE_START, is_gzip, read_records, starts_with_record
from tfspecs.specs._any_spec import map_specs

SPEC_SUFFIX = ".spec"
_VERSION = 1


class RecordsNote(NamedTuple):
    """What our spec file says of the records. `count` is None until their writer has closed."""

    count: int | None  # type: ignore[assignment]


def spec_file_of(records: pathlib.Path) -> pathlib.Path:
    return pathlib.Path(f"{records}{SPEC_SUFFIX}")


def record_spec_text(specs: Nest, note: RecordsNote) -> str:
    """A ValueError gives the path of any part that a spec file cannot hold."""
    records = {"version": _VERSION, "count": note.count}
    return checked_text(map_specs(known_spec, specs), lambda known: _json.write(known, records))


def read_note(spec_file: pathlib.Path) -> RecordsNote | None:
    """For a file that `load` has read: its note, or None if `records.Writer` did not write it."""
    data = spec_file.read_bytes()
    text = "" if is_binary(data) else decode_text(data).lstrip()
    fields = _json_data.expect(_json_data.parse(text), dict, "") if text.startswith("{") else {}
    if "records" not in fields:
        return None
    try:
        version = _json_data.expect(fields["records"], dict, "an object").get("version")
        if version != _VERSION:
            raise ValueError(
                f"the version is {version!r:.20}, and this tfspecs reads {_VERSION}: upgrade it"
            )
        count = _json_data.expect_fields(fields["records"], ("version", "count"))["count"]
        return RecordsNote(None if count is None else _json_data.expect(count, int, "a count"))
    except ValueError as error:
        raise ValueError(f'{spec_file}: in "records": {error}') from None


def is_binary(data: bytes) -> bool:
    """Whether these are the first bytes of records, also of cut or damaged ones."""
    return is_gzip(data) or (data[4:8] == bytes(4) and any(data[:4]))


def parse_binary(data: bytes, find_class: ClassFinder, types: SpecTypes) -> Nest:
    """The specs in a `.spec` file of TF-Agents."""
    if is_gzip(data) or (starts_with_record(data) and data[12:13] == EXAMPLE_START):
        raise ValueError(f"it holds data and no spec, and no {SPEC_SUFFIX} file is beside it")
    record = next(read_records(io.BytesIO(data), "it is not a whole spec"))
    require_tensorflow("A .spec file of TF-Agents")
    try:
        message = private.StructuredValue.FromString(record)
    except importlib.import_module("google.protobuf.message").DecodeError:
        raise ValueError("record 0 is not a spec") from None
    return from_message(message, find_class, types)
