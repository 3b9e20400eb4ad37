"""Where an error has come from, and so whether a mismatched argument can have caused it.

Each hook notes its object on an error that passes. Only this module looks at a traceback, for two
things that no argument tells: whether the error is from the program's own code, and the action that
a policy has made and then refused.
"""

from __future__ import annotations

import dis
import traceback
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs.agents._messages import PASSED

_TENSORFLOW = ("keras", "tensorflow", "tensorflow_probability", "tf_keras")
_LIBRARIES = ("builtins", "gin", "numpy", "reverb", "tf_agents", "tfspecs", "tree", *_TENSORFLOW)


def note_passing(error: Exception, owner: object) -> None:
    if _is_library(type(error).__module__):  # No hook explains any other class.
        vars(error)[PASSED] = (*getattr(error, PASSED, ()), id(owner))


def came_from(error: Exception, owner: object) -> bool:
    """Whether the error has come out of a hooked method of `owner`."""
    return id(owner) in getattr(error, PASSED, ())


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _raiser(error: Exception) -> Any:
    entry = error.__traceback__
    while entry is not None and entry.tb_next is not None:
        entry = entry.tb_next
    return entry


def is_from_program(error: Exception) -> bool:
    """Whether the error arose outside TF-Agents and the libraries that it is built on."""
    return not _is_library(_raiser(error).tb_frame.f_globals.get("__name__", ""))


def has_passed_program(error: Exception) -> bool:
    """Whether the error has come through any of the program's own code."""
    frames = traceback.walk_tb(error.__traceback__)
    return not all(_is_library(frame.f_globals.get("__name__", "")) for frame, _ in frames)


def may_be_mismatch(error: Exception) -> bool:
    """False for the classes of error that no mismatch gives, and for a program's own `raise`."""
    classes = (ValueError, TypeError, LookupError, AttributeError, AssertionError)
    if not isinstance(error, (*classes, tf.errors.InvalidArgumentError)):
        return False
    if not _is_library(type(error).__module__):
        return False
    if isinstance(error, AssertionError) or not is_from_program(error):
        return True
    # NumPy has no frames, so its errors too arise on a line of the program.
    last = _raiser(error)
    return last.tb_frame.f_code.co_code[last.tb_lasti] != dis.opmap["RAISE_VARARGS"]


def harmless_kinds(error: Exception) -> tuple[str, ...]:
    """The kinds of fault that are not taken for the error's cause. NumPy casts most dtypes."""
    is_refusal = isinstance(error, (ValueError, tf.errors.InvalidArgumentError))
    minds_dtypes = isinstance(error, TypeError) or (is_refusal and not is_from_program(error))
    return () if minds_dtypes else ("dtype",)


def step_made_by(error: Exception, policy: object) -> Any:
    """The `PolicyStep` that `TFPolicy.action` was about to return, or None."""
    variables = (frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__))
    return next((v["step"] for v in variables if v.get("self") is policy and "step" in v), None)
