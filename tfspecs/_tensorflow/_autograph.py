"""Keeping AutoGraph out of this project's code, and running it on a user's."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from tfspecs._tensorflow import private
from tfspecs._tensorflow._loading import tf

_T = TypeVar("_T")


def unconverted(entity: _T) -> _T:
    """Keeps AutoGraph out of a function, or of a class's methods.

    `tf.autograph.experimental.do_not_convert` sets the same mark, but on a wrapper
    that costs more than most of the calls it would wrap.
    """
    members = vars(entity).values() if isinstance(entity, type) else [entity]
    for member in members:
        function = getattr(member, "__func__", member)
        if hasattr(function, "__code__"):
            vars(function)["autograph_info__"] = None
    return entity


def pass_through(error: _T) -> _T:
    """Marks an exception, or its class, so that AutoGraph lets it out unchanged."""
    error.ag_pass_through = True  # type: ignore[attr-defined]
    return error


def with_autograph(function: Callable[..., _T]) -> Callable[..., _T]:
    """A user's function, converted as `tf.function` would convert it."""
    convert, context = private.convert_code, private.autograph_context
    if convert is None or context is None:
        return tf.function(function)
    enabled = context.ControlStatusCtx(context.Status.ENABLED)
    return convert(recursive=True, user_requested=True, conversion_ctx=enabled)(function)
