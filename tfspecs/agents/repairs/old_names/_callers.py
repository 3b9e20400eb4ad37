"""Which code is shown an old name.

The program's own code always is. An installed library is only if it would fail otherwise: one that
asks with `hasattr`, `getattr` or `try` is ready for today's releases, and gets today's answer.
"""

from __future__ import annotations

import ast
import functools
import linecache
import opcode
import os
import sys
from types import FrameType

_STANDARD_LIBRARY = (os.path.dirname(ast.__file__) + os.sep, "<frozen ")
_PLAIN_USES = ("IMPORT_FROM", "IMPORT_NAME", "LOAD_ATTR", "LOAD_METHOD")
_IMPORT_SYSTEM = (
    "importlib",
    "importlib._bootstrap",
    "_frozen_importlib",
    "tfspecs._import_hooks",
    "tfspecs.agents._patching._missing_modules",
)


def caller() -> FrameType:
    """The code that is asking for a name."""
    frame = sys._getframe(1)
    while frame.f_back and (
        frame.f_globals.get("__name__") in _IMPORT_SYSTEM
        or frame.f_globals.get("__package__") == __package__
    ):
        frame = frame.f_back
    return frame


def instruction(frame: FrameType) -> str:
    codes = frame.f_code.co_code[frame.f_lasti :: 2]
    return opcode.opname[next(code for code in codes if code != opcode.EXTENDED_ARG)]


def sees_old_names(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    if not _is_installed(file):
        return True
    return instruction(frame) in _PLAIN_USES and frame.f_lineno not in _guarded_lines(file)


def _is_installed(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file


@functools.cache
def _guarded_lines(file: str) -> frozenset[int]:
    """The lines whose errors a `try` or a `suppress` in the same file may catch."""
    lines: set[int] = set()
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if (isinstance(node, ast.Try) and node.handlers) or (
            isinstance(node, ast.With) and "suppress" in ast.dump(node.items[0])
        ):
            lines.update(range(node.lineno, (node.body[-1].end_lineno or 0) + 1))
    return frozenset(lines)
