"""A note on the error that NumPy 2.4 raises where an array of one number is used as a number.

That happens in the program's own code. So the note is added where an error leaves an environment,
whose action is such an array, and where it ends a thread, a notebook's cell or the program.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs.agents._packages import _requirements
from tfspecs.agents._patching import Patch
from tfspecs.agents.error_hooks._hook import hooked

_REFUSAL = re.compile(
    r"only 0-dimensional arrays can be converted"
    r"|format: a real number is required, not numpy.ndarray"
)
_CAUSE = (
    "Since NumPy 2.4, an array of one number, such as an action or a reward of shape [1], cannot"
    " be used as a number. Write x.item() in place of x"
)


#: `install` applies it at once, since the error needs no import of TF-Agents.
patch = Patch(__name__, when=lambda: np.lib.NumpyVersion(np.__version__) >= "2.4.0.dev0")


@patch.replace(
    "tf_agents.environments.py_environment:PyEnvironment.step",
    "tf_agents.environments.py_environment:PyEnvironment.reset",
)
def _in_environment(original: Callable[..., object]) -> Callable[..., object]:
    return hooked(lambda error, *args, **kwargs: _add_note(error), original)


@patch.replace("sys:excepthook")
def _in_program(report: Callable[..., object]) -> Callable[..., None]:
    return _with_note(report, lambda *info: info[1])


@patch.replace("threading:excepthook")
def _in_thread(report: Callable[..., object]) -> Callable[..., None]:
    return _with_note(report, lambda info: info.exc_value)


@patch.replace("IPython.core.interactiveshell:InteractiveShell.showtraceback")
def _in_notebook(report: Callable[..., object]) -> Callable[..., None]:
    return _with_note(report, _current_error)


def _current_error(*_: object) -> BaseException | None:
    return sys.exc_info()[1]


def _with_note(report: Callable[..., object], error_of: Callable[..., Any]) -> Callable[..., None]:
    def excepthook(*arguments: object, **options: object) -> None:
        _add_note(error_of(*arguments))
        report(*arguments, **options)

    return excepthook


def _add_note(error: Any) -> None:
    if not isinstance(error, Exception):
        return
    # `row[i] = array` raises a ValueError, with the TypeError as its cause.
    text = " ".join(map(str, [*error.args, error.__cause__, *getattr(error, "__notes__", ())]))
    if _REFUSAL.search(text) and _CAUSE not in text:
        command = _requirements.install_beside_tensorflow([_requirements.Need("numpy")])
        vars(error).setdefault("__notes__", []).append(
            f"{_CAUSE}, or keep the program as it is and run: {command}"
        )
