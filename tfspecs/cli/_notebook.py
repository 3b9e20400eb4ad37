"""Reading a notebook, and setting up the process to run its code cells."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence

from tfspecs.cli._command import BAD_INPUT
from tfspecs.cli._program import ProgramNotFoundError, become_main, read_file


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def prepare_notebook(path: str, arguments: Sequence[str]) -> Callable[[], object]:
    """Sets up `sys` for a notebook, and gives the call that runs it."""
    content = read_file(os.path.abspath(path))
    _require_readers()
    cells = _code_cells(path, content)
    from tfspecs.cli._notebook_shell import run_cells

    main = become_main([path, *arguments], os.path.dirname(os.path.realpath(path)))
    sys.path.insert(1, "")  # In Jupyter, an import also looks in the folder that `%cd` has chosen.
    return functools.partial(run_cells, cells, main)


def _require_readers() -> None:
    missing = [name for name in ("IPython", "nbformat") if not importlib.util.find_spec(name)]
    if missing:
        from tfspecs.agents._packages._requirements import pip

        command = pip("install", *map(str.lower, missing))
        message = f"a notebook needs {' and '.join(missing)}. Run: {command}"
        raise ProgramNotFoundError(message, BAD_INPUT)


def _code_cells(path: str, content: bytes) -> dict[str, str]:
    """Each code cell's text, by its name in a traceback. Cells of all kinds are counted."""
    import nbformat

    try:
        # `nbformat.reads` would also complain of faults in outputs and ids, which do not matter.
        notebook = nbformat.convert(nbformat.reader.reads(content), 4)
        language = notebook.metadata.get("kernelspec", {}).get("language") or "python"
        cells = {
            f"<{path}, cell {number}>": cell.source.replace("\r\n", "\n")
            for number, cell in enumerate(notebook.cells, 1)
            if cell.cell_type == "code"
        }
        is_python = "python" in language.lower()
    except Exception as error:  # For JSON of another shape, nbformat can raise anything.
        cause = error.__cause__ or error
        raise ProgramNotFoundError(f"{path!r} is not a notebook: {cause}", BAD_INPUT) from None
    if not is_python:
        raise ProgramNotFoundError(f"{path!r} is a notebook in {language}, not Python", BAD_INPUT)
    return cells
