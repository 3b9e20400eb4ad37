"""Declaring a hook.

After a target has raised, its hook is called with the error and the same arguments. It returns
`mismatch(...)` or `reworded(...)`, or None to let the error pass as it is.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Optional

from tfspecs._tensorflow import unconverted
from tfspecs.agents._patching import Patch
from tfspecs.agents.error_hooks._origins import note_passing

Explainer = Callable[..., Optional[Exception]]

patch = Patch(__name__, "messages", "an error for a value that misses its spec names no leaf")


def hook(*targets: str) -> Callable[[Explainer], Explainer]:
    """Lets the decorated `explainer(error, *args, **kwargs)` replace an error of each target."""

    def declare(explainer: Explainer) -> Explainer:
        patch.replace(*targets)(functools.partial(hooked, explainer))
        return explainer

    return declare


def hooked(explainer: Explainer, original: Callable[..., object]) -> Callable[..., object]:
    # AutoGraph converts this, so that it still reaches the original and a user's code.
    def call(*args: object, **kwargs: object) -> object:
        try:
            return original(*args, **kwargs)
        except Exception as error:
            _raise_explained(error, explainer, args, kwargs)
            raise

    # `tf.function` names the inputs of a trace after the parameters.
    vars(call)["__signature__"] = inspect.signature(original)
    return call


@unconverted
def _raise_explained(error: Exception, explainer: Explainer, args: tuple, kwargs: dict) -> None:
    """Raises what `explainer` makes of the error. Returns if it makes nothing of it."""
    try:
        explained = explainer(error, *args, **kwargs)
    except Exception:
        explained = None  # The arguments are too far from what was due to say more.
    if args:
        note_passing(error if explained is None else explained, args[0])
    if explained is not None:
        raise explained.with_traceback(error.__traceback__) from None


def is_a(value: object, name: str) -> bool:
    """`isinstance` by the name of a class, whose module need not be imported."""
    return any(cls.__name__ == name for cls in type(value).__mro__)
