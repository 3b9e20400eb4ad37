"""Whether a directory holds only what `export` wrote, so that another export may replace it."""

from __future__ import annotations

import contextlib
import pathlib
import re

from tfspecs._tensorflow import private
from tfspecs.formats._files import EXPORT_SPECS_FILE
from tfspecs.formats._manifest import MANIFEST_FILE, read_manifest
from tfspecs.tracing._saved_models import MODEL_FILE

#: The files of any export. Finder leaves the last in each folder that it shows.
_FILES = {MODEL_FILE, MANIFEST_FILE, EXPORT_SPECS_FILE, "fingerprint.pb", ".DS_Store"}
_FOLDERS = r"(variables|assets)(/\.DS_Store)?|variables/variables\.(index|data-\d+-of-\d+)"


def require_replaceable(directory: pathlib.Path) -> None:
    if not directory.exists():
        return
    if not directory.is_dir():
        raise FileExistsError(f"{directory} is a file, and an export is a directory")
    own = _own_files(directory)
    for entry in directory.rglob("*"):
        name = entry.relative_to(directory).as_posix()
        if name != ".DS_Store" and not (own and (name in own or re.fullmatch(_FOLDERS, name))):
            name = MODEL_FILE if not own and (directory / MODEL_FILE).exists() else name
            raise FileExistsError(
                f"{directory} holds {name}, which is not from tfspecs.export and which an export"
                " there would delete: move that, or give another directory"
            )


def _own_files(directory: pathlib.Path) -> set[str]:
    """The files of the export in `directory`, besides its variables. It is empty without one."""
    try:
        read_manifest(directory)
    except (OSError, ValueError):
        return set()
    files = set(_FILES)
    with contextlib.suppress(OSError):  # An export whose model is damaged can be replaced.
        model = private.parse_saved_model and private.parse_saved_model(str(directory))
        for graph in model.meta_graphs if model else ():
            root = graph.object_graph_def.nodes[:1]
            if not any(child.local_name == "traces" for node in root for child in node.children):
                return set()  # Another model has been saved over the export.
            files.update(f"assets/{asset.filename}" for asset in graph.asset_file_def)
    return files
