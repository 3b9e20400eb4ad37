"""Specs as the text of a file, and back. To add a file format, start at `WRITERS` and `parse`."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable

from tfspecs._tensorflow import classes, is_available, is_loaded
from tfspecs._types import Nest, Spec
from tfspecs.formats import _json, _pbtxt
from tfspecs.formats._errors import MAX_BYTES, TOO_DEEP, TOO_LARGE
from tfspecs.formats._json_leaves import SpecTypes
from tfspecs.formats._namedtuples import ClassFinder, imported_agents_class
from tfspecs.formats._read_back import require_same
from tfspecs.nest._records import record_class
from tfspecs.specs._any_spec import as_array_spec, as_type_spec, map_specs

#: The writer for each file extension.
WRITERS: dict[str, Callable[[Nest], str]] = {".json": _json.write, ".pbtxt": _pbtxt.write_pbtxt}
#: Comments, and then a field of a `StructuredValue`, all of whose names end alike.
_PBTXT_START = re.compile(r"(?:\s|#[^\n]*\n)*\w+_value\b")


def specs_to_json(specs: Nest) -> str:
    """The text that `save` writes to a JSON file. Array specs need no TensorFlow.

    A ValueError gives the path of any part that the format cannot hold.
    """
    return checked_text(map_specs(known_spec, specs), _json.write)


def specs_from_json(text: str) -> Nest:
    """The specs in the text of a JSON spec file, as `ArraySpec`s. It imports no TensorFlow.

    TF-Agents' namedtuples have their real classes only if TF-Agents is imported already. A
    ValueError gives the place of anything malformed, sparse or ragged.
    """
    try:
        return _json.read(text, imported_agents_class, "arrays")
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def known_spec(spec: Spec) -> Spec:
    """Any library's spec as ours or TensorFlow's, whose bounds have the spec's dtype."""
    if isinstance(spec, classes.TypeSpec):
        return spec
    try:
        return as_array_spec(spec)
    except (TypeError, ValueError):  # TensorFlow's specs take more bounds than ours, such as NaN.
        if not is_available():
            raise
        return as_type_spec(spec)


def checked_text(specs: Nest, write: Callable[[Nest], str]) -> str:
    """`write(specs)`, or a ValueError if that text would not read back as `specs`."""
    text = write(specs)
    if len(text.encode()) > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    # TensorFlow's specs are the quicker ones to make.
    types: SpecTypes = "tensors" if is_loaded() else "arrays where possible"
    require_same(specs, parse(text, record_class, types))
    return text


def parse(text: str, find_class: ClassFinder, types: SpecTypes) -> Nest:
    """The specs in a text of any format. Its start tells which format it has."""
    if not text.strip():
        raise ValueError("line 1: the file is empty")
    if text.lstrip()[0] in "{[":
        return _json.read(text, find_class, types)
    if not _PBTXT_START.match(text):
        line = text[: len(text) - len(text.lstrip())].count("\n") + 1
        raise ValueError(
            f"line {line}: this is neither JSON, which has nothing before its first {{, nor pbtxt"
        )
    return from_message(_pbtxt.parse_pbtxt(text), find_class, types)


def from_message(message: object, find_class: ClassFinder, types: SpecTypes) -> Nest:
    """The specs in a `StructuredValue`."""
    specs = _pbtxt.ProtoDecoder(find_class).decode(message)
    # Going through JSON gives the same array specs, and the same errors, for both formats.
    return _json.read(_json.write(specs), find_class, types) if types == "arrays" else specs


def decode_text(data: bytes) -> str:
    """UTF-8, or the UTF-16 that PowerShell writes; with or without a byte-order mark."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: this is not UTF-8 text ({error.reason})") from None
