"""Opening a SavedModel, also one that names types of a library that is not there."""

from __future__ import annotations

import os
import pathlib
import re
import shutil
import tempfile
import weakref
from typing import Any

from tfspecs._tensorflow import private, tf

MODEL_FILE = "saved_model.pb"


def local_path(path: str | os.PathLike[str]) -> pathlib.Path:
    if re.match(r"\w\w+://", os.fspath(path)):
        raise ValueError(f"{path} is not a local directory: use one, and copy it")
    return pathlib.Path(path)


def open_saved_model(directory: pathlib.Path) -> Any:
    """`tf.saved_model.load`. A function that names an unknown type loses its results.

    `PolicySaver` stores a `distribution` function, whose results are TensorFlow Probability's.
    """
    try:
        try:
            return tf.saved_model.load(str(directory))
        except ValueError:
            model = private.parse_saved_model and private.parse_saved_model(str(directory))
            if model is None or not _drop_unknown_results(model):
                raise
        return _load_with(model, directory)
    except (OSError, ValueError, LookupError, RuntimeError, tf.errors.OpError) as error:
        raise ValueError(f"{directory}: TensorFlow cannot load it: {error}") from error


def _drop_unknown_results(model: Any) -> bool:
    """Edits a `SavedModel` message. The answer is whether it found any such results."""
    is_changed = False
    for graph in model.meta_graphs:
        for function in graph.object_graph_def.concrete_functions.values():
            try:
                private.decode_structure(function.output_signature)
            except ValueError:
                function.output_signature.none_value.SetInParent()
                is_changed = True
    return is_changed


def _load_with(model: Any, directory: pathlib.Path) -> object:
    """Loads `directory` as if it held this message, without writing to it."""
    folder = pathlib.Path(tempfile.mkdtemp(prefix="tfspecs-"))
    try:
        (folder / MODEL_FILE).write_bytes(model.SerializeToString())
        for name in ("variables", "assets"):
            if (directory / name).is_dir():
                _link_or_copy((directory / name).resolve(), folder / name)
        loaded = tf.saved_model.load(str(folder))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    # A graph may read an asset whenever it runs.
    weakref.finalize(loaded, shutil.rmtree, folder, ignore_errors=True)
    return loaded


def _link_or_copy(source: pathlib.Path, target: pathlib.Path) -> None:
    try:
        target.symlink_to(source, target_is_directory=True)
    except OSError:
        shutil.copytree(source, target)
