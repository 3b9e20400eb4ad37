"""Reaching the Python code that chooses a trace for a function of a loaded SavedModel."""

from __future__ import annotations

import functools
from collections.abc import Callable

_Function = Callable[..., object]


def wrap_trace_choice(function: object, wrap: Callable[[_Function], _Function]) -> None:
    """Replaces that code with `wrap(code)`. It runs only for arguments of a new kind."""
    attributes = vars(function)
    if (code := attributes.get("_python_function")) is not None:
        attributes["_python_function"] = functools.wraps(code)(wrap(code))
