"""Telling whether a mismatch can be the cause of an error that came from deep inside a call."""

from __future__ import annotations

import re
import traceback

from tfspecs._tensorflow import tf

_LIBRARIES = frozenset(
    [
        "keras",
        "numpy",
        "reverb",
        "tensorflow",
        "tensorflow_probability",
        "tf_agents",
        "tf_keras",
        "tfspecs",
        "tree",
    ]
)
#: TensorFlow and NumPy cast many arrays, so a dtype is a cause only if the error speaks of one.
_ABOUT_DTYPES = re.compile(r"dtype|convert|expected to be a|(?:of|match) type|data ?type", re.I)
_ABOUT_ELEMENTS = re.compile(r"had (?:NaN|Inf)|assertion failed|Condition x", re.I)


def modules_passed(error: BaseException) -> list[str]:
    """The modules that the error came through. The last one raised it."""
    frames = traceback.walk_tb(error.__traceback__)
    return [frame.f_globals.get("__name__", "") for frame, _ in frames]


def may_be_mismatch(error: Exception) -> bool:
    """False for what a program raises itself, and for errors that no shape, key or dtype gives."""
    kinds = (ValueError, TypeError, LookupError, AttributeError, tf.errors.InvalidArgumentError)
    return (
        isinstance(error, kinds)
        and modules_passed(error)[-1].partition(".")[0] in _LIBRARIES
        and not _ABOUT_ELEMENTS.search(str(error))
    )


def harmless_kinds(error: Exception) -> tuple[str, ...]:
    """The kinds of fault that cannot have caused the error."""
    return () if _ABOUT_DTYPES.search(str(error)) else ("dtype",)
