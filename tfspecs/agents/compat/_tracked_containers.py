"""`isinstance` works on TensorFlow's wrappers of dicts and tuples beside an older wrapt.

TensorFlow asks whether each input and output of a traced function follows a protocol. Since Python
3.12 and typing-extensions 4.6, that reads the object's `__dict__` with `inspect.getattr_static`.
Before wrapt 2.2, reading it from such a wrapper raises a TypeError, and so `PolicySaver` fails.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any

from tfspecs._tensorflow import classes
from tfspecs.agents import _versions

REASON = "with wrapt before 2.2, saving a policy raises a TypeError about _DictWrapper"


def is_needed() -> bool:
    reads_statically = sys.version_info >= (3, 12) or _versions.release("typing-extensions") >= (
        4,
        6,
    )
    return reads_statically and _versions.release("wrapt") < (2, 2)


def apply() -> None:
    # The wrappers' classes cannot be given another `__dict__` once they exist.
    private: Any = inspect
    original = private._check_instance

    def _check_instance(value: object, attribute: str) -> object:
        try:
            return original(value, attribute)
        except TypeError:
            if not issubclass(type(value), classes.Proxy):
                raise
            return private._sentinel  # As for any object that has no `__dict__`.

    private._check_instance = _check_instance
