"""Passing `install` on to each Python that the program starts, through environment variables.

`_startup/sitecustomize.py` is the child's side.
"""

from __future__ import annotations

import dataclasses
import json
import os
import sys

from tfspecs.agents._options import Options
from tfspecs.agents._startup import sitecustomize

_FOLDER = os.path.dirname(os.path.abspath(sitecustomize.__file__))


def pass_on(wanted: Options) -> None:
    os.environ["PYTHONPATH"] = os.pathsep.join([_FOLDER, *_programs_path()])
    os.environ["TFSPECS_PYTHON"] = sitecustomize.this_python()
    os.environ["TFSPECS_OPTIONS"] = json.dumps(dataclasses.asdict(wanted))


def stop_passing_on() -> None:
    path = _programs_path()
    for name in ("PYTHONPATH", "TFSPECS_PYTHON", "TFSPECS_OPTIONS"):
        os.environ.pop(name, None)
    if path:
        os.environ["PYTHONPATH"] = os.pathsep.join(path)


def take_inherited() -> Options | None:
    """The parent's options, if this process is still waiting to install them. It stops waiting."""
    for finder in sys.meta_path:
        if text := getattr(type(finder), "tfspecs_options", None):
            sys.meta_path.remove(finder)
            return Options(**json.loads(text))
    return None


def _programs_path() -> list[str]:
    path = os.environ.get("PYTHONPATH")
    return [folder for folder in path.split(os.pathsep) if folder != _FOLDER] if path else []
