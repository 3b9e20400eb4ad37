"""`load` and `save`: finding, decoding and atomically writing spec files."""

from __future__ import annotations

import codecs
import os
import pathlib
import secrets
import shutil
from typing import Any, Union

from tfspecs._tensorflow import unconverted
from tfspecs.formats import _json, _pbtxt
from tfspecs.formats._common import MAX_BYTES, TOO_DEEP, Records, agents_class
from tfspecs.formats._read_back import require_same
from tfspecs.nest._interface import record_class
from tfspecs.specs._interface import as_type_spec, map_specs

FilePath = Union[str, "os.PathLike[str]"]

_WRITERS = {".json": _json.write, ".pbtxt": _pbtxt.write_pbtxt}
_IN_A_POLICY = ("policy_specs.pbtxt", "collect_data_spec.pbtxt")
_TOO_LARGE = f"the file is too large: the size limit is {MAX_BYTES // 2**20} MiB"


@unconverted
def load(path: FilePath) -> Any:
    """The specs in a JSON or pbtxt file, or in a saved policy's directory.

    With TF-Agents installed, `TimeStep`, `Trajectory` and `PolicyStep` come back as its
    classes. A file causes no other import, and nothing in it is evaluated.

    Raises:
        OSError: the file cannot be read.
        ValueError: it is malformed or passes a limit. The message gives the place.
    """
    return read_specs(path, agents_class)


def read_specs(path: FilePath, records: Records) -> Any:
    file = pathlib.Path(path)
    if file.is_dir():
        found = [file / name for name in _IN_A_POLICY if (file / name).is_file()]
        if not found:
            raise FileNotFoundError(f"{file}: not a saved policy: it has no {_IN_A_POLICY[0]}")
        file = found[0]
    with file.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(_TOO_LARGE)
        return _parse(decode_text(data), records)
    except RecursionError:
        raise ValueError(f"{file}: {TOO_DEEP}") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _parse(text: str, records: Records) -> Any:
    if not text.strip():
        raise ValueError("line 1: the file is empty")
    if text.lstrip()[0] in "{[":
        return _json.read(text, records)
    return _pbtxt.ProtoDecoder(records).decode(_pbtxt.parse_pbtxt(text))


def decode_text(data: bytes) -> str:
    """UTF-8, or the UTF-16 that PowerShell writes; with or without a byte-order mark."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: this is not UTF-8 text ({error.reason})") from None


@unconverted
def save(specs: Any, path: FilePath) -> None:
    """Writes specs as JSON or as TF-Agents' pbtxt, by the extension of `path`.

    The file is replaced whole or not at all, and only if it reads back as `specs`. Array
    specs are saved as tensor specs, and pbtxt holds every mapping as a dict.

    Raises:
        ValueError: the format cannot hold some part; the message gives its path.
    """
    file = pathlib.Path(path)
    writer = _WRITERS.get(file.suffix.lower())
    if writer is None:
        raise ValueError(f"{file}: the extension must be {' or '.join(_WRITERS)}")
    specs = map_specs(as_type_spec, specs)
    try:
        text = writer(specs)
        data = text.encode()
        if len(data) > MAX_BYTES:
            raise ValueError(_TOO_LARGE)
        require_same(specs, _parse(text, record_class))
    except ValueError as error:
        raise ValueError(f"cannot save {file}: {error}") from None
    _replace(pathlib.Path(os.path.realpath(file)), data)


def _replace(file: pathlib.Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        os.replace(draft, file)
    finally:
        draft.unlink(missing_ok=True)
