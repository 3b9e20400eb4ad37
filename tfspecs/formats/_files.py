"""`load` and `save`: finding, reading and atomically writing spec files."""

from __future__ import annotations

import os
import pathlib
from typing import Union

from tfspecs._storage.files import replacing
from tfspecs._tensorflow import is_available, unconverted
from tfspecs._types import Nest
from tfspecs.formats._errors import MAX_BYTES, TOO_DEEP, TOO_LARGE
from tfspecs.formats._file_formats import WRITERS, checked_text, decode_text, known_spec, parse
from tfspecs.formats._json_leaves import SpecTypes
from tfspecs.formats._namedtuples import ClassFinder, agents_class, imported_agents_class
from tfspecs.formats._record_specs import is_binary, parse_binary, spec_file_of
from tfspecs.specs._any_spec import map_specs

FilePath = Union[str, "os.PathLike[str]"]

#: The spec file in a directory that `export` wrote.
EXPORT_SPECS_FILE = "argument_specs.json"
#: The spec files that a saved policy's directory may have. The first that exists is read.
_POLICY_FILES = ("policy_specs.pbtxt", "collect_data_spec.pbtxt", EXPORT_SPECS_FILE)


@unconverted
def load(path: FilePath, *, array_specs: bool = False) -> Nest:
    """The specs in a JSON or pbtxt file, or in the directory of a saved policy or an export.

    They are TensorFlow's specs where it is installed, and `tfspecs.ArraySpec`s elsewhere. With
    TF-Agents installed, `TimeStep`, `Trajectory` and `PolicyStep` come back as its classes. A
    file cannot name any other class to import, and nothing in it is evaluated.

    Other namedtuples come back as look-alikes. The file may be UTF-8 or UTF-16, with any line
    ending. No `ArraySpec` can describe a dtype that NumPy lacks, or bounds that are NaN, in the
    wrong order or larger than the shape.

    Args:
        path: the file or directory. The contents decide the format; pbtxt needs TensorFlow.
            For a TFRecord file it reads `PATH.spec`, which TF-Agents may have written.
        array_specs: give `ArraySpec`s in any case. A JSON file then causes no import of
            TensorFlow, so TF-Agents' classes are used only if it is imported already.

    Raises:
        OSError: the file cannot be read.
        ValueError: it is malformed or passes a limit, or an `ArraySpec` is due for a sparse or
            ragged leaf. The message gives the place.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save({"pos": tf.TensorSpec([2])}, f"{folder}/spec.json")
    ...     load(f"{folder}/spec.json", array_specs=True)
    {'pos': ArraySpec(shape=(2,), dtype=dtype('float32'), name=None)}
    """
    if array_specs or not is_available():
        return read_specs(path, imported_agents_class, "arrays")
    return read_specs(path, agents_class, "tensors")


def read_specs(path: FilePath, find_class: ClassFinder, types: SpecTypes) -> Nest:
    """`load`, with a choice of the classes for namedtuples and for specs."""
    file = pathlib.Path(path)
    if file.is_dir():
        present = [file / name for name in _POLICY_FILES if (file / name).is_file()]
        if not present:
            raise FileNotFoundError(f"{file}: not a saved policy: it has no {_POLICY_FILES[0]}")
        file = present[0]
    elif file.is_file() and os.path.isfile(spec_file_of(file)):
        file = spec_file_of(file)
    with file.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    try:
        if is_binary(data):
            return parse_binary(data, find_class, types)
        if len(data) > MAX_BYTES:
            raise ValueError(TOO_LARGE)
        return parse(decode_text(data), find_class, types)
    except RecursionError:
        raise ValueError(f"{file}: {TOO_DEEP}") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


@unconverted
def save(specs: Nest, path: FilePath) -> None:
    """Writes specs as JSON or as TF-Agents' pbtxt.

    The file is replaced whole or not at all, and only if it reads back as `specs`. It does not
    record whether a spec was an array spec or a tensor spec. pbtxt needs TensorFlow, and holds
    every mapping as a dict.

    Args:
        specs: a nest of specs of TensorFlow, or of any library's array specs.
        path: the file. Its extension, `.json` or `.pbtxt`, decides the format. Missing folders
            are made.

    Raises:
        ValueError: the format cannot hold some part; the message gives its path.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save({"pos": tfspecs.ArraySpec([2], np.float32)}, f"{folder}/spec.json")
    ...     load(f"{folder}/spec.json")
    {'pos': TensorSpec(shape=(2,), dtype=tf.float32, name=None)}
    """
    file = pathlib.Path(path)
    write = WRITERS.get(file.suffix.lower())
    if write is None:
        raise ValueError(f"{file}: the extension must be {' or '.join(WRITERS)}")
    specs = map_specs(known_spec, specs)
    try:
        text = checked_text(specs, write)
    except ValueError as error:
        raise ValueError(f"cannot save {file}: {error}") from None
    with replacing(file) as stream:
        stream.write(text.encode())
