"""Reading from an error's traceback whether a mismatched input can have caused it."""

from __future__ import annotations

import dis
import re
from types import TracebackType

from tfspecs._tensorflow import tf

_LIBRARIES = frozenset(
    [
        "builtins",
        "gin",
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
_RAISE = dis.opmap["RAISE_VARARGS"]
#: TensorFlow and NumPy cast many arrays, so a dtype is a cause only if the error speaks of one.
_ABOUT_DTYPES = re.compile(r"dtype|convert|expected to be a|(?:of|match) type|data ?type", re.I)
_ABOUT_ELEMENTS = re.compile(r"had (?:NaN|Inf)|assertion failed|Condition x", re.I)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _entries(error: Exception) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def modules_passed(error: Exception) -> list[str]:
    """The modules that the error came through. The last one raised it."""
    return [entry.tb_frame.f_globals.get("__name__", "") for entry in _entries(error)]


def is_from_program(error: Exception) -> bool:
    """Whether the error arose outside TF-Agents and the libraries that it is built on."""
    return not _is_library(modules_passed(error)[-1])


def may_be_mismatch(error: Exception) -> bool:
    """False for the kinds of error that no mismatch gives, and for a program's own `raise`."""
    kinds = (ValueError, TypeError, LookupError, AttributeError, AssertionError)
    if not isinstance(error, (*kinds, tf.errors.InvalidArgumentError)):
        return False
    if not _is_library(type(error).__module__) or _ABOUT_ELEMENTS.search(str(error)):
        return False
    if isinstance(error, AssertionError) or not is_from_program(error):
        return True
    last = _entries(error)[-1]
    return last.tb_frame.f_code.co_code[last.tb_lasti] != _RAISE


def harmless_kinds(error: Exception) -> tuple[str, ...]:
    """The kinds of fault that cannot have caused the error."""
    return () if _ABOUT_DTYPES.search(str(error)) else ("dtype",)


def method_variables(error: Exception, instance: object) -> list[dict[str, object]]:
    """The local variables of each method of `instance` that the error came through."""
    variables = (entry.tb_frame.f_locals for entry in _entries(error))
    return [dict(one) for one in variables if one.get("self") is instance]


def came_through(error: Exception, function: object) -> bool:
    """Whether the error came out of a function, a bound method or a callable object."""
    if method_variables(error, getattr(function, "__self__", function)):
        return True
    code = getattr(function, "__code__", None)
    return any(entry.tb_frame.f_code is code for entry in _entries(error))
